"""The cube's one standing role: it reads newly stored reports, and records and announces what they show."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from msgspec import Struct
from prometheus_client import Counter

from flowcube_collector import stored
from flowcube_collector.payloads import Counters, DeviceStatus
from flowcube_collector.report import STATUS_INTENT, Report
from flowcube_collector.store import Store
from flowcube_cube.alerting import Alerting
from flowcube_cube.alerts import find_alerts, save_alerts
from flowcube_cube.change import Change
from flowcube_cube.declared import drain_outbox, own_changes
from flowcube_cube.detectors.behaviour import watch_behaviour
from flowcube_cube.detectors.checks import watch_checks
from flowcube_cube.detectors.findings import Findings, skipping_faulty
from flowcube_cube.detectors.stamps import edits_behind, watch_stamp
from flowcube_cube.detectors.status import watch_silence, watch_status
from flowcube_cube.explore import Changes
from flowcube_cube.flags import flag_rules
from flowcube_cube.fleet import Fleet
from flowcube_cube.lineage import cohort, suspects_of
from flowcube_cube.memory import Memory
from flowcube_cube.notify import Notifier
from flowcube_cube.record import record
from flowcube_cube.settings import AlertSettings
from flowcube_cube.state import AppliedState
from flowcube_cube.suspects import CONVINCING

PERIOD = 1.0
_MAX_REPEATED = 10_000

_observed = Counter("flowcube_cube_observed_changes", "Changes that detectors and alert rules found.", ["kind"])


class Place(Struct):
    cursor: str = ""
    changeset: int = 0


class Watcher:
    """A step that fails is done again from the saved memory, and finds the same changes under the same ids."""

    def __init__(self, store: Store, state: AppliedState, settings: AlertSettings, directory: Path) -> None:
        self._cube, self._state, self._settings, self._directory = Changes(store), state, settings, directory
        self._stepping = FileLock(directory / ".flowcube" / "watcher.lock")
        self._draining = FileLock(directory / ".flowcube" / "outbox.lock")
        self._memory: Memory | None = None
        self._fleet = Fleet(state.current())
        self._watching_since: float | None = None

    def fleet(self) -> Fleet:
        if (deployment := self._state.current()) is not self._fleet.deployment:
            self._fleet = Fleet(deployment)
        return self._fleet

    def catch_up(self) -> Changes:
        """The cube, with every apply in it. Unless the watcher is running anyway, every stored report is seen too."""
        if self._watching_since is None:
            self.step(time.time())
        else:
            self._drain()
        return self._cube

    def run(self, stop: threading.Event) -> None:
        """Step until `stop` is set."""
        self.begin(time.time())
        while not stop.is_set():
            self.step(time.time())
            stop.wait(PERIOD)

    def begin(self, now: float) -> None:
        """From now on someone steps it steadily, so a device that sends nothing is silent and not just unheard."""
        self._watching_since = now

    def step(self, now: float) -> None:
        self._drain()
        with self._stepping, self._remembering(now) as memory:
            place, notifier = memory.peek(Place), Notifier(self._settings, self._directory, memory)
            more = True
            while more:
                batches, cursor, more = stored.arrivals(self._cube.store, place.cursor)
                head = self._state.head()
                self._drain()  # These reports may already carry a version that was applied a moment ago.
                findings = Findings(self._cube, self.fleet(), memory, now)
                with_rules = [intent for intent in findings.fleet.intents if findings.fleet.rules(intent)]
                reports = stored.in_batches(self._cube.store, batches, with_rules)
                _detect(findings, reports)
                if not more and self._watching_since is not None:
                    watch_silence(findings, self._watching_since)
                self._record_faults(findings)
                self._alert(findings, reports, notifier, now if head != place.changeset else None)
                memory.get(Place).cursor, place.changeset = cursor, head
                memory.save()
            notifier.deliver(now, lambda: find_alerts(self._cube.store, state="firing", limit=_MAX_REPEATED))
            memory.save()

    def _drain(self) -> None:
        with self._draining:
            drain_outbox(self._cube.store, self._state)

    @contextmanager
    def _remembering(self, now: float) -> Iterator[Memory]:
        memory, self._memory = self._memory, None
        if memory is None:
            memory = Memory(self._cube.store)
            record(self._cube.store, own_changes(self._cube.store, memory, now))
        yield memory
        self._memory = memory

    def _record_faults(self, findings: Findings) -> None:
        """A fault that nothing certain explains is linked to its likeliest cause, so all else is recorded first."""
        faults: dict[tuple[str, str, str, str], list[Change]] = defaultdict(list)
        others: list[Change] = []
        for change in findings.changes:
            if change.kind in ("value", "check") and change.class_ == "breaking" and not change.dependencies:
                faults[change.kind, change.entity, change.property, change.intent].append(change)
            else:
                others.append(change)
        self._record(others)
        self._record([linked for alike in faults.values() for linked in _with_suspects(findings, alike)])

    def _alert(
        self, findings: Findings, reports: Sequence[Report], notifier: Notifier, applied_at: float | None
    ) -> None:
        recorded = len(findings.changes)
        for flag in flag_rules(findings):
            notifier.flag(flag)
        alerting = Alerting(findings)
        if applied_at is not None:
            alerting.retire(applied_at)
        alerting.watch(reports)
        self._record(findings.changes[recorded:])
        save_alerts(self._cube.store, alerting.alerts)
        for alert in alerting.alerts:
            notifier.alert(alert)

    def _record(self, changes: Sequence[Change]) -> None:
        for change in record(self._cube.store, changes):
            _observed.labels(change.kind).inc()


def _detect(findings: Findings, reports: Sequence[Report]) -> None:
    """In the order of time, and a status before the reports that end with it, so that attributes are of the time."""
    edits = edits_behind(findings, reports)
    for report in sorted(reports, key=lambda each: (each.window + each.every, each.intent != STATUS_INTENT)):
        with skipping_faulty(report.intent, report.device):
            if isinstance(report.payload, DeviceStatus):
                watch_status(findings, report, report.payload)
                continue
            watch_stamp(findings, report, edits)
            watch_checks(findings, report)
            if isinstance(report.payload, Counters):
                watch_behaviour(findings, report, report.payload)


def _with_suspects(findings: Findings, faults: Sequence[Change]) -> Iterator[Change]:
    onsets = cohort(findings.cube, faults[0]) | {fault.device: fault.time for fault in reversed(faults)}
    convincing = [
        each for each in suspects_of(findings.cube, findings.fleet, faults[0], onsets) if each.score >= CONVINCING
    ]
    for fault in faults:
        first = fault.time == onsets[fault.device]
        links = [each.dependency(fault.device) for each in convincing if first and fault.device in each.changes]
        yield fault.model_copy(update={"dependencies": tuple(links[:1])})
