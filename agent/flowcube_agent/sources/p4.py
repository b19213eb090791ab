"""P4 switches as a source: each counts in its own registers, and its closed windows become tallies."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from threading import Event, Thread

from flowcube_agent.running.packing import key_dtype
from flowcube_agent.source import Sink
from flowcube_agent.tally import Tally
from flowcube_intents.jobs import Job
from flowcube_p4.build import Builder
from flowcube_p4.keeper import Keeper
from flowcube_p4.reader import Reader
from flowcube_p4.settings import P4Settings
from flowcube_p4.window import Window
from flowcube_sketches.hardware import HardwareSketch

_NOTICE_JOBS = 0.1
"""Seconds between looks at whether the jobs have changed."""


def submit(sink: Sink, window: Window) -> None:
    """Report a window, and make that durable before the switch forgets it."""
    job, sketch = window.job, window.sketch
    tally = Tally(
        sketch=sketch and HardwareSketch(sketch.shape, key_dtype(job.key), sketch.seed, sketch.cells),
        packets=window.packets,
        bytes=window.bytes,
        lost=Counter(window.lost),
        slack=window.slack,
        gap=window.gap,
        partial=window.partial,
    )
    sink.submit(job, window.start, tally, stream=window.stream, part=window.part)
    sink.settle()


class P4Switches:
    """A thread for each switch, so that a slow or dead one delays no other."""

    def __init__(self, sink: Sink, seed: int, directory: Path, settings: P4Settings) -> None:
        self._sink, self._builder = sink, Builder(directory, settings)
        self._reader = Reader(directory, seed, partial(submit, sink), time.time)
        self._jobs: dict[str, list[Job]] = {}
        self._keepers: dict[str, tuple[Keeper, Thread]] = {}

    def set_jobs(self, jobs: Sequence[Job]) -> None:
        by_device = defaultdict(list)
        for job in jobs:
            by_device[job.device].append(job)
        self._jobs = dict(by_device)

    def run(self, stop: Event) -> None:
        followed = None
        try:
            while not stop.is_set():
                if followed is not self._jobs:
                    self._follow(followed := self._jobs)
                stop.wait(_NOTICE_JOBS)
        finally:
            self._follow({})

    def _follow(self, jobs: Mapping[str, Sequence[Job]]) -> None:
        leaving = [self._keepers.pop(device) for device in self._keepers.keys() - jobs.keys()]
        for keeper, _ in leaving:
            keeper.stop()
        for device, own in jobs.items():
            if device in self._keepers:
                self._keepers[device][0].set_jobs(own)
            else:
                keeper = Keeper(own, self._builder, self._reader, partial(self._sink.observe, device))
                self._keepers[device] = keeper, (thread := Thread(target=keeper.run, name=f"p4 {device}"))
                thread.start()
        for _, thread in leaving:
            thread.join()
