"""P4 switches

Accuracy comes from the per-packet model of the hardware form, which the tests hold to real bmv2's registers bit for
bit. It gets 200 KiB, one bank, and 2.5 million packets; a heavy hitter has 0.02% of them or more. Each figure is the
mean of five hash seeds. The software sketch at the same memory stands beside it. The streams are synthetic.

Reading and forwarding are timed on `simple_switch_grpc`, in a network namespace, and need root. A bank is read whole
and decoded, by probes as in flowcube's own pipeline, and by Thrift as `p4 attach` does it. Packet rates are those of
one sender that keeps 16 frames in flight over veth links, on the same cores as the switch. bmv2 is a functional
model: its rates say nothing about hardware.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import streams
from benchmarks.harness import INPUTS, Table, best_of, seconds
from flowcube_intents.jobs import Job
from flowcube_intents.keys import FIVE_TUPLE, key_width
from flowcube_intents.targets.p4 import BLOCK, CELL_BYTES, P4Collection, P4Source
from flowcube_p4.build import Builder
from flowcube_p4.connection import Connection
from flowcube_p4.probes import ProbeRegisters
from flowcube_p4.program import Program, Slot
from flowcube_p4.reader import Reader
from flowcube_p4.registers import Registers
from flowcube_p4.settings import P4Settings
from flowcube_p4.switch import Switch
from flowcube_p4.thrift import ThriftRegisters
from flowcube_sketches.arrays import Counts, Keys
from flowcube_sketches.elastic import ElasticSketch
from flowcube_sketches.hardware import HardwareSketch
from flowcube_sketches.hardware_shape import fit_shape
from tests.support.bmv2 import THRIFT, Wire, what_is_missing

MEMORY = 200 * 1024
PACKETS = 2_500_000
HEAVY = 0.0002 * PACKETS
SEEDS = range(1, 6)
BANK_CELLS = 65_536
FRAMES = 20_000


class Traffic:
    def __init__(self, stream: streams.Stream, five_tuples: bool) -> None:
        flows, self.sizes = np.unique(stream[:PACKETS], return_counts=True)
        self.key_bytes = key_width(FIVE_TUPLE) if five_tuples else 4
        self.packets: Keys = streams.five_tuples(stream[:PACKETS]) if five_tuples else stream[:PACKETS]
        self.flows: Keys = streams.five_tuples(flows) if five_tuples else flows

    def hardware(self, seed: int, cold_share: float = 0.0) -> HardwareSketch:
        sketch = HardwareSketch(fit_shape(MEMORY, self.key_bytes, cold_share=cold_share), self.flows.dtype, seed)
        sketch.update(self.packets)
        return sketch

    def software(self, seed: int) -> ElasticSketch:
        sketch = ElasticSketch(MEMORY, self.flows.dtype, seed)
        sketch.update(self.packets)
        return sketch

    def f1(self, sketch: HardwareSketch | ElasticSketch) -> float:
        found = {key.tobytes() for key in sketch.heavy_hitters(HEAVY)[0]}
        true = {key.tobytes() for key in self.flows[self.sizes >= HEAVY]}
        return 2 * len(found & true) / (len(found) + len(true))

    def errors(self, sketch: HardwareSketch) -> tuple[float, ...]:
        excess: Counts = np.abs(sketch.query(self.flows) - self.sizes)
        lower, upper = sketch.bounds(self.flows[self.sizes >= 0.001 * PACKETS])
        widest = 100 * ((upper - lower) / lower).max()
        return self.f1(sketch), (excess / self.sizes).mean(), excess.mean(), widest, sketch.residents().floor


def heavy_hitters() -> Table:
    rows = []
    for name in ("backbone", "lognormal", "scan"):
        for five_tuples in (False, True):
            traffic = Traffic(streams.stream(name), five_tuples)
            ours = np.mean([traffic.f1(traffic.hardware(seed)) for seed in SEEDS])
            software = np.mean([traffic.f1(traffic.software(seed)) for seed in SEEDS])
            row = {"stream": name, "key bytes": traffic.key_bytes, "F1": f"{ours:.4f}"}
            rows.append(row | {"software F1": f"{software:.4f}", "target": 0.99 if name == "backbone" else ""})
    return Table("Heavy hitters at 200 KiB. The shape was tuned to backbone alone.", rows)


def cold_filter() -> Table:
    columns = ("F1", "relative error", "absolute error", "widest bounds above 0.1%, in %", "floor")
    rows = []
    for name in ("backbone", "lognormal"):
        traffic = Traffic(streams.stream(name), five_tuples=True)
        for share in (0.0, 0.25, 0.5, 0.75):
            means = np.mean([traffic.errors(traffic.hardware(seed, share)) for seed in SEEDS], axis=0).tolist()
            rows.append({"stream": name, "Cold Filter": f"{share:.0%}", **dict(zip(columns, means, strict=True))})
    return Table("A share of the same 200 KiB spent on a Cold Filter, with 5-tuples. Errors are over all flows.", rows)


def job_of(source: P4Source, cold_share: float | None) -> Job:
    """Top 5-tuples by packets in banks of 64K cells; without a share, totals alone."""
    common = {"intent": "bench", "device": "s1", "source": source, "every": 86400, "keep": 86400, "weight": "packets"}
    if cold_share is None:
        return Job.model_validate(common | {"measure": "total", "collection": P4Collection()})
    shape = fit_shape(BANK_CELLS * CELL_BYTES, key_width(FIVE_TUPLE), cold_share=cold_share)
    return Job.model_validate(common | {"measure": "top", "key": FIVE_TUPLE, "collection": P4Collection(shape=shape)})


@contextmanager
def deployed(source: P4Source, jobs: Sequence[Job]) -> Iterator[Connection]:
    INPUTS.mkdir(parents=True, exist_ok=True)
    pipeline = Builder(INPUTS, P4Settings()).pipeline(Program.of(source, jobs))
    with tempfile.TemporaryDirectory() as folder, Connection(source, Path(folder)) as connection:
        reader = Reader(Path(folder), 1, lambda window: None, time.time)
        Switch(connection, reader, source.election_id).install(pipeline, source, jobs)
        yield connection


def some_frames() -> list[bytes]:
    with tempfile.NamedTemporaryFile() as capture:
        streams.write_capture(Path(capture.name), streams.stream("backbone")[:FRAMES])
        records = np.fromfile(capture.name, np.uint8, offset=24).reshape(FRAMES, -1)
    return [record[16:].tobytes() for record in records]


def bank_reading(wire: Wire, frames: list[bytes]) -> Table:
    source = P4Source(address=wire.switch.address, flood=(1, 2))
    job = job_of(source, 0.0)
    slot, blocks = Slot.of(job), range(3 + BANK_CELLS // BLOCK, 3 + 2 * BANK_CELLS // BLOCK)
    with deployed(source, [job]) as connection, wire.switch.namespace.entered(), ThriftRegisters(THRIFT) as thrift:
        wire.carry(frames)
        running = connection.pipeline()
        assert running
        probes = ProbeRegisters(connection, Program.of(source, [job]), running.p4info)
        assert probes.read(slot, blocks).any()
        assert (probes.read(slot, blocks) == thrift.read(slot, blocks)).all()
        ways: dict[str, Registers] = {"P4Runtime probes": probes, "Thrift": thrift}
        times = best_of(5, {name: partial(seconds, partial(way.read, slot, blocks)) for name, way in ways.items()})
    rows = [{"by": name, "seconds": took, "target": 0.5, "times under it": 0.5 / took} for name, took in times.items()]
    return Table("Reading a bank of 65,536 cells", rows)


def packet_rates(cleanup: ExitStack, frames: list[bytes]) -> Table:
    shares: dict[str, list[float | None]] = {
        "forwarding alone": [],
        "totals only": [None],
        "Elastic Sketch": [0.0],
        "Cold Filter and Elastic Sketch": [0.25],
    }
    contenders = {}
    for name, cold_shares in shares.items():
        wire = Wire(cleanup)
        source = P4Source.model_validate({"address": wire.switch.address, "macs": {"00:00:00:00:00:00": 2}})
        with deployed(source, [job_of(source, share) for share in cold_shares]):
            contenders[name] = partial(seconds, partial(wire.carry, frames))
    times = best_of(3, contenders)
    rows = [
        {"pipeline": name, "packets a second": FRAMES / took, "of forwarding alone": times["forwarding alone"] / took}
        for name, took in times.items()
    ]
    return Table("bmv2's packet rate, with one job on 5-tuples", rows)


def run() -> Iterator[Table]:
    yield heavy_hitters()
    yield cold_filter()
    if missing := what_is_missing():
        yield Table("On bmv2", [{"not run": f"missing: {missing}"}])
        return
    with ExitStack() as cleanup:
        frames = some_frames()
        yield bank_reading(Wire(cleanup), frames)
        yield packet_rates(cleanup, frames)
