"""Was it the network or the measurement? Asked of an alert, of any change, or of a series at a time."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, Field

from flowcube_collector.extents import extents
from flowcube_collector.query.models import Question as Query
from flowcube_collector.query.scan import PATIENCE
from flowcube_collector.times import moment
from flowcube_cube.alerts import Alert, get_alert
from flowcube_cube.change import ID_PATTERN, Change, milliseconds
from flowcube_cube.detectors.findings import all_attributes
from flowcube_cube.explanation import Explanation, conclude
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Fleet
from flowcube_cube.inquiry import explain_series
from flowcube_cube.lineage import Lineage, cohort
from flowcube_cube.traits import shared_traits
from flowcube_sketches.errors import InputError

_Text = Annotated[str, Field(max_length=1000)]


class Question(BaseModel):
    """Give an `id`, or an `intent` and a `time`."""

    id: Annotated[str, Field(pattern=ID_PATTERN)] | None = Field(default=None, description="Of an alert or a change.")
    intent: _Text | None = None
    time: AwareDatetime | None = None
    device: list[_Text] = Field(default=[], max_length=1000, description="Default: all of the intent's.")
    where: list[_Text] = Field(default=[], max_length=32, description="Conditions on the key, as for /api/traffic.")
    step: int | None = Field(default=None, ge=1, le=366 * 86400, description="The chart's, in seconds.")


def explain(cube: Changes, fleet: Fleet, question: Question) -> Explanation:
    if question.id and not question.intent:
        change = cube.get(question.id)
        if (change.kind, change.property) == ("alert", "state"):
            firing = change.id if change.after == "firing" else change.dependencies[0].cause
            return _of_alert(cube, fleet, get_alert(cube.store, firing), cube.get(firing))
        return _of_change(cube, fleet, change)
    if question.id or not (question.intent and question.time):
        raise InputError("ask about the id of an alert or a change, or else about an intent and a time")
    if not extents(cube.store, question.intent):  # An intent that was removed keeps its history.
        fleet.check_names(question.intent, [])
    fleet.check_names("", question.device)
    query = Query(intent=question.intent, device=question.device, where=question.where, step=question.step)
    return explain_series(cube, fleet, query, _reported(cube, fleet, query, milliseconds(question.time) / 1000))


def _reported(cube: Changes, fleet: Fleet, query: Query, time: float) -> datetime:
    """The present has no report yet, so the last window stands for it, unless the series is overdue."""
    stored = [extent for name in fleet.sources(query.intent) for extent in extents(cube.store, name)]
    latest = max((e for e in stored if e.device in (query.device or [e.device])), key=lambda e: e.end, default=None)
    awaited = latest and latest.end <= time <= latest.end + 2 * latest.every + PATIENCE
    return moment(latest.end - 1 if latest and awaited else time)


def _of_alert(cube: Changes, fleet: Fleet, alert: Alert, firing: Change) -> Explanation:
    where = [f"{name}={value}" for name, value in alert.key.items() if value != ""]
    query = Query(intent=alert.intent, device=[alert.device], where=where)
    every = timedelta(seconds=fleet.every(alert.intent, alert.device))
    recent = cube.slice(
        "property~alerts", kind="intent", intent=alert.intent, start=alert.started - every, end=alert.fired
    )
    edits = [edit for edit in recent.fetch(20) if alert.rule in f"{edit.property} {edit.after}"]
    explanation = explain_series(cube, fleet, query, alert.started, edits)
    for cause in explanation.causes:
        cause.chain += [firing] if cause.chain else []
    explanation.symptom = f"{alert.summary}; {explanation.symptom}"
    return explanation


def _of_change(cube: Changes, fleet: Fleet, change: Change) -> Explanation:
    causes = Lineage(cube, fleet).causes(change)
    chain = max(causes, key=lambda cause: cause.score).chain if causes else []
    fault = next((each for each in [*chain, change] if each.kind in ("value", "check")), None)
    if fault is None:
        return conclude(change.summary(), change.time, filter(None, [change.device]), causes)
    affected = cohort(cube, fault)
    attributes = all_attributes(cube.store, fleet)
    # An affected device may have been upgraded again since, so it is judged by what it was then.
    faults = cube.slice(
        kind=fault.kind, entity=fault.entity, property=fault.property, class_="breaking", device=affected
    )
    then = {each.device: each.attributes for each in faults.slice(start=min(affected.values())).sort("time").fetch()}
    traits = shared_traits({device: attributes[device] for device in fleet.peers(fault.intent)} | then, then)
    return conclude(change.summary(), change.time, affected, causes, traits)
