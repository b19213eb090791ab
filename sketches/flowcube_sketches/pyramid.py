"""Pyramid Sketch (Yang et al., 2017), with a conservative update that never under-counts.

A word of the first layer has sixteen 4-bit counters, and all of a key's counters are in one such word. Two words
share a parent word, two of those a grandparent, and so on. In a parent, each 4 bits hold two more digits of the
counters below, and a flag for each child that has carried into them.

Where both children have carried, the parent holds the larger of their high digits, not the sum: either is an upper
bound, and this one is tighter. The tree is laid out in order, which puts the three lowest layers in one cache line.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flowcube_sketches.arrays import Counts, Words, aligned_zeros, read_only
from flowcube_sketches.bursts import GatheringSketch, Rows
from flowcube_sketches.hashing import Hashes, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.nibbles import changed, shifts_of
from flowcube_sketches.vectors import Vector, bits, greatest, least, maximum, minimum, where

Tree = NDArray[np.int64]

_LAYERS = 32
"""Enough for 64-bit counts. The tree ends with a spare word for each layer, for an ancestor past its end."""
_FRONT_SHARE = 0.005
_SMALL = 256
"""What the three lowest layers can hold."""


@inline
def _leaf(tree: Tree, hashed: np.uint64) -> int:
    return int(np.int64(spread(hashed, (len(tree) - _LAYERS) // 2)))


@inline
def _place(tree: Tree, leaf: int, layer: int) -> np.uint64:
    """The word of a leaf's ancestor."""
    place, end = ((leaf >> layer) * 2 + 1 << layer) - 1, len(tree) - _LAYERS
    return np.uint64(place if place < end else end + layer)


@inline
def _flag(leaf: int, layer: int) -> int:
    """The bit by which an ancestor knows the child on the way to `leaf`."""
    return 4 << (leaf >> layer - 1 & 1)


@inline
def _above(tree: Tree, leaf: int, shift: int, layer: int) -> int:
    """The number that the ancestors above `layer` hold for it."""
    number = 0
    for higher in range(layer + 1, _LAYERS - 1):
        cell = tree[_place(tree, leaf, higher)] >> shift
        if not cell & _flag(leaf, higher):
            break
        number |= (cell & 3) << 2 * (higher - layer - 1)
    return number


@inline
def _value(tree: Tree, leaf: int, shift: int, most: int) -> int:
    high = _above(tree, leaf, shift, 0)
    return most if high > most >> 4 else min(high << 4 | tree[2 * leaf] >> shift & 15, most)


@kernel
def _carry(tree: Tree, leaf: int, shift: int, carry: int) -> None:
    """Add what overflowed from a first-layer counter to its ancestors."""
    for layer in range(1, _LAYERS - 1):
        place, flag = _place(tree, leaf, layer), _flag(leaf, layer)
        cell = tree[place] >> shift & 15
        if cell & 12 & ~flag:
            if not cell & flag:
                carry = max(0, carry - (_above(tree, leaf, shift, layer) << 2 | cell & 3))
            if carry:  # The sibling's high digits rise too, so it is still an upper bound without its low ones.
                tree[_place(tree, leaf ^ 1 << layer - 1, layer - 1)] &= ~((15 if layer == 1 else 3) << shift)
        digits = (cell & 3) + carry
        tree[place] ^= (cell ^ (cell & 12 | flag | digits & 3)) << shift
        carry = digits >> 2
        if not carry:
            break


@inline
def _small_values(tree: Tree, leaf: int, shifts: Vector) -> Vector:
    """The values of counters, up to `_SMALL`, without a branch."""
    second = tree[np.uint64(leaf >> 1 << 2 | 1)] >> shifts
    third = tree[np.uint64(leaf >> 2 << 3 | 3)] >> shifts
    fourth = tree[np.uint64(leaf >> 3 << 4 | 7)] >> shifts
    high = where((third & _flag(leaf, 2)) != 0, (fourth & _flag(leaf, 3)) << 2 | third & 3, 0)
    high = where((second & _flag(leaf, 1)) != 0, high << 2 | second & 3, 0)
    return minimum(high << 4 | tree[np.uint64(2 * leaf)] >> shifts & 15, _SMALL)


@kernel
def _add(tree: Tree, hashes: Hashes, weights: Counts) -> None:
    """Raise a key's counters to its lowest plus the weight. Large ones count as equal, which only adds more."""
    for row in range(len(hashes)):
        leaf, shifts = _leaf(tree, hashes[row]), shifts_of(hashes[row])
        word, values = tree[np.uint64(2 * leaf)], _small_values(tree, leaf, shifts)
        before = word >> shifts & 15
        after = before + maximum(weights[row] - (values - least(values)), 0)
        tree[np.uint64(2 * leaf)] = changed(word, shifts, (after & 15) - before)
        carries = after >> 4
        while bits(carries != 0):
            shift = greatest(where(carries != 0, shifts, 0))
            _carry(tree, leaf, shift, greatest(where(shifts == shift, carries, 0)))
            carries = where(shifts == shift, 0, carries)


@kernel
def _read(tree: Tree, total: int, hashes: Hashes, counts: Counts) -> None:
    for row in range(len(hashes)):
        leaf, shifts = _leaf(tree, hashes[row]), shifts_of(hashes[row])
        count = least(_small_values(tree, leaf, shifts))
        if count == _SMALL:
            count = total
            for shift in range(0, 64, 4):
                if bits(shifts == shift):
                    count = _value(tree, leaf, shift, count)
        counts[row] = count


@kernel
def _sum(tree: Tree, ours: Tree, our_total: int, theirs: Tree, their_total: int) -> None:
    for leaf in range((len(tree) - _LAYERS) // 2):
        for shift in range(0, 64, 4):
            value = _value(ours, leaf, shift, our_total) + _value(theirs, leaf, shift, their_total)
            tree[2 * leaf] |= (value & 15) << shift
            if value > 15:
                _carry(tree, leaf, shift, value >> 4)


class PyramidSketch(GatheringSketch):
    """Upper bounds on the count of any key, in about a byte a counter. It stores no keys, so lower bounds are 0.

    It suits small counts, such as packets. With byte weights every counter carries, and Count-Min does better.
    """

    _KIND = "pyramid"
    _CHUNK = 16384

    def __init__(self, memory: int, key_dtype: DTypeLike = np.uint32, seed: int | None = None) -> None:
        super().__init__(memory, key_dtype, seed, _FRONT_SHARE)
        self._tree = aligned_zeros((self.memory - self._front_bytes) // 128 * 16, np.int64)

    def _add_gathered(self, rows: Rows) -> None:
        _add(self._tree, self._hashes(read_only(rows.keys)), rows.weights)

    def _bounds(self, words: Words) -> tuple[Counts, Counts]:
        lower, upper = np.zeros((2, len(words)), np.int64)
        _read(self._tree, self.total, self._hashes(words), upper)
        return lower, upper

    def _tables(self) -> tuple[NDArray[Any], ...]:
        return (self._tree,)

    def _merged(self, other: Self) -> Self:
        merged = self._empty()
        _sum(merged._tree, self._tree, self.total, other._tree, other.total)
        return merged
