"""The source of the XDP target: packets are counted in the kernel, as this machine's interfaces receive them."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from threading import Event

import numpy as np

from flowcube_agent.batch import empty_rows
from flowcube_agent.frames import FRAME, Frames
from flowcube_agent.parser import parse
from flowcube_agent.running.filters import Filter
from flowcube_agent.running.packing import key_dtype
from flowcube_agent.running.selection import select
from flowcube_agent.source import Sink, by_device
from flowcube_agent.sources.problems import Problems
from flowcube_agent.xdp.device import TARGET, Device
from flowcube_intents.conditions import Condition
from flowcube_intents.jobs import Job
from flowcube_intents.keys import FIVE_TUPLE
from flowcube_sketches.errors import FlowcubeError
from flowcube_sketches.hardware import HardwareSketch
from flowcube_sketches.hardware_shape import fit_shape

TICK, BUSY_TICK = 0.25, 0.02
BUSY_FRAMES = 500
"""While a step finds more than this in a ring, steps come faster."""


class XdpInterfaces:
    def __init__(self, sink: Sink, seed: int) -> None:
        self._sink, self._seed, self._problems = sink, seed, Problems(sink)
        self._jobs: dict[str, list[Job]] = {}

    def set_jobs(self, jobs: Sequence[Job]) -> None:
        self._jobs = by_device(jobs)

    def run(self, stop: Event) -> None:
        _load_kernels()
        devices: dict[str, Device] = {}
        with ThreadPoolExecutor(1, "xdp builder") as builder:
            try:
                while not stop.is_set():
                    jobs = self._jobs
                    self._follow(devices, jobs, builder)
                    parsed = [device.step(jobs.get(name, [])) for name, device in devices.items()]
                    stop.wait(BUSY_TICK if max(parsed, default=0) > BUSY_FRAMES else TICK)
            finally:
                for device in devices.values():
                    device.close()

    def _follow(self, devices: dict[str, Device], jobs: dict[str, list[Job]], builder: Executor) -> None:
        for name in jobs.keys() - devices.keys():
            try:
                devices[name] = Device(name, self._sink, self._problems, self._seed, builder)
            except FlowcubeError as error:
                self._problems.explain((name, TARGET), str(error))
        for name in devices.keys() - jobs.keys():
            if devices[name].idle:
                devices.pop(name).close()
        for place in [place for place in self._problems if place[0] not in jobs.keys() | devices.keys()]:
            self._problems.explain(place, "")


def _load_kernels() -> None:
    """On a new machine this takes seconds, for which no bank should wait to be read."""
    parse(Frames(np.zeros(0, np.uint8), np.zeros(0, FRAME)))
    rows = empty_rows(1)
    selection = select(rows, True, passes=Filter((Condition(fields=("dscp",), values=("0",)),)).passes(rows))
    sketch = HardwareSketch(fit_shape(4096, 4), key_dtype(FIVE_TUPLE), seed=0)
    sketch.update(selection.keys(FIVE_TUPLE))
    sketch.residents()
