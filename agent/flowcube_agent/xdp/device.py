"""Runs the XDP jobs of one device: keeps their program loaded and attached, and reports their windows."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

from flowcube_agent import metrics
from flowcube_agent.batch import SECOND, Batch
from flowcube_agent.running.groups import fields_of
from flowcube_agent.source import Sink
from flowcube_agent.sources.problems import Problems
from flowcube_agent.xdp import libbpf
from flowcube_agent.xdp.banks import NEVER, RING_FULL, Banks
from flowcube_agent.xdp.handover import Handover
from flowcube_agent.xdp.links import Links, strips_tags
from flowcube_agent.xdp.program import build
from flowcube_agent.xdp.windows import FAILED_CHECK, TOO_LATE, Windows, current_epoch, ticks
from flowcube_intents.jobs import Job
from flowcube_intents.targets.xdp import XdpSource
from flowcube_sketches.errors import FlowcubeError

TARGET = "xdp"
NOT_CAPTURING, TAGS_STRIPPED = "not_capturing", "vlan_stripped"
NOTICE = SECOND // 4
"""A version takes over no sooner than this after it is told to, so that it is ready at the boundary."""
RETRY = 15 * SECOND
"""The pause after a program could not be built."""
CLOCK_STEP = SECOND // 10

log = logging.getLogger(__name__)


class _Build(NamedTuple):
    """A loaded program. It has the versions that were running, and those that `jobs` added to them."""

    jobs: Sequence[Job]
    versions: list[Windows]
    added: list[Windows]
    program: libbpf.Descriptor


class Device:
    """For one thread. Its programs are built by `builder`, so that no window waits for the compiler."""

    def __init__(self, name: str, sink: Sink, problems: Problems, seed: int, builder: Executor) -> None:
        libbpf.library()
        libbpf.check_privileges()
        self._name, self._sink, self._problems, self._seed, self._builder = name, sink, problems, seed, builder
        self._handover, self._fence, self._links = Handover(), libbpf.Fence(), Links()
        self._epoch = current_epoch()
        self._versions: list[Windows] = []
        self._interfaces: Sequence[str] = ()
        self._built: _Build | None = None
        self._building: Future[_Build] | None = None
        self._tried: tuple[Sequence[Job], int] = [], 0
        """The jobs that a program was last built for, and the tick before which a failure is not tried again."""

    @property
    def idle(self) -> bool:
        return not (self._versions or self._building)

    def step(self, jobs: Sequence[Job]) -> int:
        """Move towards running these jobs, and report what is due. Gives how many frames user space had to parse."""
        now, built = ticks(), self._finished_build()
        if built:
            self._built = built
            self._use_interfaces(_interfaces_of(built.jobs) or self._interfaces)
        broken = [interface for interface in self._interfaces if not self._attach(interface)]
        if built:  # Only now that every link runs the new program.
            self._switch(built)
        for version in self._versions if broken else ():
            version.mark_gap(NOT_CAPTURING)
        self._check_tags()
        parsed = self._collect(now)
        if abs((epoch := current_epoch()) - self._epoch) > CLOCK_STEP:
            self._epoch = epoch
            for version in self._versions:
                version.set_clock(epoch)
        self._start_build(jobs)
        return parsed

    def close(self) -> None:
        """Detach, and report the open windows."""
        self._use_interfaces(())
        for version in self._versions:
            version.stop()
        self._collect(NEVER)

    def _start_build(self, jobs: Sequence[Job]) -> None:
        """A version that has ended also calls for a new program, which frees its banks."""
        outdated = not self._built or (jobs, self._versions) != (self._built.jobs, self._built.versions)
        if outdated and not self._building and (jobs or self._versions):
            tried, pause = self._tried
            if jobs != tried or pause < ticks():
                self._building, self._tried = self._builder.submit(self._build, jobs, self._versions[:]), (jobs, 0)

    def _build(self, jobs: Sequence[Job], versions: list[Windows]) -> _Build:
        staying = {version.job.hash for version in versions if version.until == NEVER}
        added = [Windows(Banks(job, self._seed)) for job in jobs if job.hash not in staying]
        versions += added
        return _Build(jobs, versions, added, build([version.banks for version in versions], self._handover))

    def _finished_build(self) -> _Build | None:
        """If it failed, the program before it goes on."""
        if not (self._building and self._building.done()):
            return None
        building, self._building = self._building, None
        try:
            built = building.result()
        except FlowcubeError as error:
            self._problems.explain((self._name, TARGET), str(error))
            self._tried = self._tried[0], ticks() + RETRY
            return None
        self._problems.explain((self._name, TARGET), "")
        return built

    def _switch(self, built: _Build) -> None:
        """A new job starts at once. A changed one starts where the window of the version before it ends."""
        wanted, soon, ends = {job.hash for job in built.jobs}, ticks() + NOTICE, dict[str, int]()
        for version in self._versions:
            if version.job.hash not in wanted:
                version.retire(soon)
            ends[version.job.intent] = max(ends.get(version.job.intent, 0), version.until)
        for version in built.added:
            version.start(ends.get(version.job.intent, 0), self._epoch)
        self._versions += built.added
        attached = ", ".join(interface for interface in self._interfaces if interface in self._links)
        log.info("XDP runs %d jobs on %s for %s", len(wanted), attached or "no interface", self._name)

    def _use_interfaces(self, interfaces: Sequence[str]) -> None:
        for interface in set(self._interfaces).difference(interfaces):
            self._problems.explain((self._name, interface), "")
        for version in self._versions if interfaces != self._interfaces else ():
            version.mark_partial()
        self._links.keep_only(interfaces)
        self._interfaces = interfaces

    def _attach(self, interface: str) -> bool:
        """False if its packets may have been missed since the last call."""
        assert self._built
        unbroken = (place := (self._name, interface)) not in self._problems
        try:
            self._links.keep(interface, self._built.program)
        except FlowcubeError as error:
            self._problems.explain(place, str(error))
            return False
        self._problems.explain(place, "")
        return unbroken

    def _check_tags(self) -> None:
        """Where the card hides the tags, all traffic would seem to be in VLAN 0."""
        tagged = [version for version in self._versions if "vlan" in fields_of(version.job)]
        hiding = next((name for name in self._interfaces if tagged and strips_tags(name)), None)
        place = self._name, f"{TARGET}.vlan"
        for version in tagged if hiding or place in self._problems else ():
            version.spoil(TAGS_STRIPPED)
        remedy = f"{hiding} takes out VLAN tags before XDP sees them; run `ethtool -K {hiding} rxvlan off`"
        self._problems.explain(place, remedy if hiding else "")

    def _collect(self, now: int) -> int:
        due = [version for version in self._versions if version.is_due(now)]
        if due:
            self._fence.wait()
        if parsed := len(rows := self._handover.take()):
            metrics.ROWS.labels(TARGET).inc(parsed)
            for reason, count in Batch(rows).skipped().items():
                self._sink.discard(self._name, reason, count)
            for version in self._versions:
                version.count(rows)
        # All banks are open again before the first report is built.
        for job, tallies in [(version.job, version.collect(now)) for version in due]:
            for window, tally in tallies:
                for reason in filter(tally.lost.get, (RING_FULL, TOO_LATE, FAILED_CHECK, TAGS_STRIPPED, NOT_CAPTURING)):
                    self._sink.discard(self._name, reason, tally.lost[reason])
                self._sink.submit(job, window, tally)
        self._versions = [version for version in self._versions if not version.finished]
        return parsed


def _interfaces_of(jobs: Sequence[Job]) -> list[str]:
    return sorted({name for job in jobs if isinstance(job.source, XdpSource) for name in job.source.interfaces})
