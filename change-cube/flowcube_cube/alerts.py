"""An alert, and the table that keeps their history."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from flowcube_collector.store import Store
from flowcube_cube.change import id_milliseconds, milliseconds
from flowcube_cube.trust import Mark
from flowcube_sketches.errors import NotFoundError


class Alert(BaseModel):
    """One rule's firing for one key, from when it fired until it resolved."""

    id: str = Field(description="Also the id of the change that records its firing.")
    intent: str
    rule: str
    severity: str
    owner: str
    device: str
    key: dict[str, str | int] = Field(description="What it is about, such as the victim. Empty for a whole series.")
    summary: str
    started: datetime = Field(description="The start of the first window past the threshold.")
    fired: datetime
    resolved: datetime | None
    unit: str
    threshold: float
    value: float = Field(description="In the window in which it fired.")
    lower: float
    upper: float | None
    peak: float = Field(description="The furthest past the threshold; final once it has resolved.")
    related: list[Mark] = Field(description="What reached this series in the hour before. It never silences an alert.")


def save_alerts(store: Store, alerts: Sequence[Alert]) -> None:
    rows = [
        alert.model_dump(include={"id", "intent", "rule", "device"})
        | {"fired": alert.fired, "resolved": alert.resolved is not None, "body": alert.model_dump_json()}
        for alert in {alert.id: alert for alert in alerts}.values()
    ]
    store.insert("alerts", rows)


def find_alerts(
    store: Store,
    *,
    state: Literal["firing", "resolved"] | None = None,
    intent: str | None = None,
    device: str | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
    limit: int = 100,
) -> list[Alert]:
    """Alerts that fired in [start, end): those still firing first, then the newest."""
    tests = {
        "resolved = {resolved:UInt8}": ("resolved", state and int(state == "resolved")),
        "intent = {intent:String}": ("intent", intent),
        "device = {device:String}": ("device", device),
        "fired >= fromUnixTimestamp64Milli({start:Int64})": ("start", start and milliseconds(start)),
        "fired < fromUnixTimestamp64Milli({end:Int64})": ("end", end and milliseconds(end)),
    }
    given = {test: bound for test, bound in tests.items() if bound[1] is not None}
    clauses = f"WHERE {' AND '.join(given) or 1} ORDER BY resolved, fired DESC, id LIMIT {limit:d}"
    rows = store.rows(f"SELECT body FROM alerts FINAL {clauses}", dict(given.values()))
    return [Alert.model_validate_json(body) for (body,) in rows]


def get_alert(store: Store, alert_id: str) -> Alert:
    rows = store.rows(
        "SELECT body FROM alerts FINAL WHERE fired = fromUnixTimestamp64Milli({fired:Int64}) AND id = {id:String}",
        {"fired": id_milliseconds(alert_id), "id": alert_id},
    )
    if not rows:
        raise NotFoundError(f"no alert has the id {alert_id}")
    return Alert.model_validate_json(rows[0][0])
