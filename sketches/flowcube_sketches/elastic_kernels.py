"""Updates and look-ups of an Elastic Sketch.

Keys are taken a batch at a time, in several short passes. Almost no pass branches on what a key finds, so the processor
works on many keys at once.
"""

from typing import NamedTuple

import numpy as np

from flowcube_sketches import light as light_part
from flowcube_sketches.arrays import MAX_TOTAL, Counts, Words
from flowcube_sketches.elastic_batch import (
    FAVOURITES,
    ROOM,
    STEP,
    Batch,
    Places,
    count_favourites,
    find_buckets,
    find_slots,
    find_tags,
    hash_of,
    list_last,
    offer_favourite,
    unsigned,
)
from flowcube_sketches.hashing import Hashes, Secret, complete, spread
from flowcube_sketches.heavy import (
    LAST,
    Heavy,
    find_tag,
    hold_election,
    holds,
    is_miss,
    resident_hash,
    smallest_seat,
    take_seat,
)
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.light_lines import Light
from flowcube_sketches.registers import MAX_RANK, Registers
from flowcube_sketches.sizing import MAX_BATCH
from flowcube_sketches.vectors import leading_zeros, least, load, minimum, scratch

_SPILL_ROOM = 2 * MAX_BATCH
"""Each miss may evict a resident."""


class _Spill(NamedTuple):
    """What a batch sends to the light part: its misses, then the residents that they evicted."""

    items: Places
    hashes: Hashes
    weights: Counts


@kernel
def insert(
    heavy: Heavy,
    light: Light,
    registers: Registers,
    secret: Secret,
    words: Words,
    weights: Counts,
    batch_size: int,
    heavy_only: bool,
) -> int:
    """Count keys, and return their total weight. Empty `weights` stand for ones."""
    hashes, slots, amounts = scratch(np.uint64, ROOM), scratch(np.uint32, ROOM), scratch(np.int64, ROOM)
    spill = _Spill(scratch(np.uint32, ROOM), scratch(np.uint64, _SPILL_ROOM), scratch(np.int64, _SPILL_ROOM))
    tags, challengers = scratch(np.uint32, ROOM), scratch(np.uint32, ROOM)
    amounts[: min(len(words), batch_size)] = 1
    plain = words.shape[1] == 1 and len(weights) == 0  # Then a tag is all there is to an update.
    favourites = scratch(np.uint32, FAVOURITES)
    favourites[:] = LAST
    least_rank = _least(registers)
    total = 0 if len(weights) else len(words)
    for start in range(0, len(words), batch_size):
        batch = Batch(words, start, min(batch_size, len(words) - start), hashes, tags, slots, amounts)
        if len(weights):
            for item in range(batch.size):
                amounts[item] = weights[unsigned(start + item)]
                total += amounts[item]

        find_tags(heavy, secret, batch)
        if plain and batch.size % STEP == 0 and not is_miss(favourites[FAVOURITES - 1]):
            batch = count_favourites(heavy, batch, favourites)
        find_buckets(heavy, batch)
        find_slots(heavy, batch)
        if plain and batch.size:
            offer_favourite(heavy, favourites, slots[0])
        for item in range(batch.size):  # A miss has its bucket's last slot, so this counts its vote.
            heavy.counts[slots[item]] += amounts[item]
        missed = list_last(slots, batch.size, spill.items)
        challenging = _vote(heavy, secret, batch, spill, missed, challengers)
        spilled, winners = _elect(heavy, secret, batch, spill, missed, challengers, challenging)

        _note_flows(registers, spill, missed, batch, least_rank)
        if heavy_only:
            for miss in range(spilled):
                heavy.skipped[spread(spill.hashes[miss], len(heavy.skipped))] += spill.weights[miss]
        else:
            light_part.add(light, spill.hashes, spill.weights, _join_runs(spill, spilled))
        for item in challengers[:winners]:
            heavy.priors[slots[item]] = _unseated_weight(heavy, light, hash_of(batch, item, secret))
    return total


@kernel
def look_up(heavy: Heavy, light: Light, secret: Secret, words: Words, total: int, lower: Counts, upper: Counts) -> None:
    """Write the bounds of each key."""
    hashes, tags, slots = scratch(np.uint64, ROOM), scratch(np.uint32, ROOM), scratch(np.uint32, ROOM)
    for start in range(0, len(words), MAX_BATCH):
        batch = Batch(words, start, min(MAX_BATCH, len(words) - start), hashes, tags, slots, lower)
        find_tags(heavy, secret, batch)
        find_buckets(heavy, batch)
        for item in range(batch.size):
            slot = find_tag(heavy, slots[item], tags[item])
            if not is_miss(slot) and holds(heavy, slot, words, start + item):
                seated, unseated = heavy.counts[slot], heavy.priors[slot]
            else:
                seated, unseated = 0, _unseated_weight(heavy, light, hash_of(batch, item, secret))
            lower[start + item] = seated
            upper[start + item] = seated + min(unseated, total - seated)


@inline
def _vote(heavy: Heavy, secret: Secret, batch: Batch, spill: _Spill, missed: int, challengers: Places) -> int:
    """Spill every miss, and list those for which their bucket has no patience left."""
    short = batch.words.shape[1] == 1
    tags, due = scratch(np.uint32, ROOM), scratch(np.uint32, ROOM)
    for miss in range(missed):
        item = spill.items[miss]
        last, weight = batch.slots[item], batch.weights[item]
        patience = heavy.priors[last] - weight
        heavy.priors[last], spill.weights[miss] = patience, weight
        due[miss] = patience >> 63  # All ones if it is negative.
        if short:
            tags[miss] = batch.tags[item]
        else:
            spill.hashes[miss] = batch.hashes[item]
    for miss in range(missed if short else 0):
        spill.hashes[miss] = complete(tags[miss], secret)
    return list_last(due, missed, challengers)


@inline
def _elect(
    heavy: Heavy, secret: Secret, batch: Batch, spill: _Spill, spilled: int, challengers: Places, challenging: int
) -> tuple[int, int]:
    """Seat the challengers that win. Returns the new length of the spill, and how many won.

    The winners' items take the place of the challengers, since their priors can only be read after the spill.
    """
    winners, rivals = 0, scratch(np.uint32, ROOM)
    for turn in range(challenging):
        rivals[turn] = smallest_seat(heavy, batch.slots[spill.items[challengers[turn]]])
    for turn in range(challenging):
        miss = challengers[turn]
        item = spill.items[miss]
        row, tag, weight = batch.start + item, batch.tags[item], batch.weights[item]
        slot = find_tag(heavy, np.uint32(batch.slots[item] - LAST), tag)
        if not is_miss(slot):  # It has won earlier in this batch, unless another key has its tag.
            if holds(heavy, slot, batch.words, row):
                heavy.counts[slot] += weight
                spill.weights[miss] = 0
            continue
        slot = hold_election(heavy, rivals[turn], weight) if weight else slot
        if not is_miss(slot):
            if heavy.counts[slot]:
                spill.hashes[unsigned(spilled)] = resident_hash(heavy, slot, secret)
                spill.weights[unsigned(spilled)] = heavy.counts[slot]
                spilled += 1
            take_seat(heavy, slot, batch.words, row, tag, weight)
            spill.weights[miss] = 0
            batch.slots[item], challengers[unsigned(winners)] = slot, item
            winners += 1
    return spilled, winners


@inline
def _least(registers: Registers) -> int:
    lowest = load(registers, 0, STEP)
    for start in range(0, len(registers), STEP):
        lowest = minimum(lowest, load(registers, start, STEP))
    return int(least(lowest))


@inline
def _note_flows(registers: Registers, spill: _Spill, missed: int, batch: Batch, least_rank: int) -> None:
    """Every flow starts with a miss, so the misses are enough to count flows. Few have a rank that could matter."""
    high, places = scratch(np.uint32, ROOM), scratch(np.uint32, ROOM)
    for miss in range(missed):
        high[miss] = LAST * (leading_zeros(spill.hashes[miss]) >= least_rank)
    for miss in places[: list_last(high, missed, places)]:
        hashed = spill.hashes[miss]
        register, rank = hashed & unsigned(len(registers) - 1), min(leading_zeros(hashed) + 1, MAX_RANK)
        if rank > registers[register] and batch.weights[spill.items[miss]]:
            registers[register] = rank


@inline
def _join_runs(spill: _Spill, spilled: int) -> int:
    """Join neighbours with one hash, if they are many: each would have to wait for the last to write its line."""
    _, hashes, weights = spill
    repeats = 0
    for miss in range(spilled - 1):
        repeats += hashes[miss] == hashes[miss + 1]
    if repeats <= spilled // 8:
        return spilled
    run, previous, weight = unsigned(0), hashes[0], 0
    for miss in range(spilled):
        differs = hashes[miss] != previous
        run += unsigned(differs)
        previous, weight = hashes[miss], weights[miss] + (0 if differs else weight)
        hashes[run], weights[run] = previous, weight
    return spilled - repeats


@inline
def _unseated_weight(heavy: Heavy, light: Light, hashed: np.uint64) -> int:
    """At least the weight that a key has outside a seat."""
    skipped = heavy.skipped[spread(hashed, len(heavy.skipped))]
    return int(np.int64(min(light_part.estimate(light, hashed), np.uint64(MAX_TOTAL - skipped))) + skipped)
