"""A key's three 4-bit counters, which share one 64-bit word and are worked on as one vector.

The vector has four lanes. The last repeats the third, so it never changes a minimum, and it is never written.
"""

import itertools

import numpy as np

from flowcube_sketches.jit import inline
from flowcube_sketches.vectors import Vector, convert, lane_sum, load

_SHIFTS = np.array([(a, b, c, c) for a, b, c in itertools.combinations(range(0, 64, 4), 3)], np.uint8)
_WRITTEN = np.array([-1, -1, -1, 0], np.int64)


@inline
def shifts_of(hashed: np.uint64) -> Vector:
    """Where a key's counters are in its word. Uses only the hash's lowest 16 bits."""
    return convert(load(_SHIFTS, ((np.int64(hashed) & 0xFFFF) * len(_SHIFTS) >> 16) * 4, 4), np.int64)


@inline
def changed(word: int, shifts: Vector, differences: Vector) -> int:
    """The word with a difference added to each counter, which must stay within 0 to 15."""
    return int(word + lane_sum((differences & load(_WRITTEN, 0, 4)) << shifts))
