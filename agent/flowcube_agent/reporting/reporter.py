"""Builds reports. Whatever the source, a report's envelope and identity come from here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from flowcube_agent.reporting.measures import Reading, read_sketch
from flowcube_agent.running.groups import new_sketch
from flowcube_agent.running.schedule import lateness
from flowcube_agent.tally import Tally
from flowcube_collector.payloads import Payload
from flowcube_collector.report import Report
from flowcube_intents.jobs import Job

REMEMBERED_WINDOWS = 4096


@dataclass
class _Series:
    """What was reported so far for one intent and device, under any version."""

    next_parts: dict[int, int] = field(default_factory=dict)
    horizon: int = -1
    """Windows up to this one may have been forgotten..."""
    forgotten_parts: int = 0
    """...and none of them had more parts than this."""
    latest: tuple[tuple[object, ...], int, Any] | None = None
    """For heavy changes: what made the latest whole window comparable, its start and its sketch."""

    def next_part(self, window: int) -> int:
        part = self.next_parts.pop(window, self.forgotten_parts if window <= self.horizon else 0)
        self.next_parts[window] = part + 1
        if len(self.next_parts) > REMEMBERED_WINDOWS:
            for oldest in list(self.next_parts)[: REMEMBERED_WINDOWS // 2]:
                self.horizon = max(self.horizon, oldest)
                self.forgotten_parts = max(self.forgotten_parts, self.next_parts.pop(oldest))
        return part


class Reporter:
    """The reports of one stream: a `live` run of an agent, or a capture."""

    def __init__(self, stream: str, live: bool = False) -> None:
        self.stream, self._live = stream, live
        self._series: dict[tuple[str, str], _Series] = {}
        self._lock = Lock()

    def of_tally(
        self, job: Job, window: int, tally: Tally, stream: str | None = None, part: int | None = None
    ) -> Report:
        part = self.next_part(job.intent, job.device, window) if part is None else part
        comparable = job.measure == "changes" and not (part or tally.partial or tally.gap)
        previous = self._previous(job, window, tally) if comparable else None
        return self._report(job, stream or self.stream, window, part, tally, read_sketch(job, tally, previous))

    def of_payload(self, job: Job, window: int, payload: Payload, lost: Mapping[str, int]) -> Report:
        tally = Tally()
        tally.lost.update(lost)
        part = self.next_part(job.intent, job.device, window)
        return self._report(job, self.stream, window, part, tally, Reading(payload))

    def next_part(self, intent: str, device: str, window: int) -> int:
        with self._lock:
            return self._series.setdefault((intent, device), _Series()).next_part(window)

    def _previous(self, job: Job, window: int, tally: Tally) -> Any:
        """The sketch of the window before, or None if there is none to compare with."""
        kind = job.meaning, job.collection.hash
        with self._lock:
            series = self._series.setdefault((job.intent, job.device), _Series())
            latest_kind, start, sketch = series.latest or (None, window, None)
            series.latest = kind, window, tally.sketch
        if latest_kind != kind or start >= window:
            return None
        if start + job.every == window:
            return sketch
        # A capture leaves out only the windows that had no traffic.
        return None if self._live else new_sketch(job, tally.sketch.seed)

    def _report(self, job: Job, stream: str, window: int, part: int, tally: Tally, reading: Reading) -> Report:
        late = lateness(job) if self._live else 0
        return Report(
            intent=job.intent,
            device=job.device,
            stream=stream,
            window=window,
            part=part,
            every=job.every,
            job=job.hash,
            meaning=job.meaning,
            keep=job.keep,
            key=tuple(map(str, job.key)),
            unit=job.unit,
            scale=job.unit_factor,
            disjoint=job.disjoint,
            packets=tally.packets,
            bytes=tally.bytes,
            flows=reading.flows,
            lost={reason: count for reason, count in sorted(tally.lost.items()) if count},
            slack=tally.slack,
            gap=tally.gap,
            live=self._live,
            partial=tally.partial,
            provisional_until=window + job.every + late if late else 0,
            sampling=tally.sampling,
            accuracy=reading.accuracy,
            payload=reading.payload,
        )
