"""Polls one device through any transport, and on any clock."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import cast

from flowcube_agent.snmp.columns import Columns, Session
from flowcube_agent.snmp.facts import parsed, read_facts, type_fact
from flowcube_agent.snmp.series import Series
from flowcube_agent.source import Sink
from flowcube_collector.payloads import Counters
from flowcube_collector.times import moment
from flowcube_intents.jobs import Job
from flowcube_intents.targets.poll import PollCollection
from flowcube_sketches.errors import DeniedError, FlowcubeError, LimitError, UnavailableError

SYS_DESCR = "1.3.6.1.2.1.1.1.0"
SYS_UPTIME = "1.3.6.1.2.1.1.3.0"
_UPTIME_PERIOD = 2**32 / 100
"""sysUpTime wraps after 497 days."""
BAD_ANSWER = "snmp_bad_answer"
_REASONS = {UnavailableError: "snmp_no_answer", DeniedError: "snmp_denied", LimitError: "snmp_over_limit"}

log = logging.getLogger(__name__)


class DevicePoller:
    """`clock` times the polls, and must not step. The `now` of each poll only decides its window.

    The last window to end before `since` is read but not reported: the agent's previous run may have reported it.
    """

    def __init__(self, device: str, sink: Sink, clock: Callable[[], float] = time.monotonic, since: float = 0) -> None:
        self._since = since
        self._device = device
        self._sink = sink
        self._clock = clock
        self._series: dict[str, Series] = {}
        self._windows: dict[str, int] = {}
        self._facts: dict[str, str] = {}
        self._counter_facts: dict[str, dict[str, str]] = {}
        self._uptime: tuple[float, float] | None = None
        self._boots = 0
        self._boot_time = ""
        self.failure = ""
        """Why the last poll failed, if it did."""

    def due(self, jobs: Sequence[Job], now: float) -> list[Job]:
        """The jobs that have not been polled since their last window ended."""
        return [job for job in jobs if self._windows.get(job.intent) != _ended_window(job, now)]

    def poll(self, jobs: Sequence[Job], session: Session, now: float) -> None:
        """Report each due job's window that has just ended, and the device's facts. A failure leaves a gap."""
        if not (due := self.due(jobs, now)):
            return
        self._windows = {job.intent: _ended_window(job, now) for job in jobs}
        self._series = {job.intent: self._series.get(job.intent) or Series() for job in jobs}
        self._counter_facts = {job.intent: self._counter_facts.get(job.intent, {}) for job in jobs}
        columns = Columns(session, self._clock)
        try:
            self._observe(self._read(due, columns, now))
            if self.failure:
                self._sink.observe(self._device, {"problem.snmp": None})
            self.failure = ""
        except FlowcubeError as error:
            self._sink.discard(self._device, _REASONS.get(type(error), BAD_ANSWER))
            if not columns:
                self._observe({})
            if str(error) != self.failure:
                self._sink.observe(self._device, {"problem.snmp": str(error)})
                log.warning("cannot poll %s: %s", self._device, error)
            self.failure = str(error)

    def _read(self, due: Sequence[Job], columns: Columns, now: float) -> dict[str, str]:
        self._note_uptime(columns, now)
        collection = cast(PollCollection, due[0].collection)
        # The version selects the other entries, so its own is selected by the inventory's version.
        entry = collection.facts(None).get("os_version")
        os_version = next(iter(parsed(columns, entry).values()), "") if entry else ""
        for job in due:
            self._report(job, columns, os_version or collection.os_version or "")
        identity = {
            "vendor": collection.vendor,
            "os_version": os_version,
            "sys_descr": columns[SYS_DESCR].raw.get(""),
            "boot_time": self._boot_time,
        }
        facts = read_facts(columns, collection.facts(os_version))
        for of_job in self._counter_facts.values():
            facts |= of_job
        return facts | {name: text for name, text in identity.items() if text}

    def _report(self, job: Job, columns: Columns, os_version: str) -> None:
        collection = cast(PollCollection, job.collection)
        if not (found := collection.binding(os_version)):
            self._counter_facts[job.intent] = {f"type.{job.counter}": "no profile"}
            self._sink.discard(self._device, "no_profile")
            return
        profile, binding = found
        readings = self._series[job.intent].read(columns, job, binding, (self._boots, os_version))
        sound = [reading for reading in readings if reading.problem != "unparsable"]
        facts = {f"type.{job.counter}": type_fact(columns[binding.oid], sound)}
        if binding.kind == "gauge":
            # Fewer rows, with no other sign, is how a level per part looks once it becomes a mean over the parts.
            facts[f"rows.{job.counter}"] = str(len(readings))
        self._counter_facts[job.intent] = facts
        lost = Counter(reading.problem for reading in readings if reading.problem) if readings else {"absent": 1}
        payload = Counters(
            readings=readings, vendor=collection.vendor or "", os_version=os_version, profile=profile, oid=binding.oid
        )
        if (window := self._windows[job.intent]) != _ended_window(job, self._since):
            self._sink.report(job, window, payload, lost)

    def _note_uptime(self, columns: Columns, now: float) -> None:
        column = columns[SYS_UPTIME]
        if not (ticks := column.raw.get("", "")).isdecimal():
            return
        uptime = int(ticks[:10]) % 2**32 / 100
        if not self._uptime or _rebooted(self._uptime[0], uptime, column.time - self._uptime[1]):
            self._boots += 1
            self._boot_time = f"{moment(round(now - uptime)):%FT%TZ}"
        self._uptime = uptime, column.time

    def _observe(self, facts: dict[str, str]) -> None:
        if facts != self._facts:
            self._sink.observe(self._device, {name: facts.get(name) for name in self._facts | facts})
            self._facts = facts


def _ended_window(job: Job, now: float) -> int:
    return (int(now) // job.every - 1) * job.every


def _rebooted(before: float, uptime: float, elapsed: float) -> bool:
    """Uptime fell, and not by wrapping; or it rose, but less than it should have, and began after the last poll."""
    slack = 5 + elapsed / 100
    if abs((uptime - before) % _UPTIME_PERIOD - elapsed) <= slack:
        return False
    return uptime < before or uptime < elapsed + slack
