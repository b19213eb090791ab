"""The lines of a light part as wholes: widening their counters, joining them, and finding the highest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import MAX_TOTAL, aligned_zeros
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.light_layouts import (
    BITS,
    CONSERVATIVE,
    COUNTERS,
    FIRST_WORD,
    FULL,
    GUARD,
    GUARD_LIMIT,
    LANES,
    PLACES,
    ROW_WORDS,
    ROWS,
    WORDS,
)
from flowcube_sketches.vectors import bits, count_ones, load, scratch, trailing_zeros

Values = NDArray[np.uint64]
"""A line's counters, unpacked: `PLACES` for each row."""

_LINE_VALUES = ROWS * PLACES
_LARGE_WEIGHT = np.maximum(FULL[:, 0] // 8, 15)


class Light(NamedTuple):
    words: NDArray[np.uint64]
    layouts: NDArray[np.uint8]
    lanes: NDArray[np.uint64] = LANES
    """A constant. Compiled in, it would not start at a cache line."""


def empty_light(lines: int) -> Light:
    return Light(aligned_zeros((lines, WORDS), np.uint64), np.zeros(lines, np.uint8))


@kernel
def peak(light: Light) -> np.uint64:
    """No key has more than this."""
    highest = np.uint64(0)
    for line in range(len(light.layouts)):
        highest = max(highest, _line_peak(light, line))
    return highest


@kernel
def widen(light: Light, line: int, target: np.uint64, weight: np.uint64) -> None:
    """Move a line to a layout whose guard can hold `target`."""
    layout = _layout(light, line) + 1
    # Weights such as byte counts would soon fill the narrow rows, so layouts with such rows are passed over.
    while BITS[layout, 0] < 64 and (target >= GUARD_LIMIT[layout] or weight >= _LARGE_WEIGHT[layout]):
        layout += 1
    values = scratch(np.uint64, _LINE_VALUES)
    values[:] = 0
    _take(values, light, line, layout, False)
    _pack(light, line, layout, values)


@kernel
def widen_spent_lines(light: Light) -> None:
    """Give wider counters to the towers whose first two rows are nearly all full."""
    for line in range(len(light.layouts)):
        ones = 0
        for word in range(FIRST_WORD[0, 2]):
            ones += int(np.int64(count_ones(light.words[line, word])))
        if ones > 0.95 * 64 * FIRST_WORD[0, 2] and BITS[_layout(light, line), 0] < 64:
            widen(light, line, np.uint64(0), FULL[_layout(light, line), 0])


@kernel
def pour(target: Light, source: Light, sum_lines: bool, sum_parts: bool) -> None:
    """Take a light part of any size into `target`.

    Lines divide the hashes in order, so each target line stands for a run of source lines. Those are summed if
    `sum_lines`, and their result is added to the target's own if `sum_parts`. Otherwise the maximum counts.
    """
    values = scratch(np.uint64, _LINE_VALUES)
    lines, source_lines = len(target.layouts), len(source.layouts)
    for line in range(lines):
        run = range(line * source_lines // lines, ((line + 1) * source_lines - 1) // lines + 1)
        layout = _layout(target, line)
        for other in run:
            layout = max(layout, _layout(source, other))
            target.layouts[line] |= source.layouts[other] & CONSERVATIVE
        while True:
            values[:] = 0
            for other in run:
                _take(values, source, other, layout, sum_lines)
            _take(values, target, line, layout, sum_parts)
            if _fits(values, layout):
                break
            layout += 1
        _pack(target, line, layout, values)


@inline
def is_empty(light: Light, line: int) -> bool:
    return bool(bits(load(light.words, line * WORDS, WORDS) != 0) == 0)


@inline
def _fits(values: Values, layout: int) -> bool:
    guard, highest = GUARD[layout], np.uint64(0)
    for place in range(COUNTERS[layout, guard]):
        highest = max(highest, values[guard * PLACES + place])
    return bool(highest < GUARD_LIMIT[layout])


@kernel
def _take(values: Values, light: Light, line: int, layout: int, by_sum: bool) -> None:
    """Add to `values`, or raise them to, a line's counters as the same or a later layout would hold them.

    Counters that join give their maximum. No key has more than `MAX_TOTAL`, so sums stop there.
    """
    if is_empty(light, line):
        return
    own, unknown = _layout(light, line), _line_peak(light, line)
    for row in range(GUARD[layout] + 1):
        finest = max(COUNTERS[own, row], COUNTERS[layout, row])
        spans = trailing_zeros(finest) - trailing_zeros(COUNTERS[own, row])
        joins = trailing_zeros(finest) - trailing_zeros(COUNTERS[layout, row])
        for place in range(COUNTERS[layout, row]):
            highest, at = np.uint64(0), np.uint64(row * PLACES + place)
            for part in range(place << joins, place + 1 << joins):
                value = _counter(light, line, own, row, part >> spans)
                highest = max(highest, max(value, unknown) if value == FULL[own, row] else value)
            values[at] = min(values[at] + highest, np.uint64(MAX_TOTAL)) if by_sum else max(values[at], highest)


@kernel
def _pack(light: Light, line: int, layout: int, values: Values) -> None:
    """Write a line anew."""
    light.layouts[line] = light.layouts[line] & CONSERVATIVE | layout
    for row in range(GUARD[layout] + 1):
        width, place = BITS[layout, row], row * PLACES
        for word in range(ROW_WORDS[layout, row]):
            packed = np.uint64(0)
            for bit in range(0, 64, width):
                packed |= min(values[place], FULL[layout, row]) << np.uint64(bit)
                place += 1
            light.words[line, FIRST_WORD[layout, row] + word] = packed


@inline
def _layout(light: Light, line: int) -> int:
    return int(light.layouts[line] % CONSERVATIVE)


@inline
def _counter(light: Light, line: int, layout: int, row: int, place: int) -> np.uint64:
    bit = np.uint64(FIRST_WORD[layout, row] * 64 + place * BITS[layout, row])
    return np.uint64((light.words[line, bit >> np.uint64(6)] >> (bit & np.uint64(63))) & FULL[layout, row])


@inline
def _line_peak(light: Light, line: int) -> np.uint64:
    """No key of the line has more than this."""
    layout, peak = _layout(light, line), np.uint64(0)
    for place in range(COUNTERS[layout, GUARD[layout]]):
        peak = max(peak, _counter(light, line, layout, GUARD[layout], place))
    return peak
