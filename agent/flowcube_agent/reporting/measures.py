"""Reads each kind of measure from the sketch of a closed window."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from flowcube_agent.reporting import accuracy
from flowcube_agent.running.named_flows import named_keys
from flowcube_agent.running.packing import unpadded
from flowcube_agent.tally import Tally
from flowcube_collector import payloads
from flowcube_collector.report import Accuracy
from flowcube_intents.jobs import Job
from flowcube_sketches.arrays import Counts
from flowcube_sketches.cold_filter import ColdFilter
from flowcube_sketches.elastic import ElasticSketch
from flowcube_sketches.registers import relative_error

COMPRESSION = 4
"""How many times narrower the light part of a travelling sketch is."""


class Reading(NamedTuple):
    payload: payloads.Payload
    accuracy: Accuracy | None = None
    flows: int = 0


def read_sketch(job: Job, tally: Tally, previous: Any) -> Reading:
    """`previous` is the sketch of the window before, for heavy changes, or None."""
    sketch = tally.sketch
    if job.measure in _WITHOUT_BOUNDS:
        return _WITHOUT_BOUNDS[job.measure](job, sketch)
    # No more keys than this can be above the target's share.
    above = math.ceil(1 / job.accuracy.for_flows_above) if job.accuracy else 0
    top = sketch.top(max(job.rows, above))
    total = tally.bytes if job.weight == "bytes" else tally.packets
    payload: payloads.Payload
    if job.measure == "top":
        payload = payloads.TopKeys(
            keys=unpadded(job.key, top.keys[: job.rows]),
            lower=_unsigned(top.lower[: job.rows]),
            estimate=_unsigned(sketch.query(top.keys[: job.rows])),
            upper=_unsigned(top.upper[: job.rows]),
            floor=int(top.upper[job.rows :].max(initial=top.floor)),
        )
    elif job.measure == "changes":
        payload = _changes(job, sketch, previous)
    elif job.measure == "distribution":
        payload = _distribution(sketch)
    else:
        payload = payloads.Sketch(data=sketch.compress(COMPRESSION).to_bytes())
    flows = round(sketch.cardinality()) if isinstance(sketch, ElasticSketch) else 0
    held_back = sketch.threshold if isinstance(sketch, ColdFilter) else 0
    return Reading(payload, accuracy.of_bounds(job, top.lower, top.upper, top.floor, total, held_back), flows)


def _changes(job: Job, sketch: Any, previous: Any) -> payloads.HeavyChanges:
    if previous is None:
        none = np.zeros(0, np.int64)
        return payloads.HeavyChanges(keys=b"", before=_unsigned(none), after=_unsigned(none), lower=none, upper=none)
    changes = sketch.change_bounds(previous, 1)
    keys = changes.keys[: job.rows]
    return payloads.HeavyChanges(
        keys=unpadded(job.key, keys),
        before=_unsigned(previous.query(keys)),
        after=_unsigned(sketch.query(keys)),
        lower=changes.lower[: job.rows],
        upper=changes.upper[: job.rows],
    )


def _distribution(sketch: Any) -> payloads.Distribution:
    """In classes that double, so that the report's size is fixed and windows can be compared."""
    sizes, flows = sketch.distribution()
    classes = np.bincount(np.frexp(np.maximum(sizes, 1))[1] - 1, flows)
    return payloads.Distribution(sizes=_unsigned(2 ** np.arange(len(classes))), flows=classes.astype(np.float64))


def _named_flows(job: Job, sketch: Any) -> Reading:
    keys = named_keys(job.key, job.flows)
    lower, upper, estimate = map(_unsigned, (*sketch.bounds(keys), sketch.query(keys)))
    return Reading(payloads.NamedFlows(keys=unpadded(job.key, keys), lower=lower, estimate=estimate, upper=upper))


def _distinct(job: Job, sketch: Any) -> Reading:
    top = sketch.top(job.rows)
    payload = payloads.DistinctPerKey(
        keys=unpadded(job.key, top.keys),
        registers=top.registers.tobytes(),
        missed=_unsigned(top.missed),
        floor=int(top.floor),
    )
    return Reading(payload, accuracy.of_distinct(job, top.counts()))


def _cardinality(job: Job, sketch: Any) -> Reading:
    reached = accuracy.of_interval(job, relative_error(len(sketch.registers)))
    return Reading(payloads.Cardinality(registers=sketch.registers.tobytes()), reached, sketch.cardinality())


def _entropy(job: Job, sketch: Any) -> Reading:
    lower, estimate, upper = map(float, sketch.entropy_interval())
    reached = accuracy.of_interval(job, (upper - lower) / 2 / max(estimate, 1))
    return Reading(payloads.Entropy(lower=lower, estimate=estimate, upper=upper), reached, round(sketch.cardinality()))


def _unsigned(counts: Counts) -> payloads.Counts:
    return counts.astype(np.uint64)


_WITHOUT_BOUNDS: dict[str, Callable[[Job, Any], Reading]] = {
    "total": lambda job, sketch: Reading(payloads.Totals()),
    "flows": _named_flows,
    "distinct": _distinct,
    "cardinality": _cardinality,
    "entropy": _entropy,
}
"""The measures that are not judged by the bounds of their heavy keys."""
