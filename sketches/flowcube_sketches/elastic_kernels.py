"""Updates and look-ups of an Elastic Sketch.

Keys are taken a batch at a time, in several short passes. Almost no pass branches on what a key finds: a list is built
by always writing the next entry, and moving on only if it belongs there. So the processor works on many keys at once.
"""

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches import light as light_part
from flowcube_sketches.arrays import MAX_TOTAL, Counts, Words
from flowcube_sketches.hashing import Hashes, hash_row, hash_rows, hash_word, spread
from flowcube_sketches.heavy import (
    LAST,
    Heavy,
    Slots,
    bucket_start,
    find_tag,
    hold_election,
    holds,
    is_miss,
    tag_of,
    take_seat,
)
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.light import Light
from flowcube_sketches.registers import MAX_RANK, Registers
from flowcube_sketches.sizing import BATCH
from flowcube_sketches.vectors import leading_zeros, scratch

Items = NDArray[np.uint32]
"""Positions in a batch."""

_ROOM = 2 * BATCH
"""Each key of a batch may evict another, which then follows the misses to the light part."""
_index = np.uint64  # Numba tests every signed index for being negative.


@kernel
def insert(
    heavy: Heavy, light: Light, registers: Registers, secret: Hashes, words: Words, weights: Counts, heavy_only: bool
) -> int:
    """Count keys, and return their total weight. Empty `weights` stand for ones."""
    total = 0
    hashes, batch_weights, slots = scratch(np.uint64, _ROOM), scratch(np.int64, _ROOM), scratch(np.uint32, BATCH)
    misses, challengers = scratch(np.uint32, _ROOM), scratch(np.uint32, BATCH)
    spilled_hashes, spilled_weights = scratch(np.uint64, _ROOM), scratch(np.int64, _ROOM)
    for start in range(0, len(words), BATCH):
        count = min(BATCH, len(words) - start)
        for item in range(count):
            batch_weights[item] = weights[_index(start + item)] if len(weights) else 1
            total += batch_weights[item]
        _locate(heavy, secret, words, start, count, hashes, slots)
        missed = _count(heavy, slots, batch_weights, count, misses)
        challenging = _vote(heavy, slots, batch_weights, misses, missed, challengers)
        spilled = _join_runs(hashes, batch_weights, misses, missed, spilled_hashes, spilled_weights)

        winners = 0
        for challenger in range(challenging):
            item = challengers[challenger]
            row, hashed, weight = start + item, hashes[item], batch_weights[item]
            slot = find_tag(heavy, bucket_start(heavy, hashed), tag_of(words, row, hashed))
            if not is_miss(slot):  # It won earlier in this batch, unless another key has its tag.
                if not holds(heavy, slot, words, row):
                    continue
                heavy.counts[slot] += weight
            else:
                slot = hold_election(heavy, slot, weight)
                if is_miss(slot):
                    continue
                if heavy.counts[slot]:
                    spilled_hashes[spilled] = _resident_hash(heavy, secret, slot)
                    spilled_weights[spilled] = heavy.counts[slot]
                    spilled += 1
                take_seat(heavy, slot, words, row, hashed, weight)
                slots[item], challengers[winners] = slot, item
                winners += 1
            spilled_weights[misses[BATCH + item]] -= weight

        _note_flows(registers, spilled_hashes, spilled)
        if heavy_only:
            for item in range(spilled):
                heavy.skipped[spread(spilled_hashes[item], len(heavy.skipped))] += spilled_weights[item]
        else:
            light_part.add(light, spilled_hashes, spilled_weights, spilled)
        for winner in range(winners):
            item = challengers[winner]
            heavy.priors[slots[item]] = _unseated_weight(heavy, light, hashes[item])
    return total


@kernel
def look_up(heavy: Heavy, light: Light, secret: Hashes, words: Words, total: int, lower: Counts, upper: Counts) -> None:
    """Write the bounds of each key."""
    hashes, slots = scratch(np.uint64, BATCH), scratch(np.uint32, BATCH)
    for start in range(0, len(words), BATCH):
        count = min(BATCH, len(words) - start)
        _locate(heavy, secret, words, start, count, hashes, slots)
        for item in range(count):
            slot = slots[item]
            seated = 0 if is_miss(slot) else heavy.counts[slot]
            unseated = _unseated_weight(heavy, light, hashes[item]) if is_miss(slot) else heavy.priors[slot]
            lower[start + item] = seated
            upper[start + item] = seated + min(unseated, total - seated)


@inline
def _locate(heavy: Heavy, secret: Hashes, words: Words, start: int, count: int, hashes: Hashes, slots: Slots) -> None:
    """Hash each key of a batch and find its seat. A miss gets its bucket's last slot."""
    tags = scratch(np.uint32, BATCH)
    hash_rows(words, start, count, secret, hashes)
    for item in range(count):
        slots[item], tags[item] = bucket_start(heavy, hashes[item]), tag_of(words, start + item, hashes[item])
    for item in range(count):
        slots[item] = find_tag(heavy, slots[item], tags[item])
    if words.shape[1] > 1:
        for item in range(count):
            slots[item] |= LAST * (not holds(heavy, slots[item], words, start + item))


@inline
def _count(heavy: Heavy, slots: Slots, weights: Counts, count: int, misses: Items) -> int:
    """Add each weight to its slot, which for a miss holds the votes. List the misses."""
    missed = _index(0)
    for item in range(count):
        slot = slots[item]
        heavy.counts[slot] += weights[item]
        misses[missed] = item
        missed += _index(is_miss(slot))
    return int(np.int64(missed))


@inline
def _vote(heavy: Heavy, slots: Slots, weights: Counts, misses: Items, missed: int, challengers: Items) -> int:
    """List the misses for which their bucket has no patience left."""
    challenging = _index(0)
    for miss in range(missed):
        item = misses[miss]
        patience = heavy.priors[slots[item]] - weights[item]
        heavy.priors[slots[item]] = patience
        challengers[challenging] = item
        challenging += _index(patience < 0)
    return int(np.int64(challenging))


@inline
def _join_runs(hashes: Hashes, weights: Counts, misses: Items, missed: int, run_hashes: Hashes, sums: Counts) -> int:
    """Join misses that follow each other with one hash: each would have to wait for the last to write its line."""
    run, previous, weight = _index(0), hashes[misses[0]] if missed else np.uint64(0), 0
    for miss in range(missed):
        item = misses[miss]
        differs = hashes[item] != previous
        previous = hashes[item]
        run += _index(differs)
        weight = weights[item] + (weight & (np.int64(differs) - 1))
        run_hashes[run], sums[run] = previous, weight
        misses[BATCH + item] = run
    return int(np.int64(run)) + (missed > 0)


@inline
def _note_flows(registers: Registers, hashes: Hashes, count: int) -> None:
    for item in range(count):
        register = hashes[item] & _index(len(registers) - 1)
        rank = leading_zeros(hashes[item] | np.uint64(1 << 64 - MAX_RANK)) + 1
        registers[register] = max(registers[register], np.uint8(rank))


@inline
def _resident_hash(heavy: Heavy, secret: Hashes, slot: np.uint32) -> np.uint64:
    return hash_row(heavy.keys, slot, secret) if len(heavy.keys) else hash_word(heavy.tags[slot], secret)


@inline
def _unseated_weight(heavy: Heavy, light: Light, hashed: np.uint64) -> int:
    """At least the weight that a key has outside a seat."""
    skipped = heavy.skipped[spread(hashed, len(heavy.skipped))]
    return int(np.int64(min(light_part.estimate(light, hashed), np.uint64(MAX_TOTAL - skipped))) + skipped)
