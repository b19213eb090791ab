"""The light part of an Elastic Sketch: counters without keys, all of a key's in one cache line.

Every counter that is not full is at least the weight of each key that maps to it. `light_layouts` describes a line.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches import light_layouts as layouts
from flowcube_sketches.arrays import MAX_TOTAL, Counts, aligned_zeros
from flowcube_sketches.hashing import Hashes, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.light_layouts import BITS, COUNTERS, FIRST_WORD, FULL, GUARD, LANES, PLACES, ROWS, WORDS
from flowcube_sketches.vectors import (
    Vector,
    bits,
    least,
    load,
    maximum,
    minimum,
    scratch,
    store,
    trailing_zeros,
    where,
)

Values = NDArray[np.uint64]
"""A line's counters, unpacked: `PLACES` for each row."""

_ONES = np.uint64(2**64 - 1)
_LINE_VALUES = ROWS * PLACES
_LANES_SIZE = LANES.shape[1]
_SECOND_ROW = 0b0011_0000


class Light(NamedTuple):
    words: NDArray[np.uint64]
    layouts: NDArray[np.uint8]


def empty_light(lines: int) -> Light:
    return Light(aligned_zeros((lines, WORDS), np.uint64), np.zeros(lines, np.uint8))


@inline
def _counters(words: Vector, layout: int, hashed: np.uint64) -> tuple[Vector, Vector, np.uint64]:
    """Where a key's counter starts in each word (64 or more: it has none there), its value, and the key's estimate."""
    lanes = layout * _LANES_SIZE
    place = (hashed >> load(LANES, lanes + layouts.HASH_SHIFT, WORDS)) & load(LANES, lanes + layouts.PLACE_MASK, WORDS)
    shift = place ^ load(LANES, lanes + layouts.WORD_START, WORDS)
    full = load(LANES, lanes + layouts.COUNTER_MASK, WORDS)
    values = (words >> shift) & full
    return shift, values, least(where((shift < 64) & (values != full), values, _ONES))


@inline
def estimate(light: Light, hashed: np.uint64) -> np.uint64:
    """At least the weight that was added under this hash."""
    line = spread(hashed, len(light.layouts))
    return _counters(load(light.words, line * np.uint64(WORDS), WORDS), light.layouts[line], hashed)[2]


@kernel
def add(light: Light, hashes: Hashes, weights: Counts, count: int) -> None:
    """Add the first `count` weights, each under its hash."""
    item = np.uint64(0)
    while item < np.uint64(count):
        hashed, weight = hashes[item], np.uint64(weights[item])
        line = spread(hashed, len(light.layouts))
        layout = light.layouts[line]
        words = load(light.words, line * np.uint64(WORDS), WORDS)
        shift, values, known = _counters(words, layout, hashed)
        target = known + weight
        cramped = target >= FULL[layout, ROWS - 1] or bits(words == _ONES) & _SECOND_ROW != 0
        if cramped and _widen(light, line, target, weight):
            continue
        adds = load(LANES, layout * _LANES_SIZE + layouts.ADDS, WORDS)
        full = load(LANES, layout * _LANES_SIZE + layouts.COUNTER_MASK, WORDS)
        raised = minimum(maximum(values + (adds & weight), target), full)
        store(light.words, line * np.uint64(WORDS), words + ((raised - values) << shift))
        item += np.uint64(1)


@kernel
def _widen(light: Light, line: np.uint64, target: np.uint64, weight: np.uint64) -> bool:
    """Move a line on, since its guard cannot hold `target` or its second row is used up. False if it is the widest."""
    if BITS[light.layouts[line], 0] == 64:
        return False
    layout = light.layouts[line] + 1
    # Weights such as byte counts would fill the narrow rows at once, so layouts with such rows are passed over.
    while BITS[layout, 0] < 64 and (target >= FULL[layout, ROWS - 1] or weight >= FULL[layout, 0]):
        layout += 1
    values = scratch(np.uint64, _LINE_VALUES)
    unpack(light, np.int64(line), layout, values)
    pack(light, np.int64(line), layout, values)
    return True


@inline
def _counter(light: Light, line: int, row: int, place: int) -> np.uint64:
    layout = light.layouts[line]
    bit = np.uint64(FIRST_WORD[layout, row] * 64 + place * BITS[layout, row])
    return np.uint64((light.words[line, bit >> np.uint64(6)] >> (bit & np.uint64(63))) & FULL[layout, row])


@inline
def _line_peak(light: Light, line: int) -> np.uint64:
    """No key of the line has more than this."""
    layout, peak = light.layouts[line], np.uint64(0)
    for place in range(COUNTERS[layout, GUARD[layout]]):
        peak = max(peak, _counter(light, line, GUARD[layout], place))
    return peak


@kernel
def peak(light: Light) -> np.uint64:
    """No key has more than this."""
    highest = np.uint64(0)
    for line in range(len(light.layouts)):
        highest = max(highest, _line_peak(light, line))
    return highest


@kernel
def unpack(light: Light, line: int, layout: int, values: Values) -> None:
    """A line's counters as the same or a later layout would hold them. Counters that join give their maximum."""
    own, unknown = light.layouts[line], _line_peak(light, line)
    for row in range(GUARD[layout] + 1):
        finest = max(COUNTERS[own, row], COUNTERS[layout, row])
        spans, joins = trailing_zeros(finest // COUNTERS[own, row]), trailing_zeros(finest // COUNTERS[layout, row])
        for place in range(COUNTERS[layout, row]):
            highest = np.uint64(0)
            for part in range(place << joins, place + 1 << joins):
                value = _counter(light, line, row, part >> spans)
                highest = max(highest, max(value, unknown) if value == FULL[own, row] else value)
            values[row * PLACES + place] = highest


@kernel
def pack(light: Light, line: int, layout: int, values: Values) -> None:
    """The inverse of `unpack`."""
    light.layouts[line] = layout
    for row in range(GUARD[layout] + 1):
        width, place = BITS[layout, row], row * PLACES
        for word in range(layouts.ROW_WORDS[layout, row]):
            packed = np.uint64(0)
            for bit in range(0, 64, width):
                packed |= min(values[place], FULL[layout, row]) << np.uint64(bit)
                place += 1
            light.words[line, FIRST_WORD[layout, row] + word] = packed


@kernel
def pour(target: Light, source: Light, sum_lines: bool, sum_parts: bool) -> None:
    """Take a light part of any size into `target`.

    Lines divide the hashes in order, so each target line stands for a run of source lines. Those are summed if
    `sum_lines`, and their result is added to the target's own if `sum_parts`. Otherwise the maximum counts.
    """
    values, taken = scratch(np.uint64, _LINE_VALUES), scratch(np.uint64, _LINE_VALUES)
    lines, source_lines = len(target.layouts), len(source.layouts)
    for line in range(lines):
        run = range(line * source_lines // lines, ((line + 1) * source_lines - 1) // lines + 1)
        layout = np.int64(target.layouts[line])
        for other in run:
            layout = max(layout, source.layouts[other])
        while True:
            values[:] = 0
            for other in run:
                unpack(source, other, layout, taken)
                _combine(values, taken, sum_lines)
            unpack(target, line, layout, taken)
            _combine(values, taken, sum_parts)
            if _fits(values, layout):
                break
            layout += 1
        pack(target, line, layout, values)


@inline
def _combine(values: Values, others: Values, by_sum: bool) -> None:
    """No key has more than `MAX_TOTAL`, so that is as good a bound as any higher one."""
    most = np.uint64(MAX_TOTAL)
    for place in range(len(values)):
        other = min(others[place], most)
        values[place] = min(values[place] + other, most) if by_sum else max(values[place], other)


@inline
def _fits(values: Values, layout: int) -> bool:
    guard, highest = GUARD[layout], np.uint64(0)
    for place in range(COUNTERS[layout, guard]):
        highest = max(highest, values[guard * PLACES + place])
    return bool(highest < FULL[layout, guard])
