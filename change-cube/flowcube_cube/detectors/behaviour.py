"""A level that moves differently after its device's software or its profile changed, though it still parses.

That is how it looks when a peak becomes a mean, a mean gets a longer period, or a unit changes.
"""

import math
from collections.abc import Sequence

from msgspec import Struct

from flowcube_collector.payloads import Counters
from flowcube_collector.report import Report
from flowcube_cube.detectors.findings import Findings

POLLS = 30
"""How many polls before and after a change are compared."""
_LEAST_BEFORE, _LEAST_POLLS = 20, 12
_FACTOR = 3
"""How many times larger or smaller its usual step from poll to poll must become."""
_DEVIATIONS = 3.5


class Gauge(Struct):
    version: str = ""
    until: int = 0
    level: float = 0
    steps: list[float] = []
    """How far it moved from poll to poll."""
    changes: list[tuple[int, int]] = []
    """The recent changes of version: each one's window, and how many steps have come since."""
    usual: float | None = None
    """Its step before it began to move differently, while it does."""


def watch_behaviour(findings: Findings, report: Report, counters: Counters) -> None:
    """Follows the highest instance, which is the one that a threshold meets first."""
    _, binding = findings.fleet.profile(report.intent, report.device, counters.os_version)
    levels = [each.value * report.scale for each in counters.readings if each.value is not None]
    if not (levels and binding and binding.kind == "gauge"):
        return
    gauge = findings.memory.get(Gauge, report.intent, report.device)
    if report.window < findings.rewound(gauge.until, report):
        return
    version = f"{counters.os_version} {binding.hash}"
    if version == gauge.version:
        gauge.steps = [*gauge.steps, float(f"{abs(max(levels) - gauge.level):.4g}")][-2 * POLLS :]
        gauge.changes = [(window, since + 1) for window, since in gauge.changes if since < POLLS]
    elif len(gauge.steps) >= _LEAST_BEFORE:
        gauge.changes.append((report.window, 0))
    gauge.version, gauge.until, gauge.level = version, report.window + report.every, max(levels)
    if gauge.usual is not None:
        _await_recovery(findings, report, gauge, gauge.usual)
    elif any(_differ(gauge.steps[:-since], gauge.steps[-since:]) for _, since in gauge.changes if since):
        window, since = max((each for each in gauge.changes if each[1]), key=lambda each: _fit(gauge.steps, each[1]))
        if gauge.changes[-1][1] < _LEAST_POLLS // 2 and gauge.changes[-1][0] != window:
            return  # A few more polls will tell whether it began with the latest change instead.
        gauge.usual, gauge.steps, gauge.changes = _usual(gauge.steps[:-since]), gauge.steps[-since:], []
        _note(findings, report, window, gauge.usual, _usual(gauge.steps), "breaking")


def _await_recovery(findings: Findings, report: Report, gauge: Gauge, usual: float) -> None:
    """Only another change of version can mend it."""
    for window, since in gauge.changes:
        if since >= _LEAST_POLLS and usual / 2 <= _usual(gauge.steps[-since:]) <= usual * 2:
            _note(findings, report, window, _usual(gauge.steps[:-since]), _usual(gauge.steps[-since:]), "operational")
            gauge.usual, gauge.steps, gauge.changes = None, gauge.steps[-since:], []
            return


def _note(findings: Findings, report: Report, window: int, before: float, after: float, severity: str) -> None:
    findings.add(
        window,
        "value",
        report.intent,
        "behaviour",
        report.device,
        before=f"moves by {before:.2g} a poll",
        after=f"moves by {after:.2g} a poll",
        class_=severity,
        intent=report.intent,
        version=report.job,
    )


def _usual(steps: Sequence[float]) -> float:
    """The mean without the largest fifth, so that no spike counts. A median would be 0 for many whole-number levels."""
    kept = sorted(steps)[: len(steps) - len(steps) // 5]
    return sum(kept) / max(len(kept), 1)


def _differ(before: Sequence[float], after: Sequence[float]) -> bool:
    """By a large factor, and by the Mann-Whitney test."""
    smaller, larger = sorted((_usual(before), _usual(after)))
    if len(after) < _LEAST_POLLS or larger <= smaller * _FACTOR:
        return False
    pairs = len(before) * len(after)
    wins = sum((a > b) + (a == b) / 2 for a in before for b in after)
    return abs(wins - pairs / 2) > _DEVIATIONS * math.sqrt(pairs * (len(before) + len(after) + 1) / 12)


def _fit(steps: Sequence[float], since: int) -> float:
    """The log-likelihood that the steps are exponential, with another mean for the last `since`."""
    least = sum(steps) / len(steps) / 100
    return -sum(
        len(part) * math.log(sum(part) / len(part) + least) for part in (steps[:-since], steps[-since:]) if part
    )
