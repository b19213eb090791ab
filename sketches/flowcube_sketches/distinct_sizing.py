"""How much memory a distinct count needs, and how it spends it. Loads no Numba."""

import math
from typing import NamedTuple

from flowcube_sketches.errors import InputError, LimitError
from flowcube_sketches.registers import relative_error

MIN_REGISTERS = 64
MAX_REGISTERS_PER_KEY = 2**14
MAX_REGISTERS = 2**20
MIN_SEATS = 8
SAMPLES_PER_BUCKET = 16
_BUCKETS_PER_SEAT = 10
# Beside its key and registers a seat has a flag, a hash, four statistics and eight places in the index.
_SEAT_OVERHEAD = 1 + 8 + 4 * 8 + 8 * 4


class DistinctSize(NamedTuple):
    """The arguments of a `DistinctSketch`."""

    memory: int
    registers: int


def registers_for(error: float, most: int = MAX_REGISTERS) -> int:
    """How many one-byte registers keep 95% of counts within `error`, a share such as 0.05."""
    if not error >= relative_error(most):
        raise LimitError(f"a distinct count can be within {relative_error(most):.2%} at best, not {error:.2%}")
    return max(MIN_REGISTERS, 2 ** math.ceil(math.log2((relative_error(1) / error) ** 2)))


def distinct_shape(memory: int, key_bytes: int, registers: int) -> tuple[int, int]:
    """The seats and the buckets of the sample."""
    if not MIN_REGISTERS <= registers <= MAX_REGISTERS_PER_KEY or registers & (registers - 1):
        raise InputError(
            f"registers must be a power of two from {MIN_REGISTERS} to {MAX_REGISTERS_PER_KEY:,}, not {registers:,}"
        )
    seat = _seat_bytes(key_bytes, registers)
    if memory < MIN_SEATS * seat:
        raise InputError(f"memory must be at least {MIN_SEATS * seat:,} for {registers:,} registers, not {memory:,}")
    return memory // seat, memory // seat * _BUCKETS_PER_SEAT


def distinct_size(top: int, error: float, key_bytes: int) -> DistinctSize:
    """A sketch in which 95% of the `top` keys are within `error`.

    Half the seats are kept by count and the others are for newcomers, so there are 3.5 to each wanted key.
    """
    registers = registers_for(error, MAX_REGISTERS_PER_KEY)
    return DistinctSize(max(64, math.ceil(3.5 * top)) * _seat_bytes(key_bytes, registers), registers)


def _seat_bytes(key_bytes: int, registers: int) -> int:
    """The memory that one more tracked key takes, its share of the sample included."""
    return registers + -(-key_bytes // 4) * 4 + _SEAT_OVERHEAD + _BUCKETS_PER_SEAT * SAMPLES_PER_BUCKET * 4
