"""The vocabulary that sketches share, and the parts of it that are the same for any set of fixed tables."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from flowcube_sketches.arrays import (
    Counts,
    Words,
    checked_key_dtype,
    checked_total,
    checked_weights,
    key_words,
    read_only,
    whole_number,
)
from flowcube_sketches.counting_sizing import LEAST_MEMORY
from flowcube_sketches.framing import Frame, Serializable, pack, require_alike
from flowcube_sketches.hashing import Hashes, checked_seed, hash_keys, secret_of
from flowcube_sketches.sizing import MAX_MEMORY

_ARGUMENTS = ("key_dtype", "seed", "memory")


class Sketch(Serializable):
    """State in tables whose shapes follow from the constructor's arguments, and never change."""

    _KIND: ClassVar[str]
    _LEAST_MEMORY: ClassVar[int] = LEAST_MEMORY
    _OPTIONS: ClassVar[tuple[str, ...]] = ()
    """Further arguments of the constructor, kept in attributes of the same names."""
    _CHUNK: ClassVar[int] = 8192
    """Keys for one call of a kernel: their hashes stay in the cache, and Python's share of the time is small."""

    def __init__(self, memory: int, key_dtype: DTypeLike = np.uint32, seed: int | None = None) -> None:
        self.memory = whole_number("memory", memory, self._LEAST_MEMORY, MAX_MEMORY)
        self.key_dtype = checked_key_dtype(key_dtype)
        self.seed = checked_seed(seed)
        self.total = 0
        self._secret = secret_of(self.seed)
        self._width = -(-self.key_dtype.itemsize // 4)

    @property
    def nbytes(self) -> int:
        """The size of all state, which is at most `memory`."""
        return sum(table.nbytes for table in self._tables())

    def clear(self) -> None:
        """Forget all traffic."""
        self.total = 0
        for table in self._tables():
            table[...] = 0

    def merge(self, other: Self) -> Self:
        """A new sketch of what both have seen. They must have been made with the same arguments."""
        require_alike("merge", self, other, *_ARGUMENTS, *self._OPTIONS)
        total = checked_total(self.total + other.total)
        merged = self._merged(other)
        merged.total = total
        return merged

    def to_bytes(self) -> bytes:
        """The whole state. It includes the seed, so keep it as secret as that."""
        fields = {name: getattr(self, name) for name in (*_ARGUMENTS, *self._OPTIONS, "total")}
        return pack(self._KIND, fields, *self._tables(), np.frombuffer(self._trailer(), np.uint8))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        frame = Frame(data, cls._KIND)
        # Tables fill most of the memory, so the length of the data limits what a forged header can allocate.
        memory = frame.integer("memory", most=4 * len(data) + 2**16)
        sketch = cls(memory, frame.dtype("key_dtype"), frame.integer("seed", most=2**64 - 1), **cls._options(frame))
        sketch.total = frame.integer("total")
        sketch._restore(frame)
        frame.finish()
        return sketch

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.key_dtype} keys in {self.nbytes:,} bytes, total {self.total:,}>"

    @abstractmethod
    def _tables(self) -> tuple[NDArray[Any], ...]: ...

    @abstractmethod
    def _merged(self, other: Self) -> Self: ...

    def _trailer(self) -> bytes:
        """Bytes to store after the tables."""
        return b""

    @classmethod
    def _options(cls, frame: Frame) -> dict[str, Any]:
        return {}

    def _restore(self, frame: Frame) -> None:
        for table in self._tables():
            table[...] = frame.array(table.dtype.type, *table.shape)

    def _empty(self) -> Self:
        return type(self)(**{name: getattr(self, name) for name in (*_ARGUMENTS, *self._OPTIONS)})

    def _hashes(self, words: Words) -> Hashes:
        return hash_keys(words, self._secret)

    def _chunks(self, count: int) -> list[slice]:
        return [slice(start, start + self._CHUNK) for start in range(0, count, self._CHUNK)]


class CountingSketch(Sketch):
    """Adds up a weight for each key. Its estimate is its upper bound, so it never under-counts."""

    def update(self, keys: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Count each key once, or with its weight. A refused call changes nothing."""
        words = key_words(keys, self.key_dtype)
        checked, self.total = checked_weights(weights, len(words), self.total)
        ones = read_only(np.ones(min(len(words), self._CHUNK), np.int64))
        for chunk in self._chunks(len(words)):
            self._add(words[chunk], ones if weights is None else checked[chunk])

    def bounds(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        """`lower <= true count <= upper` for each key, whether or not it was seen."""
        words = key_words(keys, self.key_dtype)
        lower, upper = np.empty((2, len(words)), np.int64)
        for chunk in self._chunks(len(words)):
            lower[chunk], upper[chunk] = self._bounds(words[chunk])
        return lower, np.minimum(upper, self.total, out=upper)

    def query(self, keys: ArrayLike) -> Counts:
        """The estimated count of each key."""
        return self.bounds(keys)[1]

    @abstractmethod
    def _add(self, words: Words, weights: Counts) -> None:
        """Count up to `_CHUNK` keys. There may be more weights than keys."""

    @abstractmethod
    def _bounds(self, words: Words) -> tuple[Counts, Counts]: ...
