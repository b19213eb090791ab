"""Which stretches of a series not to take at face value, and which changes reach it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from flowcube_cube.change import Change, id_time
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Series
from flowcube_intents.planned import CLASSES, ChangeClass

Status = Literal["suspect", "not_comparable", "imprecise", "silent"]
MAX_INTERVALS = 1000
_STATUSES: dict[str, Status] = {"value": "suspect", "check": "suspect", "accuracy": "imprecise", "device": "silent"}


class Interval(BaseModel):
    """`suspect`: may be wrong. `not_comparable`: it meant something else than at the end of the range.

    `imprecise`: the bounds hold, but are wider than the target. `silent`: the device sent nothing.
    """

    status: Status
    device: str
    start: datetime
    end: datetime | None = Field(description="Null while it lasts.")
    change: Change


class Mark(BaseModel):
    """A changeset, or like observed changes, that reached a series."""

    time: datetime
    count: int
    severity: ChangeClass = Field(description="The gravest class among its changes.")
    change: Change = Field(description="Its gravest declared change that reaches the series, or else its gravest.")


def intervals(cube: Changes, series: Series, start: datetime, end: datetime) -> list[Interval]:
    """The untrusted intervals that touch [start, end), in order of their start."""
    observed = cube.slice(origin="observed", intent=series.intents)
    observed = observed.slice(device=series.devices) if series.chosen else observed
    states = observed.slice(kind=["value", "check", "accuracy"])
    states = states.union(cube.slice(kind="device", property="reporting", device=series.devices))
    in_force = states.slice(end=start).select("argMax(id, (time, sequence))", "GROUP BY entity, property, device")
    history = cube.with_ids(row[0] for row in in_force[:MAX_INTERVALS]).union(states.slice(start=start))
    found = _amended(
        cube, [each for each in _faults(history.sort("time").fetch(2 * MAX_INTERVALS)) if each.start < end]
    )
    meanings = observed.slice(kind="job", property="meaning", start=start, end=end)
    found += _other_meanings(meanings.sort("time").fetch(MAX_INTERVALS), start)
    return sorted((each for each in found if each.end is None or each.end > start), key=lambda each: each.start)


def _faults(history: list[Change]) -> Iterator[Interval]:
    """A change that is more than operational opens an interval, and the next one of the same property ends it."""
    ends: dict[tuple[str, str, str], datetime] = {}
    for change in reversed(history):
        subject = change.entity, change.property, change.device
        if change.class_ not in ("additive", "operational"):
            yield Interval(
                status=_STATUSES[change.kind],
                device=change.device,
                start=change.time,
                end=ends.get(subject),
                change=change,
            )
        ends[subject] = change.time


def _amended(cube: Changes, faults: list[Interval]) -> list[Interval]:
    """Drop the intervals that were recomputed, and end those whose new state an operator accepted."""
    by_id = {each.change.id: each for each in faults}
    if not by_id:
        return []
    later = cube.slice(start=min(each.start for each in faults), kind=["history", "note"])
    for amendment in later.slice(property=["recomputed", "accepted"]).fetch(MAX_INTERVALS):
        for cause in by_id.keys() & {link.cause for link in amendment.dependencies}:
            if amendment.kind == "history":
                del by_id[cause]
            else:
                by_id[cause].end = min(by_id[cause].end or amendment.time, amendment.time)
    return list(by_id.values())


def _other_meanings(switches: list[Change], start: datetime) -> Iterator[Interval]:
    final = {change.device: change.after for change in switches}
    since: dict[str, datetime] = defaultdict(lambda: start)
    for change in switches:
        if change.before != final[change.device]:
            yield Interval(
                status="not_comparable",
                device=change.device,
                start=since[change.device],
                end=change.time,
                change=change,
            )
        since[change.device] = change.time


def reaching(cube: Changes, series: Series) -> Changes:
    """The changes to its intents on its devices, and to those devices as a whole."""
    own = cube.slice("kind!=alert", intent=series.intents)
    if series.chosen:
        own = own.slice(device=series.devices).union(own.slice(device="", kind=["intent", "data_model", "note"]))
    return own.union(cube.slice(intent="", device=series.devices, kind=["device", "export", "program", "note"]))


def worth_marking(cube: Changes, series: Series) -> Changes:
    """What reaches a series, less what happened to its devices and cannot have touched its figures."""
    ours = ["reporting", "exports", "agent_version", "p4_program"]
    reach = reaching(cube, series)
    others = reach.slice("kind!=device", *["kind!=export"] * (not series.self_reported))
    return others.union(reach.slice(property=[*ours, "os_version", "boot_time"] if series.self_reported else ours))


def marks(reach: Changes, limit: int = 200) -> list[Mark]:
    """Group changes for a chart, newest first. Those without a changeset are grouped by sort and five minutes."""
    gravity = f"indexOf({list(CLASSES)}, class)"
    rows = reach.select(
        f"argMin(id, (origin != 'declared', -{gravity}, time, sequence)), min(id), count(), max({gravity})",
        "GROUP BY changeset, if(changeset = '', cityHash64(kind, property, class, toStartOfFiveMinutes(time)), 0) "
        f"ORDER BY min(id) DESC LIMIT {limit:d}",
    )
    leading = {change.id: change for change in Changes(reach.store).with_ids(row[0] for row in rows).fetch(limit)}
    return [
        Mark(time=id_time(first), count=count, severity=CLASSES[rank - 1], change=leading[chosen])
        for chosen, first, count, rank in rows
    ]
