"""The heaviest keys by Space-Saving, run in buckets of sixteen seats so that an update needs no heap.

A key without a seat takes that of its bucket's smallest resident, and inherits that count as its possible error.
So the smallest count in a bucket bounds every key that is not in it.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flowcube_sketches.arrays import Counts, Words, aligned_zeros, read_only, whole_number, words_as_keys
from flowcube_sketches.base import CountingSketch
from flowcube_sketches.counting_sizing import top_k_bucket_bytes
from flowcube_sketches.hashing import Hashes, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.key_rows import copy_key, same_key
from flowcube_sketches.ranking import Ranking, Top
from flowcube_sketches.vectors import bits, least, load, trailing_zeros


class _Seats(NamedTuple):
    tags: NDArray[np.uint32]
    """Part of the key's hash, made odd; 0 where the seat is free."""
    keys: Words
    uppers: Counts
    errors: Counts


@inline
def _first_seat(seats: _Seats, hashed: np.uint64) -> int:
    return int(np.int64(spread(hashed, len(seats.tags) // 16))) * 16


@inline
def _tag(hashed: np.uint64) -> np.uint32:
    return np.uint32(hashed | np.uint64(1))


@inline
def _find(seats: _Seats, words: Words, row: int, hashed: np.uint64) -> int:
    """A key's seat, or -1."""
    first = _first_seat(seats, hashed)
    alike = bits(load(seats.tags, first, 16) == _tag(hashed))
    while alike:
        seat = first + trailing_zeros(alike)
        if same_key(seats.keys, seat, words, row):
            return int(seat)
        alike &= alike - 1
    return -1


@inline
def _displace(seats: _Seats, words: Words, row: int, hashed: np.uint64) -> int:
    """Put a key on the seat with the smallest count in its bucket, leaving that count."""
    first = _first_seat(seats, hashed)
    uppers = load(seats.uppers, first, 16)
    smallest = least(uppers)
    seat = first + trailing_zeros(bits(uppers == smallest))
    copy_key(seats.keys, seat, words, row)
    seats.tags[seat], seats.errors[seat] = _tag(hashed), smallest
    return int(seat)


@kernel
def _add(seats: _Seats, words: Words, hashes: Hashes, weights: Counts) -> None:
    for row in range(len(words)):
        if weights[row]:
            seat = _find(seats, words, row, hashes[row])
            if seat < 0:
                seat = _displace(seats, words, row, hashes[row])
            seats.uppers[seat] += weights[row]


@kernel
def _read(seats: _Seats, words: Words, hashes: Hashes, lower: Counts, upper: Counts) -> None:
    for row in range(len(words)):
        seat = _find(seats, words, row, hashes[row])
        if seat < 0:
            lower[row], upper[row] = 0, least(load(seats.uppers, _first_seat(seats, hashes[row]), 16))
        else:
            lower[row], upper[row] = seats.uppers[seat] - seats.errors[seat], seats.uppers[seat]


@kernel
def _keep_largest(seats: _Seats, words: Words, hashes: Hashes, lower: Counts, upper: Counts) -> None:
    for row in range(len(words)):
        outweighs = upper[row] > least(load(seats.uppers, _first_seat(seats, hashes[row]), 16))
        if outweighs and _find(seats, words, row, hashes[row]) < 0:
            seat = _displace(seats, words, row, hashes[row])
            seats.uppers[seat], seats.errors[seat] = upper[row], upper[row] - lower[row]


class TopKSketch(CountingSketch, Ranking):
    """Keeps every key that has more than a sixteenth of its bucket's weight, with bounds on its count."""

    _KIND = "top-k"

    def __init__(self, memory: int = 2**20, key_dtype: DTypeLike = np.uint32, seed: int | None = None) -> None:
        super().__init__(memory, key_dtype, seed)
        bucket = top_k_bucket_bytes(self.key_dtype.itemsize)
        seats = whole_number("memory", self.memory, bucket) // bucket * 16
        self._seats = _Seats(
            tags=aligned_zeros(seats, np.uint32),
            keys=np.zeros((seats, self._width), np.uint32),
            uppers=aligned_zeros(seats, np.int64),
            errors=np.zeros(seats, np.int64),
        )

    def residents(self) -> Top:
        """Each key that has a seat, in no order."""
        _, words, uppers, errors = self._seats
        taken, floor = uppers > 0, int(uppers.reshape(-1, 16).min(axis=1).max())
        return Top(words_as_keys(words, self.key_dtype)[taken], (uppers - errors)[taken], uppers[taken], floor)

    def _add(self, words: Words, weights: Counts) -> None:
        _add(self._seats, words, self._hashes(words), weights)

    def _bounds(self, words: Words) -> tuple[Counts, Counts]:
        lower, upper = np.empty((2, len(words)), np.int64)
        _read(self._seats, words, self._hashes(words), lower, upper)
        return lower, upper

    def _tables(self) -> tuple[NDArray[Any], ...]:
        return self._seats

    def _merged(self, other: Self) -> Self:
        words = read_only(np.vstack([sketch._seats.keys[sketch._seats.uppers > 0] for sketch in (self, other)]))
        lower, upper = np.add(self._bounds(words), other._bounds(words))
        merged = self._empty()
        _keep_largest(merged._seats, words, self._hashes(words), lower, upper)
        return merged
