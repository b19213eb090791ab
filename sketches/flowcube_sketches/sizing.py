"""How much memory an Elastic Sketch needs, and how it divides it. Plain arithmetic: this imports no NumPy."""

import math

from flowcube_sketches.errors import InputError

MIN_MEMORY = 8 * 1024
MAX_MEMORY = 1024**3

SEATS = 15
"""Keys in a bucket of the heavy part."""
MAX_BATCH = 1024
LINE_BYTES = 65
"""A line of the light part: a cache line of counters, and the number of their layout."""

# A fit to Zipf traffic and to flows that come and go. Both are in seats for each flow that could have the share.
_LEAST_SEATS = 4
_SEATS_BY_ERROR = 0.12


def bucket_bytes(key_bytes: int) -> int:
    """Sixteen tags, counts and priors, the keys that are too long to be their own tag, and the skipped weight."""
    return 16 * (4 + 8 + 8) + (16 * _padded(key_bytes) if key_bytes > 4 else 0) + 8


def batch_size(memory: int, key_bytes: int) -> int:
    """Updates that are applied together. Those that wait for a whole batch get a small share of the memory."""
    return min(MAX_BATCH, max(1, memory // 100 // (_padded(key_bytes) + 8) // 16) * 16)


def register_count(memory: int) -> int:
    """HyperLogLog registers, which count flows when the light part no longer can."""
    return 1 << max(16, memory // 128).bit_length() - 1


def elastic_shape(memory: int, key_bytes: int, halvings: int = 0) -> tuple[int, int]:
    """Buckets and lines. The heavy part grows by halving the light part, and takes all the memory that is left."""
    tables = memory - _overhead(memory, key_bytes)
    heavy = max(int(tables * _heavy_share(key_bytes)), 2 * bucket_bytes(key_bytes))
    lines = (tables - heavy) // LINE_BYTES // 8 * 8 >> halvings  # Folds evenly by 8.
    return (tables - lines * LINE_BYTES) // bucket_bytes(key_bytes), lines


def least_memory(key_bytes: int) -> int:
    """The smallest sketch for such keys."""
    return max(MIN_MEMORY, _whole_kib(4 * bucket_bytes(key_bytes)))


def elastic_memory(key_bytes: int, share: float, error: float, *, top: int = 0) -> int:
    """Bytes with which flows above `share` of the total get `upper - lower <= error * lower`, and `top` keys a seat.

    Bounds hold at any size. How tight they are depends on the traffic, so this is a fit to skewed traffic and not a
    guarantee: each report states the accuracy that it reached.
    """
    if not (0 < share <= 1 and error > 0):
        raise InputError(f"share must be in (0, 1] and error above 0, not {share} and {error}")
    buckets = max(_LEAST_SEATS * top, max(_LEAST_SEATS, _SEATS_BY_ERROR / error) / share) / SEATS
    tables = buckets * bucket_bytes(key_bytes) / _heavy_share(key_bytes)
    return max(least_memory(key_bytes), _whole_kib(tables + _overhead(int(tables), key_bytes)))


def _heavy_share(key_bytes: int) -> float:
    """Long keys get a larger share, since their seats cost more."""
    return 1 / 6 if key_bytes <= 4 else 5 / 8


def _overhead(memory: int, key_bytes: int) -> int:
    """Waiting updates, registers and the hash's secret."""
    return batch_size(memory, key_bytes) * (_padded(key_bytes) + 8) + register_count(memory) + 256


def _padded(key_bytes: int) -> int:
    return -(-key_bytes // 4) * 4


def _whole_kib(size: float) -> int:
    return math.ceil(size / 1024) * 1024
