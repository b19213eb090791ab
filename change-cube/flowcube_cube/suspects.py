"""Which change to a device may lie behind a symptom, where no compiler or version stamp can say.

A candidate is judged by four things, each from 0 to 1: whether that sort of change can do it, how many of the
affected devices had it first, how unlikely that is to be chance, and how many had it and stayed well.
"""

import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from flowcube_cube.change import Change, Dependency
from flowcube_cube.explore import Changes
from flowcube_cube.traits import overlap_chance
from flowcube_cube.wording import about

LOOKBACK = timedelta(days=1)
CONVINCING = 0.5
_HALF_CREDIT = timedelta(minutes=30)
"""A change this long before a lone symptom gets half the credit of one just before it."""
_MAX_CANDIDATES = 5000
_MAX_SORTS = 8

_POWER_OF_FACTS = {
    "os_version": 0.95,
    "p4_program": 0.95,
    "agent_version": 0.8,
    "sys_descr": 0.6,
    "boot_time": 0.35,
    "agent_run": 0.35,
    "reporting": 0.0,
    "exports": 0.0,
}
_SUPERSEDED = 0.2
_POWER_OF_KINDS = {"program": 0.95, "export": 0.8, "note": 0.45}


@dataclass(frozen=True)
class Suspect:
    """One sort of change, such as an upgrade to one version, and its instance on each affected device."""

    changes: Mapping[str, Change]
    score: float
    evidence: list[str]

    def dependency(self, device: str) -> Dependency:
        return Dependency(
            cause=self.changes[device].id,
            relation="correlation",
            evidence="inferred",
            score=self.score,
            detail="; ".join(self.evidence),
        )


def _power(change: Change) -> float:
    """How readily this sort of change alters what a device reports."""
    if change.kind == "device":
        return _POWER_OF_FACTS.get(change.property, _POWER_OF_KINDS["note"])
    if change.kind == "note" and change.class_ in ("breaking", "convertible"):
        return 0.95
    return _POWER_OF_KINDS[change.kind]


def _sort_of(change: Change) -> tuple[str, str, str | None, str]:
    """A version makes a sort of its own. A time or a serial number does not."""
    after = change.after if change.kind != "device" or _power(change) > 0.5 else None
    return change.kind, change.property, after, change.attributes.get("vendor", "")


def find_suspects(cube: Changes, onsets: Mapping[str, datetime], peers: Collection[str], every: int) -> list[Suspect]:
    """Rank what happened to the affected devices before their `onsets`. `peers` could have been affected too.

    An onset is the start of a window of `every` seconds, so its cause may lie anywhere in that window, or be noticed
    by the poll that ends it.
    """
    slack = timedelta(seconds=every + 1)
    span = cube.slice(start=min(onsets.values()) - LOOKBACK, end=max(onsets.values()) + slack)
    sorts: dict[tuple[str, str, str | None, str], dict[str, Change]] = defaultdict(dict)
    latest: dict[tuple[str, str], Change] = {}
    for change in span.slice(kind=["device", *_POWER_OF_KINDS], device=onsets).fetch(_MAX_CANDIDATES):
        if _power(change) and -slack < onsets[change.device] - change.time <= LOOKBACK:
            sorts[_sort_of(change)].setdefault(change.device, change)
            latest.setdefault((change.device, change.property), change)
    standing = {change.id for change in latest.values()}
    likeliest = sorted(sorts.values(), key=lambda changes: -len(changes) * _power(next(iter(changes.values()))))
    population = {*peers, *onsets}
    suspects = [_judge(span, changes, onsets, population, standing) for changes in likeliest[:_MAX_SORTS]]
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _judge(
    span: Changes, changes: Mapping[str, Change], onsets: Mapping[str, datetime], peers: set[str], standing: set[str]
) -> Suspect:
    example = next(iter(changes.values()))
    kind, name, after, vendor = _sort_of(example)
    alike = span.slice(kind=kind, property=name, vendor=vendor)
    if after is not None:
        alike = alike.slice(after=after)
    exposed = len(peers.intersection(device for (device,) in alike.select("DISTINCT device")))
    hit, affected = len(changes), len(onsets)
    delay = statistics.median(max((onsets[device] - c.time).total_seconds(), 0) for device, c in changes.items())
    by_timing = delay / (delay + _HALF_CREDIT.total_seconds())
    # The candidates were drawn from the affected devices, so the first match is no surprise. Only further ones are.
    by_overlap = overlap_chance(len(peers) - 1, exposed - 1, affected - 1, hit - 1)
    score = _power(example) * hit / affected * (1 - by_timing * by_overlap) * ((hit + 1) / (exposed + 1)) ** 0.25
    evidence = [f"it came {f'{about(delay)} before' if delay else 'in the same window'}, on the same device"]
    if example.kind != "note" and (replaced := sum(change.id not in standing for change in changes.values())):
        score *= 1 - (1 - _SUPERSEDED) * replaced / hit
        evidence.append("another had replaced it by then" + f" on {replaced} of them" * (hit > 1))
    if affected > 1:
        evidence.append(f"{hit} of the {affected} affected devices had it first")
    if len(peers) > affected:
        others = f"{exposed - hit} of the other {len(peers) - hit} devices had it too"
        evidence.append(others if exposed > hit else "no other device had it")
    return Suspect(changes, round(score, 3), evidence)
