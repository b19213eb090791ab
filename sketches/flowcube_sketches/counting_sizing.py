"""Memory for Count-Min, Cold Filter, Pyramid and top-k, from a wanted error. Plain arithmetic: no NumPy, no Numba.

`error` is a share of the total weight: with 0.001, a count is too high by at most a thousandth of all that was
counted. These sizes allow for the worst traffic, so skewed traffic gets far smaller errors.
"""

import math
from typing import Any

from flowcube_sketches.errors import InputError

LEAST_MEMORY = 1024
PYRAMID_APEX_SHARE = 0.027
COLD_STAGE_SHARE = 0.08


def count_min_memory(error: float) -> int:
    """Bytes with which 95% of keys are within `error`: three times e / error counters, at their widest."""
    return _at_least(3 * math.e * 8, error)


def cold_filter_memory(error: float) -> int:
    """Bytes with which 95% of keys are within `error` plus the threshold, even if all weight reaches the Count-Min."""
    return math.ceil(count_min_memory(error) / COLD_STAGE_SHARE)


def cold_elastic_options(memory: int) -> dict[str, Any]:
    """The arguments of `ColdFilter` that measured best for top keys by packets: a thin filter before an Elastic Sketch.

    Under a flood of tiny flows it tightens the top keys' bounds and the floor. Otherwise it widens bounds, by up to 16
    packets, and with byte weights it is full at once and wasted.
    """
    return {"stage": "elastic", "stage_memory": memory * 3 // 4, "threshold": 16}


def pyramid_memory(error: float) -> int:
    """Bytes with which 95% of keys are within `error` plus 255, even if all weight overflows the layers."""
    return math.ceil(count_min_memory(error) / PYRAMID_APEX_SHARE)


def top_k_memory(key_bytes: int, error: float) -> int:
    """Bytes with which keys are within `error`. It leaves room for a bucket to get twice its share of the weight."""
    bucket = top_k_bucket_bytes(key_bytes)
    return math.ceil(_at_least(2 / 16 * bucket, error) / bucket) * bucket


def top_k_bucket_bytes(key_bytes: int) -> int:
    """Sixteen tags, keys, counts and errors."""
    return 16 * (4 + -(-key_bytes // 4) * 4 + 8 + 8)


def stage_bytes(memory: int, share: float) -> int:
    """A last stage's part of `memory`. Small layers are soon full, so below 512 KiB the stage shrinks last."""
    return min(memory // 2, int(share * max(memory, 512 * 1024)))


def _at_least(factor: float, error: float) -> int:
    if not 0 < error <= 1:
        raise InputError(f"error must be a share above 0 and at most 1, not {error}")
    return max(LEAST_MEMORY, math.ceil(factor / error))
