"""The seeded hash family of all software sketches.

A key's 32-bit words are multiplied by secret 64-bit numbers and summed, so a sender who does not know the seed
cannot craft keys that collide. A fixed mixer then makes all 64 bits usable. Zero words at the end change nothing.
"""

import hashlib
import secrets

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import MAX_KEY_BYTES, Words, whole_number
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.vectors import convert, lane_sum, load, load_first

Hashes = NDArray[np.uint64]

_PROCESS_SEED = secrets.randbits(64)
_HALF = np.uint64(32)
_ADDEND = MAX_KEY_BYTES // 4


def checked_seed(seed: int | None) -> int:
    """A 64-bit seed. Without one, all sketches of a process share a random one, so that they can be merged."""
    return _PROCESS_SEED if seed is None else whole_number("seed", seed, 0, 2**64 - 1)


def secret_of(seed: int) -> Hashes:
    """The multiplier of each word of a key, followed by a number to add."""
    stream = hashlib.shake_128(seed.to_bytes(8, "little")).digest(8 * (_ADDEND + 1))
    return np.frombuffer(stream, np.uint64) | np.uint64(1)


@inline
def mix(value: np.uint64) -> np.uint64:
    """A bijection in which every bit moves every other. `mix(hash + constant)` gives a key more hash bits."""
    value = (value ^ (value >> _HALF)) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> _HALF)) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ (value >> _HALF)


@inline
def spread(hashed: np.uint64, size: int) -> np.uint64:
    """An index below `size` (at most 2^32), from the upper half of a hash. It keeps the order of hashes."""
    return ((hashed >> _HALF) * np.uint64(np.uint32(size))) >> _HALF


@inline
def hash_word(word: np.uint32, secret: Hashes) -> np.uint64:
    """The hash of a key of up to four bytes."""
    return mix(word * secret[0] + secret[_ADDEND])


@inline
def hash_row(words: Words, row: int, secret: Hashes) -> np.uint64:
    """The hash of one key. `hash_rows` is faster for many."""
    return mix(_multiplied(words, row, secret))


@inline
def hash_rows(words: Words, start: int, count: int, secret: Hashes, hashes: Hashes) -> None:
    """Hash `count` keys from row `start` on into `hashes[:count]`."""
    if words.shape[1] == 1:
        for row in range(count):
            hashes[row] = hash_word(words.flat[np.uint64(start + row)], secret)
    else:
        for row in range(count):
            hashes[row] = _multiplied(words, start + row, secret)
        for row in range(count):  # On its own, this loop becomes vector code.
            hashes[row] = mix(hashes[row])


@inline
def _multiplied(words: Words, row: int, secret: Hashes) -> np.uint64:
    width = words.shape[1]
    products = convert(load_first(words, row * width, width, 16), np.uint64) * load(secret, 0, 16)
    for word in range(16, width, 16):
        part = load_first(words, row * width + word, width - word, 16)
        products += convert(part, np.uint64) * load(secret, word, 16)
    return np.uint64(lane_sum(products) + secret[_ADDEND])


@kernel
def _hash_all(words: Words, secret: Hashes, hashes: Hashes) -> None:
    hash_rows(words, 0, len(words), secret, hashes)


def hash_keys(words: Words, secret: Hashes) -> Hashes:
    """One hash for each row of `key_words`."""
    hashes = np.empty(len(words), np.uint64)
    _hash_all(words, secret, hashes)
    return hashes
