"""A small front table that sums bursts and frequent keys, so that slower counters get one update for many packets."""

from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from flowcube_sketches.arrays import Counts, Words
from flowcube_sketches.base import CountingSketch
from flowcube_sketches.hashing import Hashes, hash_rows, spread
from flowcube_sketches.jit import kernel
from flowcube_sketches.key_rows import copy_key, same_key

BATCH = 256


class Rows(NamedTuple):
    keys: Words
    weights: Counts


@kernel
def _gather(front: Rows, secret: Hashes, words: Words, weights: Counts, hashes: Hashes, out: Rows) -> int:
    """Sum each key in its slot of the front table, until another key needs the slot. Returns how many left it."""
    count = np.uint64(0)
    for start in range(0, len(words), BATCH):
        size = min(BATCH, len(words) - start)
        hash_rows(words, start, size, secret, hashes)
        for offset in range(np.uint64(size)):
            row, slot = np.uint64(start) + offset, spread(hashes[offset], len(front.weights))
            if words.shape[1] == 1:
                key, held = words.flat[row], front.keys.flat[slot]
                out.keys.flat[count], front.keys.flat[slot] = held, key
                leaves = key != held
            else:
                seat, source = int(np.int64(slot)), int(np.int64(row))
                leaves = not same_key(front.keys, seat, words, source)
                if leaves:
                    copy_key(out.keys, int(np.int64(count)), front.keys, seat)
                    copy_key(front.keys, seat, words, source)
            out.weights[count] = weight = front.weights[slot]
            front.weights[slot] = weights[row] + (weight & np.int64(leaves) - 1)
            count += np.uint64(leaves)
    return int(np.int64(count))


class GatheringSketch(CountingSketch):
    """A sketch behind a front table. Every read empties that table first."""

    _CHUNK = 131072

    def __init__(self, memory: int, key_dtype: DTypeLike, seed: int | None, front_share: float) -> None:
        super().__init__(memory, key_dtype, seed)
        slots = max(1, int(self.memory * front_share) // (4 * self._width + 8))
        self._front = Rows(np.zeros((slots, self._width), np.uint32), np.zeros(slots, np.int64))
        self._front_bytes = sum(table.nbytes for table in self._front)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._front_bytes

    def bounds(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        self._flush()
        return super().bounds(keys)

    def merge(self, other: Self) -> Self:
        self._flush()
        if isinstance(other, GatheringSketch):
            other._flush()
        return super().merge(other)

    def to_bytes(self) -> bytes:
        self._flush()
        return super().to_bytes()

    @abstractmethod
    def _add_gathered(self, rows: Rows) -> None:
        """Count what left the front table. It may overwrite the rows."""

    def _add(self, words: Words, weights: Counts) -> None:
        out = Rows(np.empty_like(words), np.empty(len(words), np.int64))
        count = _gather(self._front, self._secret, words, weights, np.empty(BATCH, np.uint64), out)
        self._add_gathered(Rows(out.keys[:count], out.weights[:count]))

    def _flush(self) -> None:
        keys, weights = self._front
        held = np.flatnonzero(weights)
        if len(held):
            self._add_gathered(Rows(keys[held], weights[held]))
            weights[held] = 0
