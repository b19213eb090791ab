"""Jobs for a switch, and a real switch to run them on."""

import time
from contextlib import contextmanager

from flowcube_intents.keys import FIVE_TUPLE, key_width, parse_key
from flowcube_intents.targets.p4 import P4Collection, P4Source
from flowcube_p4.connection import Connection
from flowcube_p4.fleet import Desired
from flowcube_p4.program import Program
from flowcube_p4.reader import Reader
from flowcube_p4.switch import Switch
from flowcube_sketches.hardware_shape import COLD_BITS, HardwareShape
from tests.support.bmv2 import Wire
from tests.support.jobs import make_job

SEED = 7
EVERY_OTHER_FIELD = parse_key("src_ip/16/48,dst_ip,vlan,dscp,tcp_flags,packet_size,in_interface,out_interface")


class Clock:
    """The real time, moved to the start of a day, so that no long window ends during a test unless it is told to."""

    def __init__(self):
        self._offset = 1_800_057_600 + 1 - time.time()

    def __call__(self):
        return time.time() + self._offset

    def skip(self, seconds):
        self._offset += seconds


def tiny_job(source, intent="talkers", key=FIVE_TUPLE, weight="bytes", cold_width=0, every=3600, **model):
    """Its sketch is so small that a few flows fill it."""
    sizes = {"stages": 4, "buckets": 3, "light_rows": 2, "light_width": 50, "cold_width": cold_width}
    shape = HardwareShape(key_bytes=key_width(key), cold_bits=COLD_BITS[weight], **sizes)
    job = make_job(intent, "s1", source, key=key, weight=weight, every=every, **model)
    return job.replace(collection=P4Collection(shape=shape))


def varied_jobs(source):
    """Between them, they use every block and every key field."""
    return [
        tiny_job(source),
        tiny_job(source, "cold-bytes", parse_key("dst_port"), cold_width=2),
        tiny_job(source, "cold-packets", EVERY_OTHER_FIELD, "packets", cold_width=1),
        make_job("totals", "s1", source, measure="total", key=(), every=3600),
    ]


class Rig:
    """A two-port switch that floods, and a reader whose windows land in `windows`."""

    def __init__(self, cleanup, builder, workspace):
        self.wire, self.builder, self.workspace = Wire(cleanup), builder, workspace
        self.source = P4Source(address=self.wire.switch.address, flood=[1, 2])
        self.clock, self.windows = Clock(), []
        self.reader = Reader(workspace, SEED, self.windows.append, self.clock)

    def desired(self, jobs):
        return Desired(device="s1", source=jobs[0].source, jobs=jobs)

    @contextmanager
    def connected(self, source=None):
        with Connection(source or self.source, self.workspace) as connection:
            yield connection

    @contextmanager
    def running(self, jobs):
        """As the switch's primary controller, with these jobs' program on it."""
        source = jobs[0].source
        with self.connected(source) as connection:
            switch = Switch(connection, self.reader, source.election_id)
            if switch.program != (program := Program.of(source, jobs)):
                switch.install(self.builder.pipeline(program), source, jobs)
            yield switch

    def count(self, switch, jobs, frames):
        """Each job's window of exactly these frames, which must come out as they went in."""
        self.windows.clear()
        assert self.wire.carry(frames) == frames
        switch.turn(jobs, close=True)
        return {window.job.intent: window for window in self.windows}
