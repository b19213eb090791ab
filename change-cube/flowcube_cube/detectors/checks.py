"""Cross-checks: on one device, two intents that count the same traffic in different ways must agree."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from flowcube_collector.payloads import Counters
from flowcube_collector.report import Report
from flowcube_cube.detectors.findings import Findings
from flowcube_cube.detectors.stamps import first_of_its_version
from flowcube_cube.wording import figure
from flowcube_intents.rules import CrossCheck
from flowcube_intents.units import UNITS

_MAX_WAITING = 1000
_GROSS = 8
_NEGLIGIBLE = {"bytes": 15_000, "packets": 10}
_MIX_UPS = {1024: "bytes and KiB", 1000: "bytes and kB", 8: "bits and bytes", 1024**2: "bytes and MiB"}


class Part(NamedTuple):
    start: int
    end: int
    final_at: int
    amount: float | None
    doubt: float
    """How far off it may be through loss and sampling."""


class Comparison(Struct):
    waiting: tuple[dict[str, Part], dict[str, Part]] = ({}, {})
    """Each side's reports that have not been compared yet."""
    until: int = 0
    agreed: tuple[float, float] | None = None
    """Both sides' last rates that agreed."""
    interrupted: bool = False
    first_miss: tuple[int, float, float] | None = None
    suspect: str = ""
    """The intent that is held to be wrong, while they disagree."""


def watch_checks(findings: Findings, report: Report) -> None:
    for intent, check in findings.fleet.checks(report.intent):
        templates = [findings.fleet.template(name, report.device) for name in (intent, check.against)]
        if not (templates[0] and templates[1]):
            continue
        base = UNITS[templates[0].unit].base
        comparison = findings.memory.get(Comparison, intent, check.against, report.device)
        if report.window >= comparison.until:
            side = dict(list(comparison.waiting[report.intent != intent].items())[-_MAX_WAITING:])
            side[f"{report.window} {report.stream} {report.part}"] = _part(report, base)
            comparison.waiting = (
                (side, comparison.waiting[1]) if report.intent == intent else (comparison.waiting[0], side)
            )
        period = math.lcm(templates[0].every, templates[1].every)
        for start, sums in _complete_periods(comparison, period):
            _compare(findings, comparison, intent, check, report.device, base, start, period, sums)


def _part(report: Report, base: str) -> Part:
    amount: float | None = report.packets if base == "packets" else report.bytes
    if isinstance(report.payload, Counters):
        values = [reading.value for reading in report.payload.readings]
        amount = sum(filter(None, values)) * report.scale if values and None not in values else None
    doubt = report.slack + (4 * math.sqrt(report.sampling.quantum * (amount or 0)) if report.sampling else 0)
    end = report.window + report.every
    return Part(
        report.window, end, max(end, report.provisional_until), None if report.gap or report.partial else amount, doubt
    )


def _complete_periods(comparison: Comparison, period: int) -> Iterator[tuple[int, tuple[float, float, float] | None]]:
    """For each period that both sides have finished: their sums and the doubt, or None if one has a hole in it."""
    while all(comparison.waiting):
        start = min(part.start for side in comparison.waiting for part in side.values()) // period * period
        inside = [[part for part in side.values() if part.start < start + period] for side in comparison.waiting]
        due = [max([start + period, *(part.final_at for part in parts)]) for parts in inside]
        if any(
            max(part.end for part in side.values()) < time for side, time in zip(comparison.waiting, due, strict=True)
        ):
            return
        comparison.until = start + period
        first, second = (
            {name: p for name, p in side.items() if p.start >= start + period} for side in comparison.waiting
        )
        comparison.waiting = first, second
        covered = all(sum(end - begin for begin, end in {part[:2] for part in parts}) == period for parts in inside)
        if covered and all(part.amount is not None for parts in inside for part in parts):
            ours, theirs = (sum(part.amount or 0 for part in parts) for parts in inside)
            yield start, (ours, theirs, sum(part.doubt for parts in inside for part in parts))
        else:
            yield start, None


def _compare(
    findings: Findings,
    comparison: Comparison,
    intent: str,
    check: CrossCheck,
    device: str,
    base: str,
    start: int,
    period: int,
    sums: tuple[float, float, float] | None,
) -> None:
    """A poll that comes late moves traffic from one period to the next, so one miss alone must be a gross one."""
    interrupted, comparison.interrupted = comparison.interrupted, sums is None
    if sums is None:
        return
    ours, theirs, doubt = sums

    def differ(one: float, other: float) -> bool:
        return abs(one - other) > check.tolerance * max(one, other) + doubt + _NEGLIGIBLE.get(base, 0)

    def note(time: int, **fields: object) -> None:
        findings.add(
            time, "check", f"{intent} against {check.against}", "agreement", device, intent=comparison.suspect, **fields
        )

    if not differ(ours, theirs):
        if comparison.suspect:
            note(start, before="disagrees", after="agrees")
        comparison.agreed, comparison.first_miss, comparison.suspect = (ours, theirs), None, ""
    elif not comparison.suspect:
        earlier, comparison.first_miss = comparison.first_miss, (start, ours, theirs)
        was = comparison.agreed or (theirs, theirs)
        our_move, their_move = _factor(ours, was[0]), _factor(theirs, was[1])
        sudden = interrupted or min(ours, theirs) * _GROSS < min(was)
        gross = _factor(ours, theirs) > _GROSS and min(our_move, their_move) < 2 and sudden
        if gross or (earlier and differ(ours + earlier[1], theirs + earlier[2])):
            comparison.suspect = check.against if their_move > our_move**2 else intent
            began = earlier[0] if earlier else start
            after = f"disagrees: {figure(ours / period, base + '/s')} against {figure(theirs / period, base + '/s')}"
            after += "".join(
                f", like {units}" for f, units in _MIX_UPS.items() if _factor(_factor(ours, theirs), f) < 1.015
            )
            causes = first_of_its_version(findings, comparison.suspect, device, began, ["convertible", "breaking"])
            note(began, before="agrees", after=after, class_="breaking", dependencies=causes)


def _factor(one: float, other: float) -> float:
    return max(one, other, 1) / max(min(one, other), 1)
