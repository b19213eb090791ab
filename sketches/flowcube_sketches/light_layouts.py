"""The ways in which the 512 bits of a light part's line are divided into counters.

A *tower* has four rows, and a key one counter in each. The first row adds up all weight, like the paper's light part,
which the statistics rely on. The others are raised only as far as the key's estimate (conservative update), which
makes them tighter. A full counter means "unknown" and is ignored. The last row, the *guard*, is never full: before it
would be, the line moves to a later layout, with fewer and wider counters.

A *flat* line is the first row alone. With very many flows to a line, more rows would only add more collisions.
"""

import numpy as np

from flowcube_sketches.arrays import aligned_zeros

WORDS = 8
ROWS = 4
PLACES = 64
"""The most counters in a row. Each row has six bits of the hash, and uses the highest as it needs them."""

_TOWERS = (4, 4, 8, 8), (4, 4, 8, 16), (8, 8, 16, 16), (16,) * 4, (16, 16, 16, 32), (32,) * 4, (64,) * 4
_FLATS = 8, 16, 32, 64
FIRST_FLAT = len(_TOWERS)

# By layout and row: the words that the row has, the bits of a counter, how many counters, and a full one's value.
ROW_WORDS = np.array([(4, 2, 1, 1)] * len(_TOWERS) + [(8, 0, 0, 0)] * len(_FLATS))
BITS = np.array([*_TOWERS, *((bits,) * ROWS for bits in _FLATS)])
COUNTERS = ROW_WORDS * 64 // BITS
FULL = np.uint64(2**64 - 1) >> (64 - BITS.clip(max=63)).astype(np.uint64)
FIRST_WORD = np.cumsum(ROW_WORDS, axis=1) - ROW_WORDS

LAYOUTS = len(BITS)
CONSERVATIVE = 16
"""Added to a line's layout, this makes its first row conservative too."""
GUARD = np.count_nonzero(ROW_WORDS, axis=1) - 1
GUARD_LIMIT = np.where(BITS[:, -1] < 64, FULL[:, -1], np.uint64(2**64 - 1))
"""What a guard must stay below. The widest may fill, since no key can have more than 2^63 - 1."""

HASH_SHIFT, PLACE_MASK, WORD_START, COUNTER_MASK, ADDS, LIMIT = range(0, 6 * WORDS, WORDS)


def _lanes(layout: int) -> list[tuple[int, ...]]:
    """Six vectors with a lane for each word, from which `light.py` finds a key's counters without a branch."""
    lanes = [
        (
            6 * row + 4 - int(words).bit_length(),
            words * 64 - BITS[layout, row],
            word * 64,
            int(FULL[layout, row]),
            2**64 - 1 if row == 0 else 0,
            int(GUARD_LIMIT[layout]),
        )
        for row, words in enumerate(ROW_WORDS[layout])
        for word in range(words)
    ]
    return list(zip(*lanes, strict=True))


LANES = aligned_zeros((2 * CONSERVATIVE, 8 * WORDS), np.uint64)
LANES[:LAYOUTS, : 6 * WORDS] = np.array([_lanes(layout) for layout in range(LAYOUTS)], np.uint64).reshape(LAYOUTS, -1)
LANES[CONSERVATIVE:] = LANES[:CONSERVATIVE]
LANES[CONSERVATIVE:, ADDS : ADDS + WORDS] = 0
