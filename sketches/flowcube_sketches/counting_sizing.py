"""Memory for Count-Min, Pyramid and top-k sketches, from a wanted error. Plain arithmetic: no NumPy, no Numba.

`error` is a share of the total weight: with 0.001, a count is too high by at most a thousandth of all that was
counted. These sizes allow for the worst traffic, so skewed traffic gets far smaller errors.
"""

import math

from flowcube_sketches.errors import InputError

_LEAST = 1024


def count_min_memory(error: float) -> int:
    """Bytes with which 95% of keys are within `error`: three times e / error counters, at their widest."""
    return _at_least(3 * math.e * 8, error)


def pyramid_memory(error: float) -> int:
    """Bytes with which 95% of keys are within `error`, once the total is well above the number of bytes.

    A counter takes a byte with its ancestors, but a large count spreads to its relatives through them.
    """
    return _at_least(3 * math.e * 8, error)


def top_k_memory(key_bytes: int, error: float) -> int:
    """Bytes with which keys are within `error`. It leaves room for a bucket to get twice its share of the weight."""
    bucket = top_k_bucket_bytes(key_bytes)
    return math.ceil(_at_least(2 / 16 * bucket, error) / bucket) * bucket


def top_k_bucket_bytes(key_bytes: int) -> int:
    """Sixteen tags, keys, counts and errors."""
    return 16 * (4 + -(-key_bytes // 4) * 4 + 8 + 8)


def _at_least(factor: float, error: float) -> int:
    if not 0 < error <= 1:
        raise InputError(f"error must be a share above 0 and at most 1, not {error}")
    return max(_LEAST, math.ceil(factor / error))
