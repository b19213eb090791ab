"""Pyramid Sketch (Yang et al., 2017), with a conservative update that never under-counts.

A *leaf* is a word of sixteen 4-bit counters, and both of a key's counters are in one leaf. Two leaves share a parent
word, and two parents a grandparent. There, each 4 bits hold two higher digits of the counters below, and a flag for
each child that has carried into them.

It differs from the paper in two ways. Where both children have carried, the parent holds the larger of their high
digits and not the sum: either is an upper bound, and this one is tighter. And the third layer is the last, with a
small Count-Min for counts beyond it: higher layers would be nearly empty, yet let large flows spill onto one another.
"""

import itertools
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flowcube_sketches.arrays import Counts, Words
from flowcube_sketches.bursts import BATCH, Rows, pass_on
from flowcube_sketches.count_min import CountMinSketch
from flowcube_sketches.counting_sizing import LEAST_MEMORY, PYRAMID_APEX_SHARE, stage_bytes
from flowcube_sketches.hashing import Hashes, Secret, hash_rows, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.staged import StagedSketch
from flowcube_sketches.vectors import Vector, bits, greatest, lane_sum, least, load, maximum, minimum, scratch, where

Trees = NDArray[np.int64]
"""Groups of seven words: four leaves and their ancestors, each parent between its children."""

_FULL = 255
_FRONT_SHARE = 0.004
_PAIRS = np.array(list(itertools.combinations(range(0, 64, 4), 2)), np.int64)


@inline
def _counters(trees: Trees, hashed: np.uint64) -> tuple[int, Vector]:
    """A key's leaf, and the shifts of two different counters in it."""
    pair = (np.int64(hashed) & 0xFFFF) * len(_PAIRS) >> 16
    return int(np.int64(spread(hashed, len(trees) // 7 * 4))), load(_PAIRS, 2 * pair, 2)


@inline
def _word(leaf: int, layer: int) -> np.uint64:
    """Where a leaf (layer 0) or its ancestor is."""
    return np.uint64((leaf >> 2) * 7 + (((leaf & 3) >> layer) * 2 + 1 << layer) - 1)


@inline
def _flag(leaf: int, layer: int) -> int:
    """The bit by which an ancestor knows the child on the way to `leaf`."""
    return 4 << (leaf >> layer - 1 & 1)


@inline
def _values(trees: Trees, leaf: int, shifts: Vector) -> Vector:
    """What some of a leaf's counters stand for, with the digits that their ancestors hold for them."""
    parent, grandparent = trees[_word(leaf, 1)] >> shifts, trees[_word(leaf, 2)] >> shifts
    high = where((grandparent & _flag(leaf, 2)) != 0, grandparent & 3, 0)
    high = where((parent & _flag(leaf, 1)) != 0, high << 2 | parent & 3, 0)
    return high << 4 | trees[_word(leaf, 0)] >> shifts & 15


@inline
def _carry(trees: Trees, leaf: int, shift: int, carry: int) -> None:
    """Add what overflowed from a leaf's counter to its ancestors."""
    for layer in range(1, 3):
        word, flag = _word(leaf, layer), _flag(leaf, layer)
        cell = trees[word] >> shift & 15
        if cell & 12 & ~flag:
            if not cell & flag:  # What the sibling has put there now counts for this child too.
                above = trees[_word(leaf, 2)] >> shift
                higher = above & 3 if layer == 1 and above & _flag(leaf, 2) else 0
                carry = max(0, carry - (higher << 2 | cell & 3))
            if carry:  # The sibling's high digits rise too, so it is still an upper bound without its low ones.
                trees[_word(leaf ^ 1 << layer - 1, layer - 1)] &= ~((15 if layer == 1 else 3) << shift)
        digits = (cell & 3) + carry
        trees[word] ^= (cell ^ (cell & 12 | flag | digits & 3)) << shift
        carry = digits >> 2
        if not carry:
            break


@inline
def _increase(trees: Trees, leaf: int, shifts: Vector, amounts: Vector) -> None:
    """Add to two counters of a leaf, neither of which may pass `_FULL`."""
    before = trees[_word(leaf, 0)] >> shifts & 15
    trees[_word(leaf, 0)] ^= lane_sum((before ^ before + amounts & 15) << shifts)
    carries = before + amounts >> 4
    if bits(carries != 0):
        for shift in least(shifts), greatest(shifts):
            carry = lane_sum(where(shifts == shift, carries, 0))
            if carry:
                _carry(trees, leaf, shift, carry)


@kernel
def _sift(trees: Trees, secret: Secret, rows: Rows) -> int:
    hashes, passed = scratch(np.uint64, BATCH), np.uint64(0)
    for start in range(0, len(rows.keys), BATCH):
        size = min(BATCH, len(rows.keys) - start)
        hash_rows(rows.keys, start, size, secret, hashes)
        for offset in range(np.uint64(size)):
            row = np.uint64(start) + offset
            leaf, shifts = _counters(trees, hashes[offset])
            values = _values(trees, leaf, shifts)
            kept = min(rows.weights[row], _FULL - least(values))
            _increase(trees, leaf, shifts, maximum(least(values) + kept - values, 0))
            rows.weights[row] -= kept
        for offset in range(np.uint64(size)):
            row = np.uint64(start) + offset
            passed = pass_on(rows, row, rows.weights[row], passed)
    return int(np.int64(passed))


@kernel
def _read(trees: Trees, hashes: Hashes, counts: Counts) -> None:
    for row in range(len(hashes)):
        leaf, shifts = _counters(trees, hashes[row])
        counts[row] = least(_values(trees, leaf, shifts))


@kernel
def _sum(trees: Trees, one: Trees, other: Trees) -> None:
    for leaf in range(len(trees) // 7 * 4):
        for shift in range(0, 64, 8):
            shifts = load(_PAIRS, 0, 2) + shift  # The first pair is a word's two lowest counters.
            _increase(trees, leaf, shifts, minimum(_values(one, leaf, shifts) + _values(other, leaf, shifts), _FULL))


class PyramidSketch(StagedSketch):
    """Upper bounds on the count of any key, at seven bits a counter. It stores no keys, so lower bounds are 0.

    It suits small counts, such as packets. With byte weights every counter is soon full, and Count-Min does better.
    """

    _KIND = "pyramid"
    _LEAST_MEMORY = 2 * LEAST_MEMORY
    _CHUNK = 32768
    threshold = _FULL

    def __init__(self, memory: int = 2**20, key_dtype: DTypeLike = np.uint32, seed: int | None = None) -> None:
        super().__init__(memory, key_dtype, seed)
        apex = CountMinSketch(stage_bytes(self.memory, PYRAMID_APEX_SHARE), self.key_dtype, self.seed)
        self._trees = np.zeros(self._set_stage(apex, _FRONT_SHARE) // (7 * 8) * 7, np.int64)

    def _layers(self) -> tuple[NDArray[Any], ...]:
        return (self._trees,)

    def _sift(self, rows: Rows) -> int:
        return _sift(self._trees, self._secret, rows)

    def _held(self, words: Words) -> Counts:
        held = np.empty(len(words), np.int64)
        _read(self._trees, self._hashes(words), held)
        return held

    def _sum_layers(self, one: Self, other: Self) -> None:
        _sum(self._trees, one._trees, other._trees)
