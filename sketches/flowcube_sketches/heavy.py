"""The heavy part of an Elastic Sketch: buckets of seats, and the vote that decides who sits in them.

A resident's `count` is its exact weight since it took the seat. Its `prior` is at least the weight that it had before,
which is in the light part. So the truth lies from `count` to `count + prior`.

A bucket has sixteen lanes: fifteen seats, taken in order, and a last lane for its vote. A free seat has a count of 0
and a tag that no key of the bucket can have.

| array | in a seat | in the last lane |
|---|---|---|
| tags | half of the key's hash; of a one-word key, the half that gives the key back | as in a free seat |
| counts | the count | votes: the weight of misses since the last election |
| priors | the prior | patience: the votes that can still come before the smallest resident might lose |
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import MAX_TOTAL, Counts, Words, aligned_zeros
from flowcube_sketches.hashing import Hashes, Secret, complete, hash_row, spread, unscramble
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.key_rows import copy_key, same_key
from flowcube_sketches.sizing import SEATS
from flowcube_sketches.vectors import bits, least_everywhere, load, trailing_zeros, where

Slots = NDArray[np.uint32]
"""Indices into the arrays of the heavy part."""

LANES = SEATS + 1
LAST = np.uint32(SEATS)

_FIRST_BUCKETS_FREE_TAG = 2**32 - 1
"""The other buckets have 0."""
_LANE_NUMBERS = np.arange(LANES)
_MOST_PATIENT = 2**56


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
    heavy = Heavy(
        aligned_zeros(slots, np.uint32),
        aligned_zeros(slots, np.int64),
        np.zeros(slots, np.int64),
        np.zeros((slots if width > 1 else 0, width), np.uint32),
        np.zeros(buckets, np.int64),
    )
    heavy.tags[:LANES] = _FIRST_BUCKETS_FREE_TAG
    return heavy


def resident_keys(heavy: Heavy, slots: Slots, secret: Secret) -> Words:
    return heavy.keys.take(slots, axis=0) if len(heavy.keys) else unscramble(heavy.tags[slots, None], secret)


@inline
def resident_hash(heavy: Heavy, slot: np.uint32, secret: Secret) -> np.uint64:
    return hash_row(heavy.keys, slot, secret) if len(heavy.keys) else complete(heavy.tags[slot], secret)


@inline
def bucket_start(heavy: Heavy, hashed: np.uint64) -> np.uint32:
    return np.uint32(spread(hashed, len(heavy.skipped)) * np.uint64(LANES))


@inline
def tag_of(heavy: Heavy, hashed: np.uint64) -> np.uint32:
    """Never a free seat's: the upper half also picks the bucket, and the lower is made to end in the bits 01."""
    return np.uint32((hashed << np.uint64(2)) + np.uint64(1) if len(heavy.keys) else hashed >> np.uint64(32))


@inline
def matches(heavy: Heavy, start: np.uint32, tag: np.uint32) -> int:
    """A bit for the seat of a bucket that has a tag. There is at most one."""
    return int(bits(load(heavy.tags, start, LANES) == tag))


@inline
def find_tag(heavy: Heavy, start: np.uint32, tag: np.uint32) -> np.uint32:
    """The slot of a bucket that has a tag, or else its last."""
    return np.uint32(start + trailing_zeros(matches(heavy, start, tag) | 1 << SEATS))


@inline
def is_miss(slot: np.uint32) -> bool:
    return bool(slot & LAST == LAST)


@inline
def holds(heavy: Heavy, slot: np.uint32, words: Words, row: int) -> bool:
    """Whether a slot with a key's tag has that very key."""
    return words.shape[1] == 1 or same_key(heavy.keys, slot, words, row)


@inline
def smallest_seat(heavy: Heavy, last: np.uint32) -> np.uint32:
    """The first of the seats with the least count, in the bucket that ends with `last`."""
    start = np.uint32(last - LAST)
    counts = where(load(_LANE_NUMBERS, 0, LANES) < SEATS, load(heavy.counts, start, LANES), MAX_TOTAL)
    return np.uint32(start + trailing_zeros(bits(counts == least_everywhere(counts))))


@inline
def _votes_to_evict(heavy: Heavy) -> int:
    """The paper's lambda: votes, as a multiple of the smallest count. A late flow loses about so many packets.

    One-word keys are so cheap that elections would take a third of the time, so they get fewer.
    """
    return 8 if len(heavy.keys) else 32


@inline
def hold_election(heavy: Heavy, slot: np.uint32, weight: int) -> np.uint32:
    """The slot that a miss wins, or else the bucket's last. `slot` was the smallest seat when the votes were in."""
    last = np.uint32(slot | LAST)
    if heavy.priors[last] >= 0:  # An earlier miss of this batch has had its election, so this one votes in the next.
        heavy.counts[last] += weight
        heavy.priors[last] -= weight
        if heavy.priors[last] >= 0:
            return last
        slot = smallest_seat(heavy, last)
    smallest = heavy.counts[slot]
    needed = min(smallest, _MOST_PATIENT) * _votes_to_evict(heavy)
    if 0 <= heavy.counts[last] < needed:
        heavy.priors[last] = needed - heavy.counts[last] - 1
        return last
    heavy.counts[last] = 0
    heavy.priors[last] = max(0, min(smallest, weight, _MOST_PATIENT) * _votes_to_evict(heavy) - 1)
    return slot


@inline
def take_seat(heavy: Heavy, slot: np.uint32, words: Words, row: int, tag: np.uint32, count: int) -> None:
    heavy.tags[slot] = tag
    heavy.counts[slot] = count
    if words.shape[1] > 1:
        copy_key(heavy.keys, slot, words, row)


@kernel
def seat_in_order(heavy: Heavy, words: Words, hashes: Hashes, counts: Counts, priors: Counts) -> None:
    """Give distinct keys the free seats. The counts of those that got one are set to zero."""
    for row in range(len(words)):
        tag = tag_of(heavy, hashes[row])
        found = find_tag(heavy, bucket_start(heavy, hashes[row]), tag)
        slot = smallest_seat(heavy, np.uint32(found | LAST))
        if is_miss(found) and heavy.counts[slot] == 0 and counts[row]:
            take_seat(heavy, slot, words, row, tag, counts[row])
            heavy.priors[slot] = priors[row]
            counts[row] = 0


@kernel
def list_residents(heavy: Heavy, slots: Slots) -> int:
    """Write the taken slots into `slots`, and return how many they are."""
    found = 0
    for start in range(0, len(heavy.tags), LANES):
        for slot in range(start, start + SEATS):
            if heavy.counts[slot] == 0:
                break
            slots[found] = slot
            found += 1
    return found


@kernel
def vacate(heavy: Heavy) -> int:
    """Empty every bucket, and return the sum of the counts. Buckets that were never used cost next to nothing."""
    seated = 0
    for last in range(SEATS, len(heavy.tags), LANES):
        if heavy.counts[last - SEATS]:
            heavy.counts[last] = 0
            for slot in range(last - SEATS, last + 1):
                seated += heavy.counts[slot]
                heavy.counts[slot] = heavy.priors[slot] = 0
                heavy.tags[slot] = heavy.tags[last]
                if len(heavy.keys):
                    heavy.keys[slot] = 0
    return seated
