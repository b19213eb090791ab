"""What the change cube has to say about a series."""

from datetime import UTC, datetime

from pydantic import AwareDatetime, BaseModel, Field

from flowcube_cube import trust
from flowcube_cube.explanation import Explanation
from flowcube_cube.recompute import Recomputed, recompute
from flowcube_cube.why import Question, explain
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation
from flowcube_dashboards.operations.changes import Name


@operation("GET", "/api/why")
def why(installation: Installation, request: Question) -> Explanation:
    """Whether the network or the measurement is behind an alert, an observed change, or a move in a series."""
    watcher = installation.watcher
    return explain(watcher.catch_up(), watcher.fleet(), request)


class Stretch(BaseModel):
    intent: Name
    device: list[Name] = Field(default=[], max_length=1000, description="Default: all of the intent's.")
    start: AwareDatetime = datetime.fromtimestamp(0, UTC)
    end: AwareDatetime = datetime(2255, 1, 1, tzinfo=UTC)


class Annotations(BaseModel):
    marks: list[trust.Mark]
    intervals: list[trust.Interval]


@operation("GET", "/api/annotations")
def annotations(installation: Installation, request: Stretch) -> Annotations:
    """For a chart: the changes that reach its series, grouped by changeset, and its untrusted intervals."""
    cube, fleet = installation.watcher.catch_up(), installation.watcher.fleet()
    series = fleet.series(request.intent, request.device)
    return Annotations(
        marks=trust.marks(trust.worth_marking(cube, series).slice(start=request.start, end=request.end)),
        intervals=trust.intervals(cube, series, request.start, request.end),
    )


class Recomputation(Stretch):
    actor: str = Field(default="", max_length=255)
    reason: str = Field(default="", max_length=2000)


@operation("POST", "/api/recompute", "admin")
def recompute_history(installation: Installation, request: Recomputation) -> Recomputed:
    """Compute a counter's stored values again from their raw values, under the profiles that are applied now."""
    cube, fleet = installation.watcher.catch_up(), installation.watcher.fleet()
    series = fleet.series(request.intent, request.device)
    return recompute(cube, fleet, series, request.start, request.end, datetime.now(UTC), request.actor, request.reason)
