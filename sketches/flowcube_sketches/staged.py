"""What Cold Filter and Pyramid Sketch have in common: a front table, layers of small counters, and a last stage.

The layers hold a key's weight up to a threshold. Only what is beyond it reaches the stage, which is another sketch.
"""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowcube_sketches.arrays import Counts, Words, words_as_keys
from flowcube_sketches.base import CountingSketch
from flowcube_sketches.bursts import Rows, gather
from flowcube_sketches.framing import Frame
from flowcube_sketches.hashing import secret_of


class StagedSketch(CountingSketch):
    """Every read first empties the front table."""

    _CHUNK = 131072
    threshold: int

    def _set_stage(self, stage: Any, front_share: float) -> int:
        """Finish construction. Returns the bytes that are left for the layers."""
        self._stage = stage
        # A secret of its own, so that keys which collide here do not collide in the stage too.
        self._secret = secret_of((self.seed + self.memory) % 2**64)
        self._merges = np.zeros(1, np.int64)
        rest = self.memory - int(stage.memory) - self._merges.nbytes
        slots = max(1, int(rest * front_share) // (4 * self._width + 8))
        self._front = Rows(np.zeros((slots, self._width), np.uint32), np.zeros(slots, np.int64))
        return rest - sum(table.nbytes for table in self._front)

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(table.nbytes for table in self._front) + int(self._stage.nbytes)

    def clear(self) -> None:
        super().clear()
        self._front.weights[:] = 0
        self._stage.clear()

    def bounds(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        self._flush()
        return super().bounds(keys)

    def to_bytes(self) -> bytes:
        self._flush()
        return super().to_bytes()

    @abstractmethod
    def _layers(self) -> tuple[NDArray[Any], ...]: ...

    @abstractmethod
    def _sift(self, rows: Rows) -> int:
        """Fill the layers, and move the rows with weight left over to the start. Returns their number."""

    @abstractmethod
    def _held(self, words: Words) -> Counts:
        """Each key's count in the layers: `threshold` if they are full, and otherwise less."""

    @abstractmethod
    def _sum_layers(self, one: Self, other: Self) -> None:
        """Fill the empty layers with sums that stop where a counter is full."""

    @property
    def _parts(self) -> int:
        """How many sketches were merged into this one. A full counter may have been full in each of them."""
        return 1 + int(self._merges[0])

    def _plus(self, counts: Counts, more: int) -> Counts:
        """A sum that stops at the total, and so cannot wrap."""
        return counts + np.minimum(min(more, self.total), self.total - counts)

    def _cold_upper(self, held: Counts) -> Counts:
        """The upper bounds of keys that have not filled the layers."""
        return held

    def _add(self, words: Words, weights: Counts) -> None:
        out = Rows(np.empty_like(words), np.empty(len(words), np.int64))
        count = gather(self._front, self._secret, words, weights, out)
        self._add_gathered(Rows(out.keys[:count], out.weights[:count]))

    def _add_gathered(self, rows: Rows) -> None:
        if passed := self._sift(rows):
            self._stage.update(words_as_keys(rows.keys[:passed], self.key_dtype), rows.weights[:passed])

    def _flush(self) -> None:
        keys, weights = self._front
        waiting = np.flatnonzero(weights != 0)
        self._add_gathered(Rows(keys[waiting], weights[waiting]))
        weights[waiting] = 0

    def _bounds(self, words: Words) -> tuple[Counts, Counts]:
        held = self._held(words)
        hot = held == self.threshold
        lower, upper = np.zeros_like(held), self._cold_upper(held)
        lower[hot], passed = self._stage.bounds(words_as_keys(words[hot], self.key_dtype))
        upper[hot] = self._plus(passed, self.threshold * self._parts)
        return lower, upper

    def _tables(self) -> tuple[NDArray[Any], ...]:
        return self._merges, *self._layers()

    def _trailer(self) -> bytes:
        return bytes(self._stage.to_bytes())

    def _restore(self, frame: Frame) -> None:
        super()._restore(frame)
        stage = self._stage.from_bytes(frame.remainder())
        alike = (stage.key_dtype, stage.seed, stage.memory) == (self.key_dtype, self.seed, self._stage.memory)
        frame.require(alike and stage.total <= self.total, "its last stage belongs to another sketch")
        frame.require(0 <= self._merges[0] <= self.total, "its number of merges is out of range")
        self._stage = stage

    def _merged(self, other: Self) -> Self:
        self._flush()
        other._flush()
        merged = self._empty()
        merged._stage = self._stage.merge(other._stage)
        merged._merges[:] = self._merges + other._merges + bool(self.total and other.total)
        merged._sum_layers(self, other)
        return merged
