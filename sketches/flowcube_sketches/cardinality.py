"""The number of distinct keys, in registers that merge across devices and windows (HyperLogLog)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from flowcube_sketches.arrays import key_words
from flowcube_sketches.base import Sketch
from flowcube_sketches.distinct_sizing import MAX_REGISTERS, MIN_REGISTERS
from flowcube_sketches.hashing import Hashes
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.registers import MAX_RANK, Registers, count, union
from flowcube_sketches.vectors import leading_zeros


@inline
def draw(hashed: np.uint64, size: int) -> tuple[int, int]:
    """The register that a hash picks among `size`, and its rank."""
    return int(np.int64(hashed)) & size - 1, min(leading_zeros(hashed) + 1, MAX_RANK)


@kernel
def _add(registers: Registers, hashes: Hashes) -> None:
    for row in range(len(hashes)):
        register, rank = draw(hashes[row], len(registers))
        if rank > registers[register]:
            registers[register] = rank


class CardinalitySketch(Sketch):
    """Counts distinct keys. It has one register for each byte of `memory`, rounded down to a power of two."""

    _KIND = "cardinality"
    _LEAST_MEMORY = MIN_REGISTERS

    def __init__(self, memory: int = 2**14, key_dtype: DTypeLike = np.uint32, seed: int | None = None) -> None:
        super().__init__(memory, key_dtype, seed)
        self.registers = np.zeros(min(1 << self.memory.bit_length() - 1, MAX_REGISTERS), np.uint8)
        self.memory = len(self.registers)

    def update(self, keys: ArrayLike) -> None:
        words = key_words(keys, self.key_dtype)
        self.total += len(words)
        for chunk in self._chunks(len(words)):
            _add(self.registers, self._hashes(words[chunk]))

    def cardinality(self) -> int:
        """An estimate of the number of distinct keys."""
        return self.cardinality_interval()[1]

    def cardinality_interval(self) -> tuple[int, int, int]:
        """The estimate between the ends of its 95% confidence interval."""
        lower, estimate, upper = map(int, count(self.registers))
        return lower, estimate, upper

    def _tables(self) -> tuple[NDArray[Any], ...]:
        return (self.registers,)

    def _merged(self, other: Self) -> Self:
        merged = self._empty()
        merged.registers = union([self.registers, other.registers])
        return merged
