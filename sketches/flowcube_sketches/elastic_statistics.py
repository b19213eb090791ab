"""Cardinality, flow-size distribution and entropy, from the tables of an Elastic Sketch.

Residents are known one by one. The other flows show only in how often each value occurs among the light counters.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches import registers
from flowcube_sketches.arrays import MAX_TOTAL, Counts, read_only
from flowcube_sketches.elastic_tables import Residents, Tables
from flowcube_sketches.hashing import hash_keys
from flowcube_sketches.light import add
from flowcube_sketches.light_layouts import BITS, CONSERVATIVE, COUNTERS, FIRST_FLAT, FIRST_WORD, FULL, GUARD, ROW_WORDS
from flowcube_sketches.light_lines import Light

Floats = NDArray[np.float64]
Flows = tuple[NDArray[Any], Floats]
"""Sizes, and how many flows have each."""

_UNMIXED_SIZES = 255
"""Sums of flows are taken apart up to this size. Larger flows seldom share a counter with one another."""
_ROUNDS = 300
_SELDOM_RAISED = 0.3
"""Flows to a first-row counter, below which collisions have hardly raised the second row: it is a second opinion."""
_AGREEMENT = 0.02
_CHANCE = 1.05
"""Room for chance in how many large flows the counters show."""


class Estimate(NamedTuple):
    """A statistical figure: the interval is likely, not guaranteed."""

    lower: float
    estimate: float
    upper: float


class Distribution(NamedTuple):
    sizes: Counts
    flows: Floats


def cardinality(tables: Tables) -> Estimate:
    return _cardinality(tables, tables.residents())


def distribution(tables: Tables) -> Distribution:
    residents = tables.residents()
    sizes, flows = _flows(tables, residents, _cardinality(tables, residents))
    whole, places = np.unique(np.clip(np.round(sizes), 1, np.nextafter(MAX_TOTAL, 0)), return_inverse=True)
    counted = np.bincount(places, flows, len(whole)).astype(np.float64)
    present = counted > 1e-3
    return Distribution(whole[present].astype(np.int64), counted[present])


def entropy(tables: Tables) -> Estimate:
    """The entropy is log(total) less the mean log size of the flow that a unit of weight belongs to."""
    if not tables.total:
        return Estimate(0.0, 0.0, 0.0)
    residents = tables.residents()
    count = _cardinality(tables, residents)
    sizes, flows = _flows(tables, residents, count)
    unseated = tables.total - int(residents.lower.sum())
    joined = _logs(residents.upper) - _logs(residents.upper - residents.lower)
    most_skewed = joined.sum() + _most_skewed(tables, unseated)
    least_skewed = _logs(residents.lower).sum() + unseated * math.log2(max(1, unseated / max(1.0, count.upper)))
    estimate = min(max(flows @ _logs(sizes), least_skewed), most_skewed)
    logs = most_skewed, estimate, least_skewed
    return Estimate(*(max(0.0, math.log2(tables.total) - float(log) / tables.total) for log in logs))


def _most_skewed(tables: Tables, weight: int) -> float:
    """The sum of `_logs` if the unseated weight goes to the largest flows that the guards leave possible."""
    if not weight:
        return 0.0
    light, skipped = tables.light, int(tables.heavy.skipped.max())
    guards = [_largest_flows(_row(light, layout, GUARD[layout % CONSERVATIVE]), 0) for layout in _layouts(light)]
    sizes, flows = _joined(guards)
    order = np.argsort(-sizes)
    sizes = np.minimum(sizes[order] + skipped, weight).clip(1)
    reached = np.minimum(np.cumsum(sizes * (flows[order] * _CHANCE + 1)), weight)
    reached[-1] = weight
    return float(np.diff(reached, prepend=0) @ np.log2(sizes))


def _joined(parts: list[Flows]) -> tuple[Floats, Floats]:
    sizes, flows = (np.concatenate(column, dtype=np.float64) for column in zip(*parts, strict=True))
    return sizes, flows


def _logs(sizes: Counts | Floats) -> Floats:
    return np.asarray(sizes * np.log2(np.maximum(sizes, 1)), np.float64)


def _cardinality(tables: Tables, residents: Residents) -> Estimate:
    """Linear counting on the light part while that is the more precise, and HyperLogLog from there on."""
    seated = len(residents.lower)
    if int(residents.lower.sum()) == tables.total:
        return Estimate(*[float(seated)] * 3)
    best = [float(value) for value in registers.count(tables.registers)]
    if tables.intact:
        # A resident with a prior may be in the light part or not. Once it has been added, it is there exactly once.
        light, unsure = tables.copy_light(), read_only(residents.words[residents.upper > residents.lower])
        add(light, hash_keys(unsure, tables.secret), np.ones(len(unsure), np.int64), len(unsure))
        flows, variance = float(seated - len(unsure)), 0.0
        for layout in _layouts(light):
            counters = _row(light, layout, 0)
            load = math.log(counters.size / max(int(np.sum(counters == 0)), 0.5))
            flows += counters.size * load
            variance += counters.size * (math.expm1(load) - load)
        margin = registers.DEVIATIONS * math.sqrt(variance) + 0.5
        if 2 * margin < best[2] - best[0]:
            best = [flows - margin, flows, flows + margin]
    return Estimate(*(float(min(max(value, seated), tables.total)) for value in best))


def _flows(tables: Tables, residents: Residents, count: Estimate) -> tuple[Floats, Floats]:
    """Sizes, and how many flows have each. A resident's earlier part is taken back out, as minus one flow."""
    _, lower, upper = residents
    priors = (upper - lower)[upper > lower]
    parts: list[Flows] = [(upper, np.ones(len(upper))), (priors, -np.ones(len(priors)))]
    if unseated := tables.total - int(lower.sum()):
        exact = len(lower) - len(priors)
        parts.append(_light_flows(tables.light, unseated, max(1, count.lower - exact), max(1, count.upper - exact)))
    return _joined(parts)


def _light_flows(light: Light, weight: int, fewest: float, most: float) -> tuple[Floats, Floats]:
    """The light part's flows, stretched where they disagree with their known number and weight."""
    small = [_small_flows(light, layout) for layout in _layouts(light)]
    large = [_large_flows(light, layout) for layout in _layouts(light)]
    sizes, flows = _joined(small + large)
    if flows.sum() < 0.5:  # All was skipped.
        return np.array([weight / most]), np.array([most])
    flows *= np.clip(flows.sum(), fewest, most) / flows.sum()
    if abs(sizes @ flows - weight) < _AGREEMENT * weight:
        return sizes, flows
    # Collisions make the large flows look larger, and leave the small ones right. So the large ones give way first.
    tail = slice(sum(len(part[0]) for part in small), None)
    if tail_weight := sizes[tail] @ flows[tail]:
        sizes[tail] *= np.clip(1 + (weight - sizes @ flows) / tail_weight, 0.5, 1)
    return sizes * (weight / (sizes @ flows)), flows


def _small_limit(layout: int) -> int:
    return min(int(FULL[layout % CONSERVATIVE, 0]), _UNMIXED_SIZES)


def _small_flows(light: Light, layout: int) -> Flows:
    """The flows below `_small_limit` in the lines with one layout, from the sums in their first rows."""
    limit, lines = _small_limit(layout), np.count_nonzero(light.layouts == layout)
    # Lines that no longer keep sums are like those that do.
    sample = layout % CONSERVATIVE if np.any(light.layouts == layout % CONSERVATIVE) else layout
    counters = _row(light, sample, 0)
    rates = _unmix(np.bincount(np.minimum(counters, limit).astype(np.intp), minlength=limit + 1))
    flows = rates[1:limit] * COUNTERS[layout % CONSERVATIVE, 0] * lines
    if layout < FIRST_FLAT and rates.sum() < _SELDOM_RAISED:
        sizes, seen = _largest_flows(_row(light, layout, 1), 1)
        flows = (flows + np.bincount(sizes.clip(max=limit).astype(np.intp), seen, limit + 1)[1:limit]) / 2
    return np.arange(1, limit), flows


def _large_flows(light: Light, layout: int) -> Flows:
    """The other flows of those lines, from their widest rows."""
    guard, bits = GUARD[layout % CONSERVATIVE], BITS[layout % CONSERVATIVE]
    rows = [row for row in range(max(0, guard - 1), guard + 1) if bits[row] == bits[guard]]
    sizes, flows = _largest_flows(np.concatenate([_row(light, layout, row) for row in rows]), _small_limit(layout))
    return sizes, flows / len(rows)


def _largest_flows(counters: NDArray[np.unsignedinteger], least: int) -> Flows:
    """A conservative counter shows its largest flow. So the share of counters up to each value counts the flows above
    that value, just as the share of zeros counts all flows."""
    values, repeats = np.unique(counters[counters >= least], return_counts=True)
    up_to = np.cumsum([counters.size - repeats.sum(), *repeats])
    return values, np.diff(np.log(np.maximum(up_to, 0.5))) * counters.size


def _unmix(histogram: Counts) -> Floats:
    """Flows of each size to a counter, by expectation maximisation (MRAC, Kumar et al. 2004).

    A counter is the sum of a Poisson number of flows of each size. The last entry stands for that value or more.
    """
    seen, limit = histogram / histogram.sum(), len(histogram) - 1
    # Start from sizes that fall off geometrically, with as many flows as the empty counters suggest.
    values, load = np.arange(limit + 1), -math.log(max(seen[0], 0.5 / histogram.sum()))
    ending = min(1, load / max(seen @ values, 1e-12))
    rates = (load * ending * (1 - ending) ** (values - 1).clip(0) + seen / 10) * (values > 0)
    for _ in range(_ROUNDS):
        chances = np.fft.irfft(np.exp(np.fft.rfft(rates, 16 * (limit + 1)) - rates.sum()))[:limit].clip(1e-15)
        at_least = (1 - np.concatenate([[0], np.cumsum(chances)])).clip(1e-15)
        # How much likelier each observed value is, given that one flow of each size is known to be in the counter.
        gain = np.append(np.correlate(seen[:limit] / chances, chances, "full")[limit - 1 :], 0)
        gain += seen[limit] * at_least[::-1] / at_least[limit]
        rates, before = rates * gain, rates
        if np.abs(rates - before).sum() <= 1e-5 * rates.sum():
            break
    return np.asarray(rates, np.float64)


def _layouts(light: Light) -> list[int]:
    return [int(layout) for layout in np.flatnonzero(np.bincount(light.layouts))]


def _row(light: Light, layout: int, row: int) -> NDArray[np.unsignedinteger]:
    """One row's counters, from all lines with a layout."""
    first, count, bits = (table[layout % CONSERVATIVE, row] for table in (FIRST_WORD, ROW_WORDS, BITS))
    words = light.words[light.layouts == layout, first : first + count].ravel()
    counters = words.view(f"u{max(1, bits // 8)}")
    return np.concatenate([counters & 15, counters >> 4]) if bits == 4 else counters
