"""Measures that do not add across windows. A range or a step shows their mean, or their largest."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from flowcube_collector import stored
from flowcube_collector.merging import AGGREGATES
from flowcube_collector.payloads import HeavyChanges
from flowcube_collector.query.filters import KeyFilter, split_condition
from flowcube_collector.query.frame import Frame
from flowcube_collector.query.models import Answer, Figure, Flow, Move, SizeClass, moment
from flowcube_collector.query.scan import Scan
from flowcube_sketches.errors import InputError

MAX_SEARCHED = 10_000
"""With conditions on keys, heavy changes are looked for in this many reports: those with the largest changes."""


def entropy(frame: Frame, now: float) -> Answer:
    """The mean over windows and devices."""
    ends = ("estimate", "lower", "upper")
    scan = Scan(frame, now, {end: f"sum(sums['{end}'])" for end in ends}, ["sums"])
    if not scan.steps:
        return scan.answer()
    reports, sums = scan.array("reports"), [scan.array(end, np.float64) for end in ends]
    estimate, lower, upper = (float(values.sum() / reports.sum()) for values in sums)
    value = Figure(estimate=estimate, lower=lower, upper=None if scan.gap.any() else upper)
    _draw(scan, value, *(values / np.maximum(reports, 1) for values in sums))
    return scan.answer(value=value)


def distribution(frame: Frame, now: float) -> Answer:
    """The mean over windows and devices. Its single number is the flows of all sizes."""
    scan = Scan(frame, now, {"sums": AGGREGATES["sums"]}, ["sums"])
    if not scan.steps:
        return scan.answer()
    reports = sum(scan.columns["reports"])
    flows: Counter[str] = Counter()
    for step in scan.columns["sums"]:
        flows.update(step)
    value = Figure(estimate=flows.total() / reports)
    _draw(
        scan,
        value,
        scan.spread([sum(step.values()) for step in scan.columns["sums"]]) / np.maximum(scan.array("reports"), 1),
    )
    return scan.answer(
        value=value, sizes=[SizeClass(size=int(s), flows=flows[s] / reports) for s in sorted(flows, key=int)]
    )


def heavy_changes(frame: Frame, now: float) -> Answer:
    """The largest moves between two windows. Its single number is the largest of any key."""
    wanted, limit = KeyFilter(frame.layout, frame.question.where), frame.question.limit
    scan = Scan(frame, now, {"largest": "max(peaks['largest'])"}, ["peaks"])
    value = Figure(estimate=int(max(scan.columns["largest"], default=0)))
    _draw(scan, value, scan.array("largest", np.float64))
    where = f"intent = {{intent:String}} AND window >= {frame.start} AND window < {frame.end} AND {frame.where}"
    # The largest moves are in the reports whose own largest moves are the largest.
    where += (
        f" AND (window, device) IN (SELECT window, device FROM reports FINAL WHERE {where} AND peaks['largest'] > 0 "
        f"ORDER BY peaks['largest'] DESC, window, device LIMIT {MAX_SEARCHED if wanted else limit})"
    )
    found = []
    for report in stored.select(frame.store, where, frame.parameters):
        changes = report.payload
        assert isinstance(changes, HeavyChanges)
        sizes = np.abs(changes.after.astype(np.int64) - changes.before.astype(np.int64))
        rows = np.flatnonzero(wanted.passes(frame.layout.array(changes.keys)))
        found += [(int(sizes[row]), report, changes, row) for row in rows[np.argsort(-sizes[rows])[:limit]].tolist()]
    moves = [
        Move(
            time=moment(report.window),
            device=report.device,
            key=frame.layout.describe(frame.layout.array(changes.keys)[row].tobytes())[0],
            before=int(changes.before[row]),
            after=int(changes.after[row]),
            lower=None if report.gap else int(changes.lower[row]) - report.slack,
            upper=None if report.gap else int(changes.upper[row]) + report.slack,
        )
        for _, report, changes, row in sorted(found, key=lambda move: (-move[0], move[1].window))[:limit]
    ]
    return scan.answer(value=value, moves=moves)


def counters(frame: Frame, now: float) -> Answer:
    """For each device and instance, the mean per window, in the latest unit."""
    scan, question, scale = Scan(frame, now), frame.question, frame.latest.scale
    where, values = ["1"], {}
    for number, (name, negated, value) in enumerate(map(split_condition, question.where)):
        if name not in ("device", "instance"):
            raise InputError(f"{name[:40]!r} is not a field of a counter; choose from device, instance")
        where.append(f"{name} {'!=' if negated else '='} {{value{number}:String}}")
        values[f"value{number}"] = value
    found = frame.rows(
        f"""
        SELECT device, instance, sum(total) / sum(polls) AS mean, max(highest), groupArray((step, total / polls))
        FROM (
            SELECT
                device, instance, {frame.index} AS step,
                sum(value) AS total, sum(count) AS polls, max(peak) AS highest
            FROM {frame.source("window", "device", "sums", "counts", "peaks")}
            ARRAY JOIN sums.keys AS instance, sums.values AS value, counts.values AS count, peaks.values AS peak
            WHERE {" AND ".join(where)}
            GROUP BY device, instance, step
        )
        GROUP BY device, instance
        ORDER BY mean DESC, device, instance
        LIMIT {question.limit}
        """,
        values,
    )
    flows: list[Flow] = []
    for device, instance, mean, peak, steps in found:
        flow = Flow(key={"device": device, "instance": instance}, estimate=mean / scale)
        means = np.full(len(scan.measured), np.nan)
        means[[step for step, _ in steps]] = [value / scale for _, value in steps]
        _draw(scan, flow, means)
        flow.peak, flow.series = peak / scale, flow.series if len(flows) < question.series else None
        flows.append(flow)
    return scan.answer(flows=flows)


def _draw(
    scan: Scan,
    figure: Figure,
    estimate: NDArray[np.float64],
    lower: NDArray[np.float64] | None = None,
    upper: NDArray[np.float64] | None = None,
) -> None:
    if scan.frame.has_timeline:
        figure.series = scan.series(estimate, lower, upper)
        scan.over_time([figure], estimate[np.newaxis])
