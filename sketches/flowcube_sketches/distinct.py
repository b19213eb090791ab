"""Distinct values per key, such as sources per victim or targets per scanner."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from flowcube_sketches import distinct_kernels as kernels
from flowcube_sketches.arrays import (
    Counts,
    Keys,
    aligned_zeros,
    checked_key_dtype,
    key_words,
    whole_number,
    words_as_keys,
)
from flowcube_sketches.base import Sketch
from flowcube_sketches.distinct_sizing import SAMPLES_PER_BUCKET, distinct_shape
from flowcube_sketches.errors import InputError
from flowcube_sketches.framing import Frame
from flowcube_sketches.registers import DistinctKeys, check, count, merge_keys


class DistinctSketch(Sketch):
    """Finds the keys with the most distinct values, and counts those values.

    Each tracked key has `registers` bytes: 2,048 keep 95% of counts within 4.5%. All figures are statistical, and
    bounds are a 95% interval.
    """

    _KIND = "distinct"
    _OPTIONS = ("value_dtype", "registers")

    def __init__(
        self,
        memory: int = 2**20,
        key_dtype: DTypeLike = np.uint32,
        seed: int | None = None,
        *,
        value_dtype: DTypeLike = np.uint32,
        registers: int = 2048,
    ) -> None:
        super().__init__(memory, key_dtype, seed)
        self.value_dtype = checked_key_dtype(value_dtype)
        self.registers = whole_number("registers", registers, 0)
        seats, buckets = distinct_shape(self.memory, self.key_dtype.itemsize, self.registers)
        self._state = kernels.Tables(
            sample=aligned_zeros((buckets, SAMPLES_PER_BUCKET), np.uint32),
            taken=np.zeros(seats, np.uint8),
            keys=np.zeros((seats, self._width), np.uint32),
            hashes=np.zeros(seats, np.uint64),
            registers=aligned_zeros((seats, self.registers), np.uint8),
            missed=np.zeros(seats, np.int64),
            counts=np.zeros(seats, np.int64),
            chances=np.zeros(seats, np.int64),
            gains=np.zeros(seats, np.int64),
            lookup=np.full(8 * seats, -1, np.int32),
        )

    def update(self, keys: ArrayLike, values: ArrayLike) -> None:
        """Record that each key came with its value. A pair that was seen before adds nothing."""
        words, value_words = key_words(keys, self.key_dtype), self._value_words(values)
        if len(words) != len(value_words):
            raise InputError(f"there are {len(words):,} keys, but {len(value_words):,} values")
        self.total += len(words)
        scores = np.empty(len(self._state.taken), np.int64)
        for chunk in self._chunks(len(words)):
            kernels.add(self._state, words[chunk], self._hashes(words[chunk]), self._hashes(value_words[chunk]), scores)

    def clear(self) -> None:
        super().clear()
        kernels.reindex(self._state)

    def query(self, keys: ArrayLike) -> Counts:
        """The estimated number of distinct values of each key. It is rough for a key that is not tracked."""
        estimate: Counts = self._counts(keys)[1]
        return estimate

    def bounds(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        """The 95% interval of each key's count."""
        lower, _, upper = self._counts(keys)
        return lower, upper

    def top(self, rows: int) -> DistinctKeys:
        """The keys with the most values, with registers that `merge_keys` can join across devices and windows."""
        floor = kernels.floor(self._state, np.zeros(len(self._state.sample), np.int64))
        return self._seated(floor).top(rows)

    def heavy_hitters(self, threshold: float) -> tuple[Keys, Counts]:
        """The tracked keys with an estimate of at least `threshold`, largest first, and their estimates."""
        tracked = self.top(len(self._state.taken))
        estimate = tracked.counts().estimate
        return tracked.keys[estimate >= threshold], estimate[estimate >= threshold]

    def _value_words(self, values: ArrayLike) -> NDArray[np.uint32]:
        try:
            return key_words(values, self.value_dtype)
        except InputError as error:
            raise InputError(str(error).replace("keys", "values")) from None

    def _seated(self, floor: int) -> DistinctKeys:
        state, taken = self._state, self._state.taken != 0
        keys = words_as_keys(state.keys, self.key_dtype)
        return DistinctKeys(keys[taken], state.registers[taken], state.missed[taken], floor)

    def _locate(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        words = key_words(keys, self.key_dtype)
        seats, counts = np.empty(len(words), np.int64), np.empty((3, len(words)), np.int64)
        kernels.locate(self._state, words, self._hashes(words), seats, counts)
        return seats, counts

    def _counts(self, keys: ArrayLike) -> Counts:
        seats, counts = self._locate(keys)
        asked, places = np.unique(seats[seats >= 0], return_inverse=True)
        lower, estimate, upper = count(self._state.registers[asked])
        counts[:, seats >= 0] = np.array([lower, estimate, upper + self._state.missed[asked]])[:, places]
        return counts

    def _tables(self) -> tuple[NDArray[Any], ...]:
        return self._state

    @classmethod
    def _options(cls, frame: Frame) -> dict[str, Any]:
        return {"value_dtype": frame.dtype("value_dtype"), "registers": frame.integer("registers")}

    def _restore(self, frame: Frame) -> None:
        super()._restore(frame)
        check(self._state.registers)
        kernels.reindex(self._state)  # Kernels trust the index, so it is not taken from outside.

    def _merged(self, other: Self) -> Self:
        merged = self._empty()
        state, seats = merged._state, len(self._state.taken)
        pairs = np.sort(np.hstack([self._state.sample, other._state.sample]))
        pairs[:, :-1][pairs[:, :-1] == pairs[:, 1:]] = 0
        state.sample[:] = np.sort(pairs)[:, -SAMPLES_PER_BUCKET:]
        tracked = merge_keys([self._seated(0), other._seated(0)], 2 * seats)
        words = key_words(tracked.keys, self.key_dtype)
        kernels.refill(state, words, self._hashes(words), tracked.registers)
        # A key that had a seat on both sides owes nothing to the sample.
        kept = tracked.keys[:seats]
        sampled = (self._locate(kept)[0] < 0) | (other._locate(kept)[0] < 0)
        state.missed[: len(kept)] = tracked.missed[:seats] + state.missed[: len(kept)] * sampled
        return merged
