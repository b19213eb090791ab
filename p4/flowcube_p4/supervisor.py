"""Keep a switch that runs our own pipeline in step with its jobs, and read it all the while."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self

from flowcube_intents.jobs import Job
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.build import Builder, Pipeline
from flowcube_p4.connection import Connection
from flowcube_p4.program import Program, source_of
from flowcube_p4.reader import Reader
from flowcube_p4.readout import Step
from flowcube_p4.switch import PushError, Switch

log = logging.getLogger(__name__)

_RECOMPILE = 60.0
"""Seconds until a build that failed is tried again."""


class Supervisor:
    """It calls `wake` when a `step` is due early: a build has finished, or the connection has broken."""

    def __init__(self, builder: Builder, reader: Reader, wake: Callable[[], None]) -> None:
        self._builder, self._reader, self._wake = builder, reader, wake
        self._compiler = ThreadPoolExecutor(1, "p4c")
        self._desired: Program | None = None
        self._build: Future[Pipeline] = Future()
        self._built_at = -math.inf
        self._rejection: str | None = None
        """Why the desired program did not come up. Each try interrupts forwarding, so there is no second one."""

    @contextmanager
    def connect(self, source: P4Source) -> Iterator[Self]:
        with Connection(source, self._reader.workspace, on_loss=self._wake) as connection:
            self._switch = Switch(connection, self._reader, source.election_id)
            self._forwarding: P4Source | None = None
            yield self

    def step(self, jobs: Sequence[Job], *, missed: bool) -> Step:
        source = source_of(jobs)
        problem = self._push_when_built(source, jobs, missed)
        wait = self._switch.turn(jobs, missed=missed)
        if source != self._forwarding:
            self._switch.forward(source)
            self._forwarding = source
        return Step(wait, self._switch.program.hash if self._switch.program else None, problem)

    def drain(self, jobs: Sequence[Job]) -> None:
        self._switch.turn(jobs, close=True)

    def _push_when_built(self, source: P4Source, jobs: Sequence[Job], missed: bool) -> str | None:
        """The compiler runs aside, so that the old program's windows are read on time. Returns what is wrong."""
        desired, now = Program.of(source, jobs), self._reader.now()
        if self._switch.program == desired:
            return None
        failure = self._build.exception() if self._build.done() and desired == self._desired else None
        if desired != self._desired or (failure and now > self._built_at + _RECOMPILE):
            self._desired, self._built_at, self._rejection = desired, now, None
            self._build = self._compiler.submit(self._builder.pipeline, desired)
            self._build.add_done_callback(lambda _: self._wake())
        if failure:
            return str(failure)
        if self._rejection and self._switch.program:
            return self._rejection
        if self._build.done() and not self._build.exception():
            try:
                self._switch.install(self._build.result(), source, jobs, missed=missed)
            except PushError as error:
                self._rejection = str(error)
                raise
            log.info("%s: deployed P4 program %s", jobs[0].device, desired.hash)
        return None
