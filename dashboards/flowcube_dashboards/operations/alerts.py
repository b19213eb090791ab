"""Alerts, now and in the past."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from flowcube_cube.alerts import Alert, find_alerts, get_alert
from flowcube_cube.explanation import Explanation
from flowcube_cube.flags import FlaggedRule, flagged_rules
from flowcube_cube.why import Question, explain
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation
from flowcube_dashboards.operations.changes import ChangeId, Name


class AlertQuery(BaseModel):
    state: Literal["firing", "resolved"] | None = None
    intent: Name | None = None
    device: Name | None = None
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None
    limit: int = Field(default=100, ge=1, le=10_000)


class AlertList(BaseModel):
    alerts: list[Alert]
    flagged: list[FlaggedRule] = Field(description="Rules that now read suspect data, and so may miss something.")


@operation("GET", "/api/alerts")
def list_alerts(installation: Installation, request: AlertQuery) -> AlertList:
    """Firing alerts first, then the newest."""
    cube = installation.watcher.catch_up()
    flagged = flagged_rules(cube, installation.watcher.fleet(), datetime.now(UTC))
    return AlertList(
        alerts=find_alerts(cube.store, **request.model_dump()),
        flagged=[each for each in flagged if request.intent in (None, each.intent)],
    )


class OneAlert(BaseModel):
    id: ChangeId


class ExplainedAlert(BaseModel):
    alert: Alert
    explanation: Explanation


@operation("GET", "/api/alert")
def show_alert(installation: Installation, request: OneAlert) -> ExplainedAlert:
    """One alert, and why it fired."""
    cube = installation.watcher.catch_up()
    alert = get_alert(cube.store, request.id)
    return ExplainedAlert(alert=alert, explanation=explain(cube, installation.watcher.fleet(), Question(id=alert.id)))
