"""The Cold Filter's two layers.

Each is filled by a pass over a batch that appends what it lets through, without a branch, to the input of the next.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import Counts
from flowcube_sketches.bursts import BATCH, Rows
from flowcube_sketches.count_min import Counters, lowest, raise_to
from flowcube_sketches.hashing import Hashes, hash_rows, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.key_rows import copy_key
from flowcube_sketches.nibbles import changed, shifts_of
from flowcube_sketches.vectors import least, maximum

FIRST_LAYER_MOST = 15


class Layers(NamedTuple):
    first: NDArray[np.int64]
    """Words of sixteen 4-bit counters."""
    second: Counters
    second_most: int
    secret: Hashes


@inline
def _fill_first(first: NDArray[np.int64], hashed: np.uint64, weight: int) -> int:
    """Returns the weight that did not fit."""
    place, shifts = spread(hashed, len(first)), shifts_of(hashed)
    counters = first[place] >> shifts & 15
    count = least(counters) + weight
    kept = min(count, FIRST_LAYER_MOST)
    first[place] = changed(first[place], shifts, maximum(kept - counters, 0))
    return int(count - kept)


@inline
def _second_hash(hashed: np.uint64) -> np.uint64:
    """Keys that share a word must not be neighbours in the second layer too."""
    return hashed * np.uint64(0xD6E8FEB86659FD93)


@inline
def _fill_second(layers: Layers, hashed: np.uint64, weight: int) -> int:
    count = lowest(layers.second, _second_hash(hashed)) + weight
    kept = min(count, layers.second_most)
    raise_to(layers.second, _second_hash(hashed), kept)
    return count - kept


@kernel
def sift(layers: Layers, rows: Rows, hashes: Hashes, warm: Hashes) -> int:
    """Fill both layers from `rows`, and move what passes to their start. Returns how many did."""
    passed = np.uint64(0)
    for start in range(0, len(rows.keys), BATCH):
        size, warmed = min(BATCH, len(rows.keys) - start), np.uint64(0)
        hash_rows(rows.keys, start, size, layers.secret, hashes)
        for offset in range(np.uint64(size)):
            row = np.uint64(start) + offset
            rows.weights[row] = rest = _fill_first(layers.first, hashes[offset], rows.weights[row])
            warm[warmed] = offset
            warmed += np.uint64(rest > 0)
        for candidate in range(warmed):
            row = np.uint64(start) + warm[candidate]
            rows.weights[passed] = rest = _fill_second(layers, hashes[warm[candidate]], rows.weights[row])
            if rows.keys.shape[1] == 1:
                rows.keys.flat[passed] = rows.keys.flat[row]
            elif rest:
                copy_key(rows.keys, int(np.int64(passed)), rows.keys, int(np.int64(row)))
            passed += np.uint64(rest > 0)
    return int(np.int64(passed))


@kernel
def read(layers: Layers, hashes: Hashes, first: Counts, second: Counts) -> None:
    """Each key's lowest counter in either layer."""
    for row in range(len(hashes)):
        first[row] = least(layers.first[spread(hashes[row], len(layers.first))] >> shifts_of(hashes[row]) & 15)
        second[row] = lowest(layers.second, _second_hash(hashes[row]))
