"""The Cold Filter's two layers.

Each is filled by a pass over a batch that appends what it lets through, without a branch, to the input of the next.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import Counts
from flowcube_sketches.bursts import BATCH, Rows, pass_on
from flowcube_sketches.count_min import Counters, lowest, raise_to
from flowcube_sketches.hashing import Hashes, Secret, hash_rows, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.vectors import Vector, convert, lane_sum, least, load, maximum, scratch

FIRST_LAYER_MOST = 15

# A key's three counters in the first layer are one vector. Its fourth lane repeats the third, and is never written.
_SHIFTS = np.array([(a, b, c, c) for a, b, c in itertools.combinations(range(0, 64, 4), 3)], np.uint8)
_WRITTEN = np.array([-1, -1, -1, 0], np.int64)


class Layers(NamedTuple):
    first: NDArray[np.int64]
    """Words of sixteen 4-bit counters."""
    second: Counters
    second_most: int


@inline
def _shifts(hashed: np.uint64) -> Vector:
    """Where a key's counters are in its word."""
    return convert(load(_SHIFTS, ((np.int64(hashed) & 0xFFFF) * len(_SHIFTS) >> 16) * 4, 4), np.int64)


@inline
def _fill_first(first: NDArray[np.int64], hashed: np.uint64, weight: int) -> int:
    """Returns the weight that did not fit."""
    word, shifts = spread(hashed, len(first)), _shifts(hashed)
    counters = first[word] >> shifts & 15
    kept = min(weight, FIRST_LAYER_MOST - least(counters))
    first[word] += lane_sum((maximum(least(counters) + kept - counters, 0) & load(_WRITTEN, 0, 4)) << shifts)
    return int(weight - kept)


@inline
def _second_hash(hashed: np.uint64) -> np.uint64:
    """Keys that share a word must not be neighbours in the second layer too."""
    return hashed * np.uint64(0xD6E8FEB86659FD93)


@inline
def _fill_second(layers: Layers, hashed: np.uint64, weight: int) -> int:
    count = lowest(layers.second, _second_hash(hashed))
    kept = min(weight, layers.second_most - count)
    raise_to(layers.second, _second_hash(hashed), count + kept)
    return weight - kept


@kernel
def sift(layers: Layers, secret: Secret, rows: Rows) -> int:
    """Fill both layers from `rows`, and move what passes to their start. Returns how many did."""
    hashes, warm, passed = scratch(np.uint64, BATCH), scratch(np.uint64, BATCH), np.uint64(0)
    for start in range(0, len(rows.keys), BATCH):
        size, warmed = min(BATCH, len(rows.keys) - start), np.uint64(0)
        hash_rows(rows.keys, start, size, secret, hashes)
        for offset in range(np.uint64(size)):
            row = np.uint64(start) + offset
            rows.weights[row] = rest = _fill_first(layers.first, hashes[offset], rows.weights[row])
            warm[warmed] = offset
            warmed += np.uint64(rest > 0)
        for candidate in range(warmed):
            row = np.uint64(start) + warm[candidate]
            passed = pass_on(rows, row, _fill_second(layers, hashes[warm[candidate]], rows.weights[row]), passed)
    return int(np.int64(passed))


@kernel
def read(layers: Layers, hashes: Hashes, counts: Counts) -> None:
    """Each key's count in the first layer, and in the second too if the first is full."""
    for row in range(len(hashes)):
        hashed = hashes[row]
        first = least(layers.first[spread(hashed, len(layers.first))] >> _shifts(hashed) & 15)
        counts[row] = first + lowest(layers.second, _second_hash(hashed)) * (first == FIRST_LAYER_MOST)
