"""The passes that take a batch of keys to their slots in the heavy part."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import Counts, Words
from flowcube_sketches.hashing import Hashes, Secret, complete, hash_rows, scramble
from flowcube_sketches.heavy import LAST, Heavy, Slots, bucket_start, holds, is_miss, matches, tag_of
from flowcube_sketches.jit import inline
from flowcube_sketches.sizing import MAX_BATCH
from flowcube_sketches.vectors import bits, compress, convert, count_ones, load, prefetch, scratch, store

Places = NDArray[np.uint32]
"""Positions in another list."""

STEP = 16
ROOM = MAX_BATCH + STEP
"""Vector passes run on to the next whole step."""
FAVOURITES = 3
"""In very skewed traffic a few keys make up half of the packets, and each addition to one waits for the last."""

unsigned = np.uint64  # Numba would test every signed index for being negative.
_FIRST_ITEMS = np.arange(STEP, dtype=np.uint32)


class Batch(NamedTuple):
    """The keys in `words[start : start + size]`."""

    words: Words
    start: int
    size: int
    hashes: Hashes
    """Unused for one-word keys, whose tags give their hashes when needed."""
    tags: NDArray[np.uint32]
    slots: Slots
    weights: Counts


@inline
def find_tags(heavy: Heavy, secret: Secret, batch: Batch) -> None:
    """Hash the keys."""
    words, start, count, hashes, tags, _, _ = batch
    if words.shape[1] == 1:
        for item in range(count):
            tags[item] = scramble(words.flat[unsigned(start + item)], secret)
    else:
        hash_rows(words, start, count, secret, hashes)
        for item in range(count):
            tags[item] = tag_of(heavy, hashes[item])


@inline
def hash_of(batch: Batch, item: int, secret: Secret) -> np.uint64:
    return complete(batch.tags[item], secret) if batch.words.shape[1] == 1 else np.uint64(batch.hashes[item])


@inline
def find_buckets(heavy: Heavy, batch: Batch) -> None:
    """Give each key its bucket's first slot."""
    for item in range(batch.size):
        hashed = np.uint64(batch.tags[item]) << np.uint64(32) if batch.words.shape[1] == 1 else batch.hashes[item]
        batch.slots[item] = bucket_start(heavy, hashed)


@inline
def find_slots(heavy: Heavy, batch: Batch) -> None:
    """Move each key's slot on to its seat, or for a miss to the last of its bucket."""
    words, start, count, _, tags, slots, _ = batch
    found, following = scratch(np.uint16, ROOM), (start + count) * words.shape[1]
    for item in range(count):
        found[item] = matches(heavy, slots[item], tags[item])
    for item in range(0, count, STEP):
        # Below a single bit lie as many bits as its number, and below none lie all fifteen.
        seats = count_ones((convert(load(found, item, STEP), np.uint32) - 1) & 0x7FFF)
        store(slots, item, load(slots, item, STEP) + seats)
    if words.shape[1] > 1:
        for item in range(count):
            slots[item] |= LAST * (not holds(heavy, slots[item], words, start + item))
            prefetch(words, following + item * words.shape[1])


@inline
def list_last(slots: Slots, count: int, places: Places) -> int:
    """List where `slots` has all the bits of `LAST` set, as the last slot of a bucket has. Returns how many."""
    listed, items = 0, load(_FIRST_ITEMS, 0, STEP)
    for item in range(0, count, STEP):
        chosen = (load(slots, item, STEP) & LAST == LAST) & (items < count)
        store(places, listed, compress(items, chosen))
        listed += count_ones(bits(chosen))
        items += STEP
    return listed


@inline
def count_favourites(heavy: Heavy, batch: Batch, favourites: Slots) -> Batch:
    """Count the keys that sit in a few slots, a whole step at once. Returns a batch of the other keys.

    The result is the same as without this pass. The batch must be whole steps of unweighted one-word keys.
    """
    words, start, count, hashes, tags, slots, weights = batch
    wanted, found = scratch(np.uint32, FAVOURITES), scratch(np.int64, FAVOURITES)
    for which in range(FAVOURITES):
        wanted[which], found[which] = heavy.tags[favourites[which]], 0
    kept = 0
    for item in range(0, count, STEP):
        step = load(tags, item, STEP)
        others = step == step
        for which in range(FAVOURITES):
            found[which] += count_ones(bits(step == wanted[which]))
            others &= step != wanted[which]
        store(tags, kept, compress(step, others))
        kept += count_ones(bits(others))
        prefetch(words, start + count + item)
    for which in range(FAVOURITES):
        heavy.counts[favourites[which]] += found[which]
    return Batch(words, start, kept, hashes, tags, slots, weights)


@inline
def offer_favourite(heavy: Heavy, favourites: Slots, slot: np.uint32) -> None:
    """Keep the largest of the seats that were offered. Places that are still open have a miss's slot, and come last."""
    for which in range(FAVOURITES):
        if is_miss(slot) or slot == favourites[which]:
            return
    for which in range(FAVOURITES):
        if not is_miss(slot) and (is_miss(favourites[which]) or heavy.counts[slot] > heavy.counts[favourites[which]]):
            slot, favourites[which] = favourites[which], slot
