"""Real bmv2 against the software parser and the model of the hardware form."""

import json
import os
import subprocess
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowcube_agent.captures.reader import Capture
from flowcube_intents.conditions import Condition
from flowcube_intents.model import digest
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.program import Program
from tests.p4.rig import Rig, tiny_job, varied_jobs
from tests.p4.traffic import MACS, Expected, flow, frame, skewed
from tests.support.namespaces import MTU

RECORDING = Path(__file__).with_name("recorded_registers.json")
MOST_FRAMES = 10_000
"""Of one capture. Only the largest has more."""
RECORDED_TRAFFIC = {"count": 1500, "seed": 1}


@pytest.fixture(scope="module")
def lab(builder, tmp_path_factory):
    with ExitStack() as cleanup:
        rig = Rig(cleanup, builder, tmp_path_factory.mktemp("workspace"))
        jobs = varied_jobs(rig.source)
        with rig.running(jobs) as switch:
            yield rig, switch, jobs


def assert_like_software(lab, frames, jobs=None):
    rig, switch, usual = lab
    windows = rig.count(switch, jobs or usual, frames)
    for job in jobs or usual:
        window, expected = windows[job.intent], Expected(job, frames)
        assert (window.packets, window.bytes, window.lost) == (expected.packets, expected.bytes, expected.lost)
        assert not window.gap
        if window.sketch:
            assert window.sketch.cells.tolist() == expected.cells(rig.reader.seed)
    return windows


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 1400), st.integers(1, 12)), min_size=15, max_size=40))
def test_registers_match_the_model_bit_for_bit(lab, bursts):
    assert_like_software(lab, [flow(number, size) for number, size, repeats in bursts for _ in range(repeats)])


def test_registers_match_the_model_once_cold_filters_are_full(lab):
    frames = skewed(**RECORDED_TRAFFIC)
    windows = assert_like_software(lab, frames)
    sketches = {intent: window.sketch for intent, window in windows.items() if window.sketch}
    assert all(len(sketch.residents()) for sketch in sketches.values())
    if os.environ.get("FLOWCUBE_RECORD_P4") == "1":
        rig, switch, _ = lab
        versions = [subprocess.getoutput(f"{tool} --version") for tool in ("p4c-bm2-ss", "simple_switch_grpc")]
        cells = {intent: " ".join(f"{cell:x}" for cell in sketch.cells) for intent, sketch in sketches.items()}
        recording = {"tools": versions, "sources": _sources(switch.program), "seed": rig.reader.seed, "cells": cells}
        RECORDING.write_text(json.dumps(recording, indent=1) + "\n")


def _sources(program):
    return digest(program.sources, program.wiring)


def test_the_model_matches_registers_recorded_from_these_very_sources():
    """This needs no toolchain, so an edit to the P4 code cannot pass without having been run on a switch."""
    recording, source = json.loads(RECORDING.read_text()), P4Source(address="127.0.0.1:9559")
    jobs, frames = varied_jobs(source), skewed(**RECORDED_TRAFFIC)
    assert recording["sources"] == _sources(Program.of(source, jobs)), (
        "the P4 sources have changed; with p4c and bmv2 installed, run FLOWCUBE_RECORD_P4=1 pytest tests/p4"
    )
    recorded = {intent: [int(cell, 16) for cell in cells.split()] for intent, cells in recording["cells"].items()}
    assert recorded == {job.intent: Expected(job, frames).cells(recording["seed"]) for job in jobs if job.key}


def patched(original, offset, data):
    return original[:offset] + bytes.fromhex(data) + original[offset + len(data) // 2 :]


def test_odd_packets_are_counted_as_in_software(lab):
    six = {"src": "2001:db8::1", "dst": "2001:db8::2"}
    frames = [
        patched(frame(size=700), 16, "0000"),  # segmentation offload
        patched(frame(size=700, link="vlan", **six), 22, "0000"),
        patched(patched(frame(extras=(0,), **six), 18, "0000"), 56, "c20400013880"),  # a jumbogram
        patched(frame(protocol=59, **six), 18, "0000"),
        patched(frame(), 20, "00b9"),  # later fragments
        patched(frame(extras=(44,), **six), 56, "05c8"),
        patched(frame(), 16, "0016"),  # its ports would lie in the padding
        frame(extras=(0,) * 10)[:40],  # cut within the options, the ports, the TCP header
        frame()[:36],
        frame(protocol=6)[:42],
        patched(frame(), 14, "44"),  # malformed
        patched(frame(), 14, "55"),
        patched(frame(), 16, "0010"),
        frame()[:30],
        MACS + bytes.fromhex("0806") + bytes(46),  # ARP, spanning tree, LCP
        MACS + bytes.fromhex("0026 424203") + bytes(43),
        MACS + bytes.fromhex("8864 110000010006 c021") + bytes(40),
    ]
    windows = assert_like_software(lab, frames)
    assert windows["talkers"].lost == {"malformed": 4, "not_ip": 3}
    assert windows["talkers"].slack == 0


def test_frames_that_may_hide_ip_widen_the_upper_bounds(lab):
    rig, switch, jobs = lab
    frames = [
        MACS + bytes.fromhex("8100 0001") * 9 + frame()[12:],
        frame(src="2001:db8::1", dst="2001:db8::2", extras=(60,) * 9),
        MACS + bytes.fromhex("8847 00020140 00000000") + frame(),
        MACS + bytes.fromhex("8847 0002"),
    ]
    windows = rig.count(switch, jobs, frames)
    assert windows["talkers"].lost == {"too_many_headers": 3, "cut_short": 1}
    assert (windows["talkers"].slack, windows["cold-packets"].slack) == (sum(map(len, frames)), 4)


@settings(max_examples=15)
@given(st.randoms(use_true_random=True))
def test_damaged_frames_pass_unchanged_and_each_is_accounted_for(lab, random):
    rig, switch, jobs = lab
    frames = []
    for number in range(60):
        damaged = bytearray(flow(number)[: random.randrange(22, 200)])
        for _ in range(random.randrange(4)):
            damaged[random.randrange(12, len(damaged))] = random.choice([0, 1, 0x45, 0x60, 0x81, 0xFF])
        frames.append(bytes(damaged))
    window = rig.count(switch, jobs, frames)["talkers"]
    assert window.packets + sum(window.lost.values()) == len(frames)


def test_a_probe_from_a_data_port_is_only_traffic(lab):
    """Each would overwrite or clear the schedule or a ledger of the first job."""
    probes = [
        bytes(4) + bytes([operation, 0]) + address.to_bytes(4) + b"\0\0\x90\0\0\1" + bytes(44)
        for operation in (1, 2, 3)
        for address in (0, 64, 66)
    ]
    assert_like_software(lab, [flow(1), *probes, flow(2)])


FILTERS = [
    [Condition(fields=("src_ip", "dst_ip"), values=("10.1.0.0/16", "192.0.2.3/32", "2001:db8:2::/48"))],
    [
        Condition(fields=("src_ip",), values=("::/0",)),
        Condition(fields=("src_ip",), values=("2001:db8:1::/48",), negated=True),
        Condition(fields=("src_port", "dst_port"), values=("80", "1024-1030")),
    ],
    [Condition(fields=("vlan",), values=("0",), negated=True), Condition(fields=("protocol",), values=("0-255",))],
    [Condition(fields=("dscp",), values=("46",)), Condition(fields=("packet_size",), values=("200-900",))],
]


def test_filters_change_without_a_push_and_choose_what_software_chooses(lab):
    _, switch, jobs = lab
    filtered = [job.replace(filter=conditions) for job, conditions in zip(jobs, FILTERS, strict=True)]
    frames = skewed(300, seed=2)
    switch.turn(filtered, close=True)
    windows = assert_like_software(lab, frames, filtered)
    assert all(0 < window.packets < len(frames) for window in windows.values())
    assert {window.job.hash for window in windows.values()} == {job.hash for job in filtered}
    switch.turn(jobs, close=True)
    assert_like_software(lab, frames)


def ethernet_frames(path):
    """Cut to what the link carries. A packet's size is the one that it declares."""
    for batch in Capture(path).frames():
        for start, captured, link in batch.index[["start", "captured", "link"]].tolist():
            if link == 1:
                yield batch.data[start : start + min(captured, MTU)].tobytes()


def test_public_captures_give_the_same_totals_and_keys_as_software(rig, shared):
    job, whole = tiny_job(rig.source), 0
    with rig.running([job]) as switch:
        for name, answer in json.loads((shared / "captures" / "expected.json").read_text()).items():
            path = shared / "captures" / name
            if not answer["packets"] or not (frames := list(islice(ethernet_frames(path), MOST_FRAMES))):
                continue
            window, expected = rig.count(switch, [job], frames)["talkers"], Expected(job, frames)
            assert (window.packets, window.bytes) == (expected.packets, expected.bytes), name
            assert window.sketch.cells.tolist() == expected.cells(rig.reader.seed), name
            whole += (window.packets, window.bytes) == (answer["packets"], answer["bytes"])
    assert whole >= 27
