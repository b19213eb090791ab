"""How each device's measurement is doing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field

from flowcube_collector import catalog
from flowcube_collector.payloads import DeviceStatus
from flowcube_collector.report import Report
from flowcube_collector.store import Store
from flowcube_collector.times import moment
from flowcube_cube.detectors.status import SILENT_PERIODS, is_unanswered
from flowcube_cube.fleet import Fleet

State = Literal["silent", "problem", "not_in_inventory", "unreadable", "behind", "discarding", "healthy", "never_seen"]
_HARMLESS = ("not_ip", "first_poll")


class JobVersion(BaseModel):
    intent: str
    desired: str | None
    running: str | None


class Health(BaseModel):
    """`problem`: a source or job cannot run, and a `problem.*` fact says why. `unreadable`: a value does not parse.

    `behind`: a job is not at its desired version.
    `never_seen`: no agent has sent its status, as for a device that only reads capture files.
    """

    name: str
    state: State
    attributes: dict[str, str]
    last_seen: datetime | None
    agent_version: str
    discards: dict[str, int] = Field(description="What could not be counted, by reason.")
    jobs: list[JobVersion]
    facts: dict[str, str]


def device_health(
    store: Store, fleet: Fleet, now: float, seconds: int, search: str, limit: int
) -> tuple[list[Health], dict[str, int]]:
    """The first `limit` devices that match, those in trouble first, and how many that match are in each state."""
    statuses = defaultdict(list)
    for report in catalog.latest_statuses(store):
        statuses[report.device].append(report)
    discards = catalog.discards(store, max(int(now) - seconds, 0))
    found = [_health(fleet, name, statuses[name], discards.get(name, {}), now) for name in {*fleet.devices, *statuses}]
    found = [
        each for each in found if any(search.lower() in text.lower() for text in (each.name, *each.attributes.values()))
    ]
    found.sort(key=lambda each: (get_args(State).index(each.state), each.name))
    return found[:limit], dict(Counter(each.state for each in found))


def _health(fleet: Fleet, name: str, reports: Sequence[Report], discards: dict[str, int], now: float) -> Health:
    statuses = [report.payload for report in reports if isinstance(report.payload, DeviceStatus)]
    facts = {fact: text for status in statuses for fact, text in status.facts.items()}
    running = {intent: job for status in statuses for intent, job in status.jobs.items()}
    desired = fleet.job_hashes(name)
    until = max((report.window + report.every for report in reports), default=None)
    state: State = "healthy"
    if until is None:
        state = "never_seen"
    elif name not in fleet.devices:
        state = "not_in_inventory"
    elif (
        now > until + SILENT_PERIODS * reports[0].every
        or any(map(is_unanswered, reports))
        or facts.get("exports") == "silent"
    ):
        state = "silent"
    elif any(fact.startswith("problem.") for fact in facts):
        state = "problem"
    elif any(fact.startswith("type.") and text.startswith("unparsable") for fact, text in facts.items()):
        state = "unreadable"
    elif desired != running:
        state = "behind"
    elif any(count and reason not in _HARMLESS for reason, count in discards.items()):
        state = "discarding"
    return Health(
        name=name,
        state=state,
        attributes=fleet.attributes(name) | {fact: facts[fact] for fact in facts.keys() & {"os_version"}},
        last_seen=moment(until) if until else None,
        agent_version=statuses[0].version if statuses else "",
        discards=discards,
        jobs=[JobVersion(intent=i, desired=desired.get(i), running=running.get(i)) for i in sorted(desired | running)],
        facts=facts,
    )
