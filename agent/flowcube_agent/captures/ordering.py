"""Keeps a capture that is badly out of time order from costing a report for every few packets."""

from collections.abc import Iterable, Iterator

import numpy as np

from flowcube_agent.batch import SECOND, Batch, Rows
from flowcube_agent.running.selection import time_span

GATHERED_ROWS = 1 << 19
TOLERANCE = 2 * SECOND


def gather_disorder(batches: Iterable[Batch], with_inner: bool) -> Iterator[Batch]:
    """Join neighbouring batches that are out of order: a runner takes each window of a batch in one piece."""
    outer: list[Rows] = []
    inner: list[Rows] = []
    count = 0
    for batch in batches:
        if _is_ordered(batch.rows):
            yield from _joined(outer, inner)
            yield batch
            count = 0
            continue
        outer.append(batch.rows)
        if with_inner:
            inner.append(batch.inner() if batch.inner else batch.rows)
        count += len(batch.rows)
        if count >= GATHERED_ROWS:
            yield from _joined(outer, inner)
            count = 0
    yield from _joined(outer, inner)


def _is_ordered(rows: Rows) -> bool:
    first, last = time_span(rows)
    return last - first <= TOLERANCE or bool((np.maximum.accumulate(rows["time"]) - rows["time"]).max() <= TOLERANCE)


def _joined(outer: list[Rows], inner: list[Rows]) -> Iterator[Batch]:
    """Empties both lists."""
    if outer:
        rows = _drained(outer)
        inner_rows = _drained(inner) if inner else rows
        yield Batch(rows, lambda: inner_rows)


def _drained(parts: list[Rows]) -> Rows:
    rows: Rows = np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
    parts.clear()
    return rows
