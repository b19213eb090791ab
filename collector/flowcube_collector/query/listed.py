"""Measures whose reports list keys with bounds: top keys and named flows; and totals, which list none.

A first pass picks the keys that may be the largest. A second one counts them, step by step.
"""

import numpy as np
from numpy.typing import NDArray

from flowcube_collector.layout import Layout
from flowcube_collector.merging import EXCESS
from flowcube_collector.query.counts import Counts, counted
from flowcube_collector.query.filters import KeyFilter, literal, substring
from flowcube_collector.query.frame import Frame
from flowcube_collector.query.models import Answer
from flowcube_collector.query.scan import Scan
from flowcube_sketches.errors import LimitError

MAX_CELLS = 1_000_000
"""The most flows times steps in one answer."""

_ARRAYS = ("keys", "lowers", "lifts", "margins")


def totals(frame: Frame, now: float) -> Answer:
    return only_totals(Scan(frame, now))


def only_totals(scan: Scan) -> Answer:
    total = scan.array("total")
    nothing = np.empty((0, len(total)), np.int64)
    return counted(scan, Counts(total, total, total), scan.frame.layout, [], Counts(nothing, nothing, nothing), None)


def listed_keys(frame: Frame, now: float) -> Answer:
    layout, question, steps = frame.layout, frame.question, len(frame.edges) - 1
    if question.limit * steps > MAX_CELLS:
        raise LimitError(f"{question.limit:,} flows over {steps:,} steps is past the limit of {MAX_CELLS:,} values")
    wanted = KeyFilter(layout, question.where)
    shown = layout.only(question.per) if question.per else layout
    members = wanted.count(name for name in layout.fields if name not in shown.fields)
    group = _group(layout, shown)
    keys, cut, seen = _candidates(frame, wanted, group, whole=members == 1)

    passes = wanted.sql("key")
    place = (
        f"transform({group}, [{', '.join(map(literal, keys))}], {list(range(1, len(keys) + 1))}, 0)" if keys else "0"
    )
    columns = ("lowers", "lifts", "excesses")
    aliases = {
        "places": f"arrayMap(key -> toUInt16(if({passes}, {place}, 0)), keys)",
        "excesses": f"arrayMap((lower, margin) -> {EXCESS}, lowers, margins)",
    }
    found = (f"arrayFilter((value, place) -> place > 0, {column}, places)" for column in ("places", *columns))
    aggregates = {"listed": "sum(arraySum(lowers))", "flows": f"sumMap({', '.join(found)})"}
    if wanted:
        aliases["passing"] = f"arrayMap(key -> {passes}, keys)"
        aggregates |= {c: f"sum(arraySum((value, passes) -> value * passes, {c}, passing))" for c in columns}
    scan = Scan(frame, now, aggregates, _ARRAYS, aliases)

    sums = np.zeros((3, len(keys) + 1, steps), np.int64)
    for step, (places, *values) in zip(scan.steps, scan.columns["flows"], strict=True):
        sums[:, places, step] = values
    total = scan.array("total")
    unlisted = total - scan.array("listed")
    value = Counts(total, total, total)
    if wanted:
        value = _bounds(np.array([scan.array(c) for c in columns]), wanted.count(layout.fields), scan, unlisted)

    # A key that was not picked ranks no higher than `cut`, and has at most all that arrived between the two passes.
    rest, floors = int(unlisted.sum()), sum(scan.columns["floor"])
    floor = min(members * floors, rest) if cut is None else cut + (floors if members == 1 else rest)
    floor = min(floor + max(0, int(total.sum()) - seen), int(value.upper.sum()))
    return counted(scan, value, shown, keys, _bounds(sums[:, 1:], members, scan, unlisted), floor)


def _group(layout: Layout, shown: Layout) -> str:
    """SQL for the part of `key` that is shown."""
    return (
        "key"
        if shown.width == layout.width
        else f"concat({', '.join(substring('key', layout, n) for n in shown.fields)})"
    )


def _candidates(frame: Frame, wanted: KeyFilter, group: str, whole: bool) -> tuple[list[bytes], int | None, int]:
    """The keys to count; the rank of the best that is left out, if any is; and the total that this pass saw.

    Whole keys are ranked by their upper bounds, less the sum of floors. Groups are ranked by their lower bounds.
    """
    wanted_rows = 2 * frame.question.limit
    ranks = f"arrayMap((lower, margin) -> {EXCESS if whole else 'toInt64(lower)'}, lowers, margins)"
    # The empty key carries the total.
    found = frame.rows(
        f"""
        SELECT {group} AS shown, sum(rank) AS all_rank
        FROM {frame.source("total", "floor", "keys", "lowers", "margins")}
        ARRAY JOIN arrayPushBack(keys, '') AS key, arrayPushBack({ranks}, toInt64(total)) AS rank
        WHERE key = '' OR {wanted.sql("key")}
        GROUP BY shown
        ORDER BY shown = '' DESC, all_rank DESC, shown
        LIMIT {wanted_rows + 2}
        """,
        binary=["shown"],
    )
    (_, total), *ranked = found or [(b"", 0)]
    cut = max(0, ranked[wanted_rows][1]) if len(ranked) > wanted_rows else None
    return [key for key, _ in ranked[:wanted_rows]], cut, total


def _bounds(sums: NDArray[np.int64], members: int, scan: Scan, unlisted: NDArray[np.int64]) -> Counts:
    """The bounds of sets of `members` possible keys each, from the sums over those that were listed.

    A set has at most its lower bound and all that no key accounts for. It also has at most the upper bounds of its
    listed keys and a floor for each other one, which is tighter where the set is small.
    """
    lower, lift, excess = sums
    upper = lower + unlisted
    floors = scan.array("floor", np.uint64)
    small = floors <= 2**62 // max(members, 1)
    upper = np.where(small, np.minimum(upper, excess + floors.astype(np.int64) * min(members, 2**62)), upper)
    return Counts(lower, np.minimum(lower + lift, upper), upper)
