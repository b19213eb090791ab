"""The light part of an Elastic Sketch: counters without keys, all of a key's in one cache line.

Every counter that is not full is at least the weight of each key that maps to it. `light_layouts` describes a line.
"""

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches import light_layouts as layouts
from flowcube_sketches.arrays import MAX_TOTAL, Counts
from flowcube_sketches.hashing import Hashes, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.light_layouts import WORDS
from flowcube_sketches.light_lines import Light, widen
from flowcube_sketches.vectors import (
    Vector,
    bits,
    least,
    least_everywhere,
    load,
    maximum,
    minimum,
    reinterpret,
    scratch,
    store,
    where,
)

_ALL_BITS = np.uint64(2**64 - 1)
_RUN = 512
_LANES_SIZE = layouts.LANES.shape[1]


@kernel
def add(light: Light, hashes: Hashes, weights: Counts, count: int) -> None:
    """Add the first `count` weights, each under its hash."""
    lines = scratch(np.uint32, _RUN)
    for start in range(0, count, _RUN):
        run, done = hashes[start : min(start + _RUN, count)], 0
        for item in range(len(run)):
            lines[item] = spread(run[item], len(light.layouts))
        while True:
            done = _add_while_room(light, lines, run, weights[start:], done)
            if done == len(run):
                break
            weight = np.uint64(weights[start + done])
            widen(light, int(np.int64(lines[done])), estimate(light, run[done]) + weight, weight)


@inline
def _add_while_room(light: Light, lines: NDArray[np.uint32], hashes: Hashes, weights: Counts, start: int) -> int:
    """Stop at the first item that would fill a guard. The loop calls nothing, so its values stay in registers."""
    for item in range(np.uint64(start), np.uint64(len(hashes))):
        line, weight = np.uint64(lines[item]), weights[item]
        layout, offset = light.layouts[line], line * np.uint64(WORDS)
        shift, room, values = _counters(light, line, hashes[item])
        target = least_everywhere(values) + weight
        if bits(target >= _lanes(light, layout, layouts.LIMIT)):
            return int(np.int64(item))
        summed = _lanes(light, layout, layouts.ADDS) & weight
        rise = maximum(reinterpret(target - values, np.int64), reinterpret(summed, np.int64))
        rise = minimum(reinterpret(rise, np.uint64), room)
        store(light.words, offset, load(light.words, offset, WORDS) + (rise << shift))
    return len(hashes)


@inline
def estimate(light: Light, hashed: np.uint64) -> np.uint64:
    """At least the weight that was added under this hash."""
    return np.uint64(least(_counters(light, spread(hashed, len(light.layouts)), hashed)[2]))


@kernel
def estimate_all(light: Light, hashes: Hashes, estimates: NDArray[np.uint64]) -> None:
    for item in range(len(hashes)):
        estimates[item] = estimate(light, hashes[item])


@inline
def _counters(light: Light, line: np.uint64, hashed: np.uint64) -> tuple[Vector, Vector, Vector]:
    """For each word of a line: where a key's counter starts, how much it can still take, and its value.

    A full counter's value is the highest possible. Where the key has none, it starts past the end and reads as full.
    """
    layout = light.layouts[line]
    place = (hashed >> _lanes(light, layout, layouts.HASH_SHIFT)) & _lanes(light, layout, layouts.PLACE_MASK)
    shift, full = place ^ _lanes(light, layout, layouts.WORD_START), _lanes(light, layout, layouts.COUNTER_MASK)
    room = ((load(light.words, line * np.uint64(WORDS), WORDS) ^ _ALL_BITS) >> shift) & full
    return shift, room, where(room != 0, full ^ room, MAX_TOTAL)


@inline
def _lanes(light: Light, layout: int, which: int) -> Vector:
    return load(light.lanes, layout * _LANES_SIZE + which, WORDS)
