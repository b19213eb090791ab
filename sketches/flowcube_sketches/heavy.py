"""The heavy part of an Elastic Sketch: buckets of seats, and the vote that decides who sits in them.

A resident's `count` is its exact weight since it took the seat. Its `prior` is at least the weight that it had before,
which is in the light part. So the truth lies from `count` to `count + prior`.

A bucket has sixteen lanes: fifteen seats and a last one that describes the bucket.

| array | in a seat | in the last lane |
|---|---|---|
| tags | the key, or 32 bits of its hash if it is longer | one bit for each seat that is taken |
| counts | the count | votes: the weight of misses since the last election |
| priors | the prior | patience: the votes that can still come before the smallest resident might lose |
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import Counts, Words, aligned_zeros
from flowcube_sketches.hashing import Hashes, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.key_rows import copy_key, same_key
from flowcube_sketches.sizing import SEATS
from flowcube_sketches.vectors import bits, least, load, trailing_zeros, where

Slots = NDArray[np.uint32]
"""Indices into the arrays of the heavy part."""

LANES = SEATS + 1
LAST = np.uint32(SEATS)
ALL_TAKEN = (1 << SEATS) - 1
VOTES_TO_EVICT = 16
"""The paper's lambda: votes, as a multiple of the smallest count. It has 8, for half as many seats."""

_LANE_NUMBERS = np.arange(LANES)
_MOST_PATIENT = 2**62 // VOTES_TO_EVICT


class Heavy(NamedTuple):
    tags: NDArray[np.uint32]
    counts: Counts
    priors: Counts
    keys: Words
    """Empty if keys are their own tags."""
    skipped: Counts
    """By bucket: weight that went neither to a seat nor to the light part."""


def empty_heavy(buckets: int, width: int) -> Heavy:
    slots = buckets * LANES
    return Heavy(
        aligned_zeros(slots, np.uint32),
        aligned_zeros(slots, np.int64),
        np.zeros(slots, np.int64),
        np.zeros((slots if width > 1 else 0, width), np.uint32),
        np.zeros(buckets, np.int64),
    )


def seated_keys(heavy: Heavy) -> Words:
    """The key in each slot."""
    return heavy.keys if len(heavy.keys) else heavy.tags.reshape(-1, 1)


@inline
def bucket_start(heavy: Heavy, hashed: np.uint64) -> np.uint32:
    return np.uint32(spread(hashed, len(heavy.skipped)) * np.uint64(LANES))


@inline
def tag_of(words: Words, row: int, hashed: np.uint64) -> np.uint32:
    return np.uint32(words.flat[np.uint64(row)] if words.shape[1] == 1 else hashed)


@inline
def find_tag(heavy: Heavy, start: np.uint32, tag: np.uint32) -> np.uint32:
    """The slot that has a tag, or else the bucket's last. No two residents of a bucket have the same."""
    matches = bits(load(heavy.tags, start, LANES) == tag) & heavy.tags[start + LAST]
    return np.uint32(start + trailing_zeros(matches | 1 << SEATS))


@inline
def is_miss(slot: np.uint32) -> bool:
    return bool(slot & LAST == LAST)


@inline
def holds(heavy: Heavy, slot: np.uint32, words: Words, row: int) -> bool:
    """Whether a slot with a key's tag has that very key."""
    return words.shape[1] == 1 or same_key(heavy.keys, slot, words, row)


@inline
def vacancy(heavy: Heavy, last: np.uint32) -> np.uint32:
    """A free slot in the bucket that ends with `last`, or else `last`."""
    return np.uint32(last - LAST + trailing_zeros(~(heavy.tags[last] & ALL_TAKEN)))


@inline
def hold_election(heavy: Heavy, last: np.uint32, weight: int) -> np.uint32:
    """The slot that a miss wins in a bucket that had no patience left for it. If it wins none, `last`."""
    if heavy.priors[last] >= 0:  # An earlier miss of this batch has had its election, so this one votes in the next.
        heavy.counts[last] += weight
        heavy.priors[last] -= weight
        if heavy.priors[last] >= 0:
            return last
    slot, smallest = vacancy(heavy, last), 0
    if slot == last:
        counts = load(heavy.counts, last - LAST, LANES)
        smallest = least(where(load(_LANE_NUMBERS, 0, LANES) < SEATS, counts, 2**63 - 1))
        needed = min(smallest, _MOST_PATIENT) * VOTES_TO_EVICT
        if 0 <= heavy.counts[last] < needed:
            heavy.priors[last] = needed - heavy.counts[last] - 1
            return last
        slot = np.uint32(last - LAST + trailing_zeros(bits(counts == smallest)))
    heavy.counts[last] = 0
    heavy.priors[last] = max(0, min(smallest, weight, _MOST_PATIENT) * VOTES_TO_EVICT - 1)
    return slot


@inline
def take_seat(heavy: Heavy, slot: np.uint32, words: Words, row: int, hashed: np.uint64, count: int) -> None:
    heavy.tags[slot] = tag_of(words, row, hashed)
    heavy.tags[slot | LAST] |= 1 << (slot & LAST)
    heavy.counts[slot] = count
    if words.shape[1] > 1:
        copy_key(heavy.keys, slot, words, row)


@kernel
def seat_in_order(heavy: Heavy, words: Words, hashes: Hashes, counts: Counts, priors: Counts) -> None:
    """Give distinct keys the free seats. The counts of those that got one are set to zero."""
    for row in range(len(words)):
        start = bucket_start(heavy, hashes[row])
        slot = vacancy(heavy, np.uint32(start + LAST))
        if not is_miss(slot) and is_miss(find_tag(heavy, start, tag_of(words, row, hashes[row]))):
            take_seat(heavy, slot, words, row, hashes[row], counts[row])
            heavy.priors[slot] = priors[row]
            counts[row] = 0


@kernel
def list_residents(heavy: Heavy, slots: Slots) -> int:
    """Write the taken slots into `slots`, and return how many they are."""
    found = 0
    for start in range(0, len(heavy.tags), LANES):
        taken = heavy.tags[start + SEATS] & ALL_TAKEN
        while taken:
            slots[found] = start + trailing_zeros(taken)
            found += 1
            taken &= taken - 1
    return found


@kernel
def vacate(heavy: Heavy) -> int:
    """Empty every bucket, and return the sum of the counts. Buckets that were never used cost next to nothing."""
    seated = 0
    for last in range(SEATS, len(heavy.tags), LANES):
        if heavy.tags[last] or heavy.counts[last]:
            heavy.counts[last] = 0
            for slot in range(last - SEATS, last + 1):
                seated += heavy.counts[slot]
                heavy.tags[slot] = heavy.counts[slot] = heavy.priors[slot] = 0
                if len(heavy.keys):
                    heavy.keys[slot] = 0
    return seated
