"""Repairing a counter's history from the raw values that its reports keep."""

from collections import Counter, defaultdict
from datetime import datetime

from msgspec.structs import replace
from pydantic import BaseModel, Field

from flowcube_collector import stored
from flowcube_collector.extents import extents
from flowcube_collector.payloads import Counters
from flowcube_collector.report import Report
from flowcube_collector.times import moment
from flowcube_cube import trust
from flowcube_cube.change import Change, Dependency, new_change
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Fleet, Series
from flowcube_cube.record import record
from flowcube_intents.model import digest
from flowcube_intents.readings import figure
from flowcube_sketches.errors import InputError

_WINDOWS_PER_READ = 2000


class Recomputed(BaseModel):
    examined: int = Field(description="Stored reports in the range.")
    altered: int
    changes: list[Change] = Field(description="One for each device whose history was altered.")


def recompute(
    cube: Changes, fleet: Fleet, series: Series, start: datetime, end: datetime, now: datetime, actor: str, reason: str
) -> Recomputed:
    """Each report is read by the profile for the OS version that it was polled under, so sound ones stay."""
    (intent, *inputs) = series.intents
    if inputs or not fleet.is_counter(intent):
        raise InputError(f"{intent} is not an applied counter; only device counters keep their raw values")
    examined = 0
    altered: dict[str, list[int]] = defaultdict(list)
    for extent in extents(cube.store, intent):
        first, last = max(extent.start, int(start.timestamp())), min(extent.end, int(end.timestamp()))
        page = _WINDOWS_PER_READ * extent.every
        for begin in range(first, last, page) if extent.device in series.devices else ():
            reports = stored.reports(cube.store, intent, [extent.device], begin, min(begin + page, last))
            reports = [report for report in reports if report.meaning == extent.meaning]
            corrected = [new for report in reports if (new := _corrected(fleet, report))]
            stored.replace(cube.store, corrected, now.timestamp())
            examined += len(reports)
            for report in corrected:
                altered[report.device].append(report.window)
    faults = trust.intervals(cube, series, start, end)
    changes = [
        new_change(
            now,
            "history",
            intent,
            "recomputed",
            "declared",
            class_="convertible",
            after=f"{len(windows):,} polls from {moment(min(windows)):%FT%TZ} to {moment(max(windows)):%FT%TZ}",
            changeset="recompute-" + digest(intent, now.timestamp())[:8],
            actor=actor,
            reason=reason,
            intent=intent,
            device=device,
            attributes=fleet.attributes(device),
            dependencies=[
                Dependency(cause=fault.change.id, relation="correlation", evidence="version", detail="it repairs that")
                for fault in faults
                if (fault.status, fault.device) == ("suspect", device) and _repaired(fault, windows, start, end)
            ],
        )
        for device, windows in altered.items()
    ]
    record(cube.store, changes)
    return Recomputed(examined=examined, altered=sum(map(len, altered.values())), changes=changes)


def _repaired(fault: trust.Interval, windows: list[int], start: datetime, end: datetime) -> bool:
    """It ended, which shows that the profile is now right, and all of it was read again."""
    if fault.end is None or fault.start < start or fault.end > end:
        return False
    return any(fault.start <= moment(window) < fault.end for window in windows)


def _corrected(fleet: Fleet, report: Report) -> Report | None:
    """None if nothing would differ, or if the profile now reads another object than the one whose values were kept."""
    counters = report.payload
    if not isinstance(counters, Counters):
        return None
    profile, binding = fleet.profile(report.intent, report.device, counters.os_version)
    if binding is None or counters.oid != binding.oid:
        return None
    readings = []
    for reading in counters.readings:
        value, problem = figure(
            binding, reading.raw, reading.previous, reading.seconds, unit=report.unit, every=report.every
        )
        # The poller knows better why there was no earlier value: a reboot, say.
        kept = problem == "first_poll" and reading.problem not in ("", "unparsable")
        readings.append(replace(reading, value=value, problem=reading.problem if kept else problem))
    if readings == counters.readings:
        return None
    lost = dict(Counter(reading.problem for reading in readings if reading.problem))
    return replace(report, lost=lost, payload=replace(counters, readings=readings, profile=profile))
