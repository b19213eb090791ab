"""Count-Min with conservative update: a key's three counters are raised only as far as its lowest one needs."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flowcube_sketches.arrays import Counts, Words
from flowcube_sketches.base import CountingSketch
from flowcube_sketches.hashing import Hashes, spread
from flowcube_sketches.jit import inline, kernel

Counters = NDArray[np.integer[Any]]


@inline
def _places(counters: Counters, hashed: np.uint64) -> tuple[np.uint64, np.uint64, np.uint64]:
    size = len(counters)
    second, third = hashed << np.uint64(32), hashed * np.uint64(0x9E3779B97F4A7C15)
    return spread(hashed, size), spread(second, size), spread(third, size)


@inline
def lowest(counters: Counters, hashed: np.uint64) -> int:
    """The least of a key's counters."""
    first, second, third = _places(counters, hashed)
    return int(np.int64(min(counters[first], counters[second], counters[third])))


@inline
def raise_to(counters: Counters, hashed: np.uint64, count: int) -> None:
    """Make each of a key's counters at least `count`."""
    first, second, third = _places(counters, hashed)
    before = counters[first], counters[second], counters[third]
    counters[first] = max(before[0], count)
    counters[second] = max(before[1], count)
    counters[third] = max(before[2], count)


@kernel
def _add(counters: Counters, most: int, hashes: Hashes, weights: Counts) -> int:
    """Returns how many keys were counted, which is fewer than all if the next would take a counter past `most`."""
    for row in range(len(hashes)):
        count = lowest(counters, hashes[row]) + weights[row]
        if count > most:
            return row
        raise_to(counters, hashes[row], count)
    return len(hashes)


@kernel
def _read(counters: Counters, hashes: Hashes, counts: Counts) -> None:
    for row in range(len(hashes)):
        counts[row] = lowest(counters, hashes[row])


class CountMinSketch(CountingSketch):
    """Upper bounds on the count of any key. It stores no keys, so its lower bounds are 0.

    Counters have 32 bits. Before one would overflow, each pair becomes one counter of 64 bits.
    """

    _KIND = "count-min"

    def __init__(self, memory: int = 2**20, key_dtype: DTypeLike = np.uint32, seed: int | None = None) -> None:
        super().__init__(memory, key_dtype, seed)
        self._wide = np.zeros(1, np.uint8)
        self._pairs = np.zeros((self.memory - self._wide.nbytes) // 8, np.int64)

    @property
    def _counters(self) -> Counters:
        return self._pairs if self._wide[0] else self._pairs.view(np.uint32)

    def _widened(self) -> Counts:
        """Hashes keep their order, so the keys of two neighbours are those of the one counter that replaces them."""
        widened: Counts = self._counters.reshape(len(self._pairs), -1).max(axis=1).astype(np.int64)
        return widened

    def _add(self, words: Words, weights: Counts) -> None:
        hashes = self._hashes(words)
        done = 0 if self._wide[0] else _add(self._counters, 2**32 - 1, hashes, weights)
        if done < len(hashes):
            if not self._wide[0]:
                self._pairs[:], self._wide[0] = self._widened(), 1
            _add(self._pairs, 2**63 - 1, hashes[done:], weights[done:])

    def _bounds(self, words: Words) -> tuple[Counts, Counts]:
        lower, upper = np.zeros((2, len(words)), np.int64)
        _read(self._counters, self._hashes(words), upper)
        return lower, upper

    def _tables(self) -> tuple[NDArray[Any], ...]:
        return self._wide, self._pairs

    def _merged(self, other: Self) -> Self:
        merged = self._empty()
        if self._wide[0] or other._wide[0] or int(self._counters.max()) + int(other._counters.max()) >= 2**32:
            merged._pairs[:], merged._wide[0] = self._widened() + other._widened(), 1
        else:
            merged._counters[:] = self._counters + other._counters
        return merged
