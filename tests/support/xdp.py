"""Runs the eBPF program on frames, without an interface."""

import ctypes
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from flowcube_agent.frames import FRAME, Frames
from flowcube_agent.parser import parse
from flowcube_agent.xdp import libbpf
from flowcube_intents.targets.xdp import XdpSource
from tests.support.jobs import make_job

XDP_PASS = 2
LOOPBACK = 1

needs_xdp = pytest.mark.skipif(
    os.geteuid() != 0 or not (shutil.which("clang") and shutil.which("tcpreplay")),
    reason="XDP IS NOT TESTED: that needs root, clang, libbpf-dev and tcpreplay",
)


class RunOptions(ctypes.Structure):
    """`bpf_test_run_opts`, up to its duration."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("data", ctypes.c_char_p),
        ("data_out", ctypes.c_char_p),
        ("length", ctypes.c_uint32),
        ("length_out", ctypes.c_uint32),
        ("context", ctypes.c_char * 24),
        ("verdict", ctypes.c_uint32),
        ("repeat", ctypes.c_int),
        ("duration", ctypes.c_uint32),
    )


def xdp_job(intent="top-talkers", interfaces=("tap",), **options):
    return make_job(intent, source=XdpSource(interfaces=interfaces), **options)


def run(program, frames, repeat=1):
    """By BPF_PROG_TEST_RUN. Every frame must be passed on as it came."""
    for frame in frames:
        out = ctypes.create_string_buffer(len(frame))
        options = RunOptions(ctypes.sizeof(RunOptions), frame, ctypes.addressof(out), len(frame), len(frame))
        options.repeat = repeat
        assert libbpf.library().bpf_prog_test_run_opts(program.number, ctypes.byref(options)) == 0
        assert (options.verdict, out.raw) == (XDP_PASS, frame)


def parsed(frames):
    """What the shared parser makes of them."""
    index = np.zeros(len(frames), FRAME)
    index["wire"] = index["captured"] = [len(frame) for frame in frames]
    index["start"], index["link"], index["interface"] = np.cumsum(index["wire"]) - index["wire"], 1, LOOPBACK
    return parse(Frames(np.frombuffer(b"".join(frames), np.uint8), index))


@contextmanager
def on_cpu(cpu):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
