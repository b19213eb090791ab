"""The two parts of a distinct count per key, and how keys move between them.

A *seat* holds a key and its HyperLogLog registers. The pairs of all other keys go to the *sample*, where each bucket
keeps the sixteen with the highest ranks. A pair that enters the sample wins its key a seat; a repeated one cannot.
A key that is seated starts from its sampled pairs, and one that is evicted hands its registers back. The sample
therefore always has every pair of an unseated key that ranks above its bucket's lowest, and loses none until the
bucket is full.

A sampled pair is one word: rank (5 bits), register, and as much of the key's hash as still fits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import Counts, Words
from flowcube_sketches.cardinality import draw
from flowcube_sketches.hashing import Hashes, mix, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.key_rows import copy_key, same_key
from flowcube_sketches.registers import MAX_RANK, Registers
from flowcube_sketches.vectors import bits, count_ones, least, load, store, trailing_zeros

RANK_SHIFT = 27
_FRACTION = 16
"""Running counts are kept in sixteenths."""


class Tables(NamedTuple):
    sample: NDArray[np.uint32]
    """A row of sixteen for each bucket; 0 is empty."""
    taken: NDArray[np.uint8]
    keys: Words
    hashes: Hashes
    registers: Registers
    missed: Counts
    counts: Counts
    """A running estimate, to which each raised register adds the inverse of the chance that it had."""
    chances: Counts
    """The sum of 2^(31 - rank) over the registers."""
    gains: Counts
    """What the count gained of late: it loses an eighth at each sweep."""
    lookup: NDArray[np.int32]
    """Seats by hash, with linear probing; -1 is empty."""


@inline
def _tag_bits(tables: Tables) -> int:
    return int(RANK_SHIFT - trailing_zeros(tables.registers.shape[1]))


@inline
def _bucket(tables: Tables, hashed: np.uint64) -> int:
    return int(np.int64(spread(hashed, len(tables.sample))))


@inline
def _tag(tables: Tables, hashed: np.uint64) -> int:
    return int(np.int64(hashed)) & (1 << _tag_bits(tables)) - 1


@inline
def _offer(tables: Tables, hashed: np.uint64, register: int, rank: int) -> bool:
    """Put a pair into the sample, unless it is there or ranks too low."""
    bucket = _bucket(tables, hashed)
    pair = rank << RANK_SHIFT | register << _tag_bits(tables) | _tag(tables, hashed)
    pairs = load(tables.sample, bucket * 16, 16)
    lowest = least(pairs)
    if pair <= lowest or bits(pairs == pair):
        return False
    tables.sample[bucket, trailing_zeros(bits(pairs == lowest))] = pair
    return True


@inline
def _samples_of(tables: Tables, hashed: np.uint64) -> int:
    """A bit for each place in its bucket that holds a pair of this key."""
    pairs = load(tables.sample, _bucket(tables, hashed) * 16, 16)
    return int(bits((pairs & (1 << _tag_bits(tables)) - 1) == _tag(tables, hashed)) & bits(pairs != 0))


@inline
def _lost_per_sample(tables: Tables, bucket: int) -> float:
    """How many pairs a bucket has turned away for each one that it holds."""
    lowest = least(load(tables.sample, bucket * 16, 16))
    rank, position = lowest >> RANK_SHIFT, (lowest & (1 << RANK_SHIFT) - 1) / (1 << RANK_SHIFT)
    return float((1 << rank) / (2 - position) - 1) if rank else 0.0


@inline
def _most_lost(tables: Tables, bucket: int, samples: int) -> int:
    """The upper end of the Poisson interval of what a key with so many samples has lost."""
    return math.ceil((samples + 2 * math.sqrt(samples) + 3.7) * _lost_per_sample(tables, bucket))


@inline
def _find(tables: Tables, words: Words, row: int, hashed: np.uint64) -> int:
    """A key's seat, or -1."""
    place = np.int64(spread(hashed, len(tables.lookup)))
    while True:
        seat = tables.lookup[place]
        if seat < 0 or (tables.hashes[seat] == hashed and same_key(tables.keys, seat, words, row)):
            return int(seat)
        place -= 1  # A negative place counts from the end, and the index is never full.


@inline
def _enter(tables: Tables, seat: int) -> None:
    place = np.int64(spread(tables.hashes[seat], len(tables.lookup)))
    while tables.lookup[place] >= 0:
        place -= 1
    tables.lookup[place] = seat


@kernel
def reindex(tables: Tables) -> None:
    tables.lookup[:] = -1
    for seat in range(len(tables.taken)):
        if tables.taken[seat]:
            _enter(tables, seat)


@inline
def _record(tables: Tables, seat: int, register: int, rank: int) -> None:
    before = tables.registers[seat, register]
    if rank > before:
        tables.registers[seat, register] = rank
        gain = int(_FRACTION * (tables.registers.shape[1] << MAX_RANK) / tables.chances[seat])
        tables.counts[seat] += gain
        tables.gains[seat] += gain
        tables.chances[seat] -= (1 << MAX_RANK - before) - (1 << MAX_RANK - rank)


@kernel
def _admit(tables: Tables, seat: int, words: Words, row: int, hashed: np.uint64) -> None:
    """Give a key a free seat, and start its registers from its samples."""
    size, bucket, places = tables.registers.shape[1], _bucket(tables, hashed), _samples_of(tables, hashed)
    copy_key(tables.keys, seat, words, row)
    tables.taken[seat], tables.hashes[seat] = 1, hashed
    tables.counts[seat], tables.gains[seat], tables.chances[seat] = 0, 0, size << MAX_RANK
    tables.missed[seat] = _most_lost(tables, bucket, count_ones(places))
    _enter(tables, seat)
    while places:
        pair = tables.sample[bucket, trailing_zeros(places)]
        _record(tables, seat, pair >> _tag_bits(tables) & size - 1, pair >> RANK_SHIFT)
        places &= places - 1


@kernel
def _spill(tables: Tables, hashed: np.uint64, registers: Registers, row: int) -> None:
    """Move a row of registers into the sample."""
    size = registers.shape[1]
    for start in range(0, size, 64):
        ranks = load(registers, row * size + start, 64)
        used = bits(ranks != 0)
        while used:
            register = start + trailing_zeros(used)
            _offer(tables, hashed, register, registers[row, register])
            used &= used - 1
        store(registers, row * size + start, ranks & 0)


@inline
def _score(value: int, seat: int) -> int:
    """Orders seats by a value, with no ties."""
    return min(max(value, 0), 2**36) << 24 | seat


@inline
def _cut(scores: Counts, wanted: int) -> int:
    """A number that exactly `wanted` scores are below, by bisection."""
    low, high = 0, 2**62
    while True:
        middle, below = (low + high) >> 1, 0
        for seat in range(len(scores)):
            below += scores[seat] < middle
        if below == wanted:
            return middle
        low, high = (middle, high) if below < wanted else (low, middle)


@kernel
def _sweep(tables: Tables, scores: Counts) -> None:
    """Free a quarter of the seats. The larger half stays, and of the rest those that grow fastest.

    So a key that starts late needs only a higher rate than the smallest residents, not a higher count.
    """
    seats = len(scores)
    for seat in range(seats):
        scores[seat] = _score(tables.counts[seat], seat)
    large = _cut(scores, seats // 2)
    for seat in range(seats):
        scores[seat] = _score(tables.gains[seat], seat) if scores[seat] < large else 2**62
        tables.gains[seat] -= tables.gains[seat] + 7 >> 3
    fast = _cut(scores, seats // 4)
    for seat in range(seats):
        if scores[seat] < fast:
            _spill(tables, tables.hashes[seat], tables.registers, seat)
            tables.taken[seat] = 0
    reindex(tables)


@kernel
def add(tables: Tables, words: Words, hashes: Hashes, value_hashes: Hashes, scores: Counts) -> None:
    """Record pairs. `scores` is scratch space, one for each seat."""
    free = 0
    for row in range(len(words)):
        hashed = hashes[row]
        # Ranks depend on the key too, or one lucky value that comes with many keys would fill the sample.
        register, rank = draw(mix(value_hashes[row] + hashed * np.uint64(3)), tables.registers.shape[1])
        seat = _find(tables, words, row, hashed)
        if seat >= 0:
            _record(tables, seat, register, rank)
        elif _offer(tables, hashed, register, rank):
            while tables.taken[free]:
                free += 1
                if free == len(scores):
                    _sweep(tables, scores)
                    free = 0
            _admit(tables, free, words, row, hashed)


@kernel
def locate(tables: Tables, words: Words, hashes: Hashes, seats: Counts, counts: Counts) -> None:
    """Each key's seat or -1, and the three rows of `counts`: lower, estimate and upper as the sample has them."""
    for row in range(len(words)):
        seats[row] = _find(tables, words, row, hashes[row])
        bucket, samples = _bucket(tables, hashes[row]), count_ones(_samples_of(tables, hashes[row]))
        counts[0, row] = samples
        counts[1, row] = samples + int(samples * _lost_per_sample(tables, bucket) + 0.5)
        counts[2, row] = samples + _most_lost(tables, bucket, samples)


@kernel
def floor(tables: Tables, seated: Counts) -> int:
    """The highest upper end of any key without a seat. `seated` is scratch space: a zero for each bucket."""
    for seat in range(len(tables.taken)):
        if tables.taken[seat]:
            seated[_bucket(tables, tables.hashes[seat])] |= _samples_of(tables, tables.hashes[seat])
    highest, tag_mask = 0, (1 << _tag_bits(tables)) - 1
    for bucket in range(len(seated)):
        pairs = load(tables.sample, bucket * 16, 16)
        others, samples = bits(pairs != 0) & ~seated[bucket], 0
        while others:
            alike = others & bits(((pairs ^ tables.sample[bucket, trailing_zeros(others)]) & tag_mask) == 0)
            others, samples = others ^ alike, max(samples, count_ones(alike))
        highest = max(highest, samples + _most_lost(tables, bucket, samples))
    return highest


@kernel
def refill(tables: Tables, words: Words, hashes: Hashes, registers: Registers) -> None:
    """Seat keys, in order, in tables that have only a sample. Those left over go to the sample."""
    for row in range(len(words)):
        if row < len(tables.taken):
            _admit(tables, row, words, row, hashes[row])
            for register in range(registers.shape[1]):
                _record(tables, row, register, registers[row, register])
        else:
            _spill(tables, hashes[row], registers, row)
