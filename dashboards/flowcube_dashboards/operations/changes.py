"""Exploring the change cube, and adding to it."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from flowcube_cube import record, views
from flowcube_cube.change import ID_PATTERN, Change
from flowcube_cube.explore import Changes, Group, Measure
from flowcube_cube.notes import Note, add_note
from flowcube_cube.presets import PRESETS, Preset
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation

Name = Annotated[str, Field(min_length=1, max_length=255)]
ChangeId = Annotated[str, Field(pattern=ID_PATTERN)]


class Selection(BaseModel):
    where: list[Annotated[str, Field(max_length=2000)]] = Field(
        default=[],
        max_length=200,
        description="Conditions: NAME=VALUE, NAME!=VALUE or NAME~TEXT. Repeat a name to allow any of its values. "
        "NAME is a field of a change, an attribute of devices, or `text` to search them all.",
    )
    or_where: list[Annotated[str, Field(max_length=2000)]] = Field(
        default=[], max_length=200, description="The conditions of a second slice, to unite with the first."
    )
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None
    trace: Literal["up", "down"] | None = Field(
        default=None, description="Take their causes, or their impact, instead."
    )

    def changes(self, installation: Installation) -> Changes:
        span = installation.watcher.catch_up().slice(start=self.start, end=self.end)
        chosen = span.slice(*self.where).union(span.slice(*self.or_where)) if self.or_where else span.slice(*self.where)
        return chosen.trace_up() if self.trace == "up" else chosen.trace_down() if self.trace else chosen


class ChangeQuery(Selection):
    sort: list[Name] = Field(default=[], max_length=4, description="Dimensions; -NAME descends. Default: newest first.")
    limit: int = Field(default=100, ge=1, le=10_000)
    offset: int = Field(default=0, ge=0, le=1_000_000)


class ChangeList(BaseModel):
    changes: list[Change]
    total: int
    truncated: bool = Field(description="A trace stopped at its limit.")


@operation("GET", "/api/changes")
def list_changes(installation: Installation, request: ChangeQuery) -> ChangeList:
    """Slice, trace and sort."""
    chosen = request.changes(installation)
    ordered = chosen.sort(*request.sort) if request.sort else chosen
    page = ordered.fetch(request.limit, request.offset)
    return ChangeList(changes=page, total=chosen.count(), truncated=chosen.truncated)


class GroupQuery(Selection):
    split: list[Name] = Field(
        min_length=1, max_length=4, description="Dimensions, or periods: minute, hour, day, week, month, 300s."
    )
    rank: Measure | None = Field(default=None, description="Default: in the order of the keys.")
    limit: int = Field(default=1000, ge=1, le=10_000)


class GroupList(BaseModel):
    groups: list[Group]
    truncated: bool = Field(description="There are more groups, or a trace stopped at its limit.")


@operation("GET", "/api/changes/groups")
def group_changes(installation: Installation, request: GroupQuery) -> GroupList:
    """Split and rank."""
    chosen = request.changes(installation)
    parts = chosen.split(*request.split).top(request.limit + 1)
    groups = (parts.rank(request.rank) if request.rank else parts).groups()
    return GroupList(groups=groups[: request.limit], truncated=chosen.truncated or len(groups) > request.limit)


class FacetQuery(Selection):
    dimensions: list[Name] = Field(
        default=["layer", "origin", "class", "kind", "intent", "device", "vendor", "actor"], max_length=16
    )
    limit: int = Field(default=8, ge=1, le=100)


class Facets(BaseModel):
    facets: dict[str, list[Group]]


@operation("GET", "/api/changes/facets")
def facets(installation: Installation, request: FacetQuery) -> Facets:
    """Each dimension's commonest values. A dimension's own `=` conditions are left out, so that more can be chosen."""
    found = {}
    for name in request.dimensions:
        others = [condition for condition in request.where if not condition.startswith(f"{name}=")]
        chosen = request.model_copy(update={"where": others}).changes(installation)
        found[name] = chosen.slice(f"{name}!=").split(name).rank().top(request.limit).groups()
    return Facets(facets=found)


class TimelineQuery(Selection):
    by: Name = "layer"
    points: int = Field(default=96, ge=1, le=500, description="At most this many steps.")


@operation("GET", "/api/changes/timeline")
def timeline(installation: Installation, request: TimelineQuery) -> views.Timeline:
    """How many changes there were in each step of time, for a dimension's commonest values."""
    return views.timeline(request.changes(installation), request.by, request.points, request.start, request.end)


class PivotQuery(Selection):
    rows: Name = "kind"
    columns: Name = "class"
    limit: int = Field(default=24, ge=1, le=100)


@operation("GET", "/api/changes/pivot")
def pivot(installation: Installation, request: PivotQuery) -> views.Pivot:
    """How many changes have each pair of two dimensions' commonest values."""
    return views.pivot(request.changes(installation), request.rows, request.columns, request.limit)


class GraphQuery(BaseModel):
    id: ChangeId
    limit: int = Field(default=100, ge=1, le=2000, description="Of causes, and of effects.")


@operation("GET", "/api/changes/graph")
def graph(installation: Installation, request: GraphQuery) -> views.Graph:
    """One change with its causes and its impact."""
    return views.graph(installation.watcher.catch_up(), request.id, request.limit)


class Nothing(BaseModel):
    pass


class PresetList(BaseModel):
    presets: list[Preset]


@operation("GET", "/api/changes/presets")
def presets(installation: Installation, request: Nothing) -> PresetList:
    """The stock queries. Pass one's `where`, `split` and `rank` to /api/changes/groups."""
    return PresetList(presets=list(PRESETS.values()))


class FeedQuery(BaseModel):
    after: int | None = Field(default=None, ge=0, le=2**62, description="The last reply's cursor. Default: now.")
    limit: int = Field(default=1000, ge=1, le=10_000)


class Feed(BaseModel):
    changes: list[Change]
    cursor: int


@operation("GET", "/api/changes/feed")
def feed(installation: Installation, request: FeedQuery) -> Feed:
    """Changes in the order in which they were recorded. Ask again with the cursor, and none is missed or repeated."""
    store = installation.watcher.catch_up().store
    after = record.last_sequence(store) if request.after is None else request.after
    changes, cursor = record.feed(store, after, request.limit)
    return Feed(changes=changes, cursor=cursor)


@operation("POST", "/api/changes", "admin")
def add_change(installation: Installation, request: Note) -> ChangeList:
    """Declare something that was done outside flowcube. Posting it again with the same time records it once."""
    watcher = installation.watcher
    changes = add_note(watcher.catch_up(), watcher.fleet(), request, datetime.now(UTC))
    return ChangeList(changes=changes, total=len(changes), truncated=False)
