"""Look after one switch for as long as an agent runs, over one connection after another."""

import logging
from collections.abc import Callable, Mapping, Sequence
from threading import Event

from flowcube_intents.jobs import Job
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.attachment import attach
from flowcube_p4.build import Builder
from flowcube_p4.program import source_of
from flowcube_p4.reader import Reader
from flowcube_p4.supervisor import Supervisor
from flowcube_sketches.errors import FlowcubeError

log = logging.getLogger(__name__)

_RECONNECT = 0.5
_LONGEST_SLEEP = 5.0
"""Seconds. Each waking also shows that the switch is still there."""


class Keeper:
    """`observe` gets the device's facts: `p4_program`, and `problem.p4` while something is wrong."""

    def __init__(
        self, jobs: Sequence[Job], builder: Builder, reader: Reader, observe: Callable[[Mapping[str, str | None]], None]
    ) -> None:
        self._jobs, self._reader, self._observe = jobs, reader, observe
        self._wake, self._stop = Event(), Event()
        self._supervisor = Supervisor(builder, reader, self._wake.set)
        self._has_counted = False
        self._problem: str | None = None

    def set_jobs(self, jobs: Sequence[Job]) -> None:
        """At least one, and all of this device."""
        self._jobs = jobs
        self._wake.set()

    def stop(self) -> None:
        """`run` then hands over the open windows, and returns. The switch goes on counting."""
        self._stop.set()
        self._wake.set()

    def run(self) -> None:
        while True:
            try:
                self._work(source_of(self._jobs))
            except Exception as error:
                self._complain(str(error), unexpected=not isinstance(error, FlowcubeError | OSError))
                self._stop.wait(_RECONNECT)
            if self._stop.is_set():
                return

    def _work(self, source: P4Source) -> None:
        with attach(source, self._reader) if source.attach else self._supervisor.connect(source) as switch:
            while True:
                self._wake.clear()
                jobs = self._jobs
                if self._stop.is_set() or _way_to(source_of(jobs)) != _way_to(source):
                    switch.drain(jobs)
                    return
                # If a switch that has counted for us starts from nothing, it has restarted and traffic was missed.
                step = switch.step(jobs, missed=self._has_counted)
                if step.program:
                    self._has_counted = True
                    self._observe({"p4_program": step.program})
                self._complain(step.problem)
                self._wake.wait(min(step.wait, _LONGEST_SLEEP))

    def _complain(self, problem: str | None, unexpected: bool = False) -> None:
        if problem != self._problem:
            self._problem = problem
            self._observe({"problem.p4": problem})
            if problem:
                log.error("%s: %s", self._jobs[0].device, problem, exc_info=unexpected)


def _way_to(source: P4Source) -> tuple[object, ...]:
    return source.address, source.attach, source.device_id, source.election_id, source.secured_by
