"""How a window did against its intent's target, and the memory that would meet the target on that traffic."""

import math

import numpy as np

from flowcube_collector.report import Accuracy
from flowcube_intents.jobs import Job
from flowcube_sketches.arrays import Counts
from flowcube_sketches.registers import Interval
from flowcube_sketches.sizing import MAX_MEMORY

LEADING_SHARE = 0.1
"""Distinct counts are judged on the keys that have at least this share of the largest count."""


def of_bounds(job: Job, lower: Counts, upper: Counts, floor: int, total: int, held_back: int) -> Accuracy | None:
    """Judged on every key that may be above the target's share, listed or not. The error stops at 100%.

    A Cold Filter widens bounds by what it has `held_back`, whatever its size. If that is too much, no size is named.
    """
    if job.accuracy is None:
        return None
    threshold = job.accuracy.for_flows_above * total
    lower, upper = np.append(lower, 0), np.append(upper, floor)
    widths, lower = (upper - lower)[upper > threshold], lower[upper > threshold]
    reached = min(1.0, float((widths / np.maximum(lower, 1)).max(initial=0)))
    # A bound is as wide as the traffic that shares its counters, which falls a little slower than memory grows.
    growth = 2 * float((widths / np.maximum(lower, threshold)).max(initial=0)) / job.accuracy.error
    return _judged(job, job.accuracy.error, reached, growth if held_back <= job.accuracy.error * threshold else 0)


def of_interval(job: Job, error: float) -> Accuracy | None:
    """`error` is half the width of a statistical interval, which halves with four times the memory."""
    return _judged(job, job.accuracy.error, error, (error / job.accuracy.error) ** 2) if job.accuracy else None


def of_distinct(job: Job, counts: Interval) -> Accuracy | None:
    """What widens these intervals is a lack of seats, whose effect falls about as fast as memory grows."""
    if job.accuracy is None:
        return None
    leading = counts.estimate >= max(1, LEADING_SHARE * counts.estimate.max(initial=0))
    widths = (counts.upper - counts.lower - 2)[leading]  # Each end was rounded to a whole number.
    reached = float((widths / 2 / counts.estimate[leading]).max(initial=0))
    return _judged(job, job.accuracy.error, reached, 2 * reached / job.accuracy.error)


def _judged(job: Job, target: float, reached: float, growth: float) -> Accuracy:
    memory = job.collection.memory
    enough = min(MAX_MEMORY, 2 ** math.ceil(math.log2(max(1, memory) * max(growth, 1.5))))
    needed = enough if reached > target and growth else 0
    return Accuracy(target=target, reached=reached, memory=memory, memory_needed=needed)
