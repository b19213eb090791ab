"""Cardinality, flow-size distribution and entropy, from the tables of an Elastic Sketch.

Residents are known one by one. The other flows show only in how often each value occurs among the light counters.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches import registers
from flowcube_sketches.arrays import MAX_TOTAL, Counts, read_only
from flowcube_sketches.elastic_tables import Residents, Tables
from flowcube_sketches.hashing import hash_keys
from flowcube_sketches.light import Light, add
from flowcube_sketches.light_layouts import BITS, FIRST_WORD, FULL, GUARD, ROW_WORDS

Floats = NDArray[np.float64]

_UNMIXED_SIZES = 255
"""Sums of flows are taken apart up to this size. Larger flows seldom share a counter with one another."""
_ROUNDS = 300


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
    largest = max(tables.unseated_floor(residents), int((residents.upper - residents.lower).max(initial=1)))
    joined = _logs(residents.upper) - _logs(residents.upper - residents.lower)
    most_skewed = joined.sum() + unseated * math.log2(largest)
    least_skewed = _logs(residents.lower).sum() + unseated * math.log2(max(1, unseated / max(1, count.upper)))
    estimate = min(max(flows @ _logs(sizes), least_skewed), most_skewed)
    logs = most_skewed, estimate, least_skewed
    return Estimate(*(max(0.0, math.log2(tables.total) - float(log) / tables.total) for log in logs))


def _logs(sizes: Counts | Floats) -> Floats:
    return np.asarray(sizes * np.log2(np.maximum(sizes, 1)), np.float64)


def _cardinality(tables: Tables, residents: Residents) -> Estimate:
    """Linear counting on the light part while that is the more precise, and HyperLogLog from there on."""
    seated = np.count_nonzero(residents.lower)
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
            load = math.log(counters.size / max(counters.size - np.count_nonzero(counters), 0.5))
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
    sizes, flows = [upper[upper > 0], priors], [np.ones(np.count_nonzero(upper)), -np.ones(len(priors))]
    if unseated := tables.total - int(lower.sum()):
        exact = len(lower) - len(priors)
        light = _light_flows(tables.light, unseated, max(1, count.lower - exact), max(1, count.upper - exact))
        sizes, flows = [*sizes, light[0]], [*flows, light[1]]
    return np.concatenate(sizes, dtype=np.float64), np.concatenate(flows)


def _light_flows(light: Light, weight: int, fewest: float, most: float) -> tuple[Floats, Floats]:
    """The light part's flows, stretched to agree with their known weight and number."""
    parts = [part for layout in _layouts(light) for part in _layout_flows(light, layout)]
    sizes, flows = (np.concatenate([part[column] for part in parts], dtype=np.float64) for column in (0, 1))
    if flows.sum() < 0.5:  # All was skipped.
        return np.array([weight / most]), np.array([most])
    flows *= np.clip(flows.sum(), fewest, most) / flows.sum()
    # Collisions make the large flows look larger, and leave the small ones right. So the large ones give way first.
    large = np.concatenate([np.full(len(part[0]), index % 2 == 1) for index, part in enumerate(parts)])
    large_weight = sizes[large] @ flows[large]
    if large_weight:
        sizes[large] *= np.clip(1 + (weight - sizes @ flows) / large_weight, 0.5, 1)
    return sizes * (weight / (sizes @ flows)), flows


def _layout_flows(light: Light, layout: int) -> Iterator[tuple[NDArray[np.integer], Floats]]:
    """The small flows of the lines with one layout, then the large ones."""
    limit = min(int(FULL[layout, 0]), _UNMIXED_SIZES)
    histogram = np.bincount(np.minimum(_row(light, layout, 0), limit).astype(np.intp), minlength=limit + 1)
    yield np.arange(1, limit), _unmix(histogram)[1:limit] * histogram.sum()

    # A conservative counter shows its largest flow. So the share of counters up to each value counts the flows above
    # that value, just as the share of zeros counts all flows.
    guard = GUARD[layout]
    rows = [row for row in range(max(0, guard - 1), guard + 1) if BITS[layout, row] == BITS[layout, guard]]
    counters = np.concatenate([_row(light, layout, row) for row in rows])
    values, repeats = np.unique(counters[counters >= limit], return_counts=True)
    up_to = np.cumsum([counters.size - repeats.sum(), *repeats])
    yield values, np.diff(np.log(np.maximum(up_to, 0.5))) * counters.size / len(rows)


def _unmix(histogram: Counts) -> Floats:
    """Flows of each size to a counter, by expectation maximisation (MRAC, Kumar et al. 2004).

    A counter is the sum of a Poisson number of flows of each size. The last entry stands for that value or more.
    """
    seen, limit = histogram / histogram.sum(), len(histogram) - 1
    rates = np.concatenate([[0], seen[1:]])
    for _ in range(_ROUNDS):
        chances = np.fft.irfft(np.exp(np.fft.rfft(rates, 16 * (limit + 1)) - rates.sum()))[:limit].clip(1e-15)
        at_least = (1 - np.concatenate([[0], np.cumsum(chances)])).clip(1e-15)
        # How much likelier each observed value is, given that one flow of each size is known to be in the counter.
        gain = np.append(np.correlate(seen[:limit] / chances, chances, "full")[limit - 1 :], 0)
        gain += seen[limit] * at_least[::-1] / at_least[limit]
        rates, before = rates * gain, rates
        if np.abs(rates - before).sum() <= 1e-5 * rates.sum():
            break
    return rates


def _layouts(light: Light) -> list[int]:
    return [int(layout) for layout in np.flatnonzero(np.bincount(light.layouts))]


def _row(light: Light, layout: int, row: int) -> NDArray[np.unsignedinteger]:
    """One row's counters, from all lines with a layout."""
    first, bits = FIRST_WORD[layout, row], BITS[layout, row]
    words = light.words[light.layouts == layout, first : first + ROW_WORDS[layout, row]].ravel()
    counters = words.view(f"u{max(1, bits // 8)}")
    return np.concatenate([counters & 15, counters >> 4]) if bits == 4 else counters
