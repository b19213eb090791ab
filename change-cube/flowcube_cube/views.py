"""Shapes of the cube that are made to be drawn: a timeline, a pivot table and the graph around one change."""

from datetime import datetime

from pydantic import BaseModel, Field

from flowcube_collector.times import moment
from flowcube_cube.change import Change, milliseconds
from flowcube_cube.dimensions import PERIODS
from flowcube_cube.explore import Changes, time_span
from flowcube_cube.trace import reach

_STEPS = (1, 5, 10, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400, 7 * 86400)
_MAX_SERIES = 12


class Timeline(BaseModel):
    step: int = Field(description="Seconds.")
    times: list[datetime] = Field(description="The start of each step.")
    series: dict[str, list[int]]


def timeline(changes: Changes, by: str, points: int, start: datetime | None, end: datetime | None) -> Timeline:
    if not (start and end):
        if not (span := time_span(changes)):
            return Timeline(step=1, times=[], series={})
        start, end = start or span[0], end or span[1]
    first, last = milliseconds(start) // 1000, milliseconds(end) // 1000
    least = (last - first) // points + 1
    step = next((step for step in _STEPS if step >= least), -(-least // 86400) * 86400)
    times = [moment(second) for second in range(first // step * step, last + 1, step)]
    places = {f"{time:%FT%TZ}": place for place, time in enumerate(times)}
    series = {value: [0] * len(times) for value in _commonest(changes, by, _MAX_SERIES)}
    for group in changes.among(by, series).split(f"{step}s", by).groups():
        if group.key[0] in places:
            series[group.key[1]][places[group.key[0]]] = group.size
    return Timeline(step=step, times=times, series=series)


class Pivot(BaseModel):
    rows: list[str]
    columns: list[str]
    counts: list[list[int]] = Field(description="counts[row][column]")


def pivot(changes: Changes, rows: str, columns: str, limit: int) -> Pivot:
    down, across = _commonest(changes, rows, limit), _commonest(changes, columns, limit)
    groups = changes.among(rows, down).among(columns, across).split(rows, columns).groups()
    sizes = {tuple(group.key): group.size for group in groups}
    return Pivot(rows=down, columns=across, counts=[[sizes.get((r, c), 0) for c in across] for r in down])


def _commonest(changes: Changes, name: str, limit: int) -> list[str]:
    values = [group.key[0] for group in changes.split(name).rank().top(limit).groups()]
    return sorted(values) if name in PERIODS else values


class Graph(BaseModel):
    """The edges are each change's `dependencies`. Those that lead to no change listed here are beyond the limit."""

    change: Change
    causes: list[Change]
    impact: list[Change]
    truncated: bool


def graph(cube: Changes, change_id: str, limit: int) -> Graph:
    """The nearest `limit` causes and effects."""
    change = cube.get(change_id)
    (causes, cut_above), (impact, cut_below) = (reach(cube.store, [change_id], way) for way in ("up", "down"))
    return Graph(
        change=change,
        causes=cube.with_ids(causes[:limit]).sort("time").fetch(limit),
        impact=cube.with_ids(impact[:limit]).sort("time").fetch(limit),
        truncated=cut_above or cut_below or max(len(causes), len(impact)) > limit,
    )
