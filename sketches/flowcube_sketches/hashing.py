"""The seeded hash family of all software sketches.

Secret numbers enter before anything is mixed, so a sender who does not know the seed cannot craft keys that collide.
A key of one word is scrambled, reversibly, into the upper half of its hash. The words of a longer key are multiplied
in pairs and summed (NH, from Black et al.'s UMAC), and a fixed mixer makes all 64 bits usable.
"""

import hashlib
import secrets

import numpy as np
from numpy.typing import NDArray

from flowcube_sketches.arrays import MAX_KEY_BYTES, Index, Words, whole_number
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.vectors import Vector, lane_sum, load, load_first, reinterpret

Hashes = NDArray[np.uint64]
Secret = NDArray[np.uint32]

_PROCESS_SEED = secrets.randbits(64)
_HALF = np.uint64(32)
_FACTORS = np.uint32(0x7FEB352D), np.uint32(0x846CA68B)


def checked_seed(seed: int | None) -> int:
    """A 64-bit seed. Without one, all sketches of a process share a random one, so that they can be merged."""
    return _PROCESS_SEED if seed is None else whole_number("seed", seed, 0, 2**64 - 1)


def secret_of(seed: int) -> Secret:
    """An odd secret number for each word that a key can have."""
    stream = hashlib.shake_128(seed.to_bytes(8, "little")).digest(MAX_KEY_BYTES)
    return np.frombuffer(stream, np.uint32) | np.uint32(1)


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
def _stir(word: np.uint32, factor: np.uint32) -> np.uint32:
    return np.uint32(np.uint32(word ^ (word >> 16)) * factor)


@inline
def scramble(word: np.uint32, secret: Secret) -> np.uint32:
    """The upper half of the hash of a one-word key."""
    hidden = np.uint32(np.uint32(word ^ secret[0]) * secret[1])
    return _stir(_stir(hidden, _FACTORS[0]), _FACTORS[1])


def unscramble(words: Words, secret: Secret) -> Words:
    """The inverse of `scramble`."""
    for factor in reversed(_FACTORS):
        words = words * np.uint32(pow(int(factor), -1, 2**32))
        words ^= words >> 16
    return words * np.uint32(pow(int(secret[1]), -1, 2**32)) ^ np.uint32(secret[0])


@inline
def complete(upper: np.uint32, secret: Secret) -> np.uint64:
    """The whole hash of a one-word key, from its upper half."""
    lower = _stir(_stir(upper, secret[2]), _FACTORS[0])
    return np.uint64(upper) << _HALF | np.uint64(lower ^ (lower >> 16))


@inline
def hash_row(words: Words, row: Index, secret: Secret) -> np.uint64:
    """The hash of one key of several words. `hash_rows` is faster for many."""
    return mix(_multiplied(words, row, secret))


@inline
def hash_rows(words: Words, start: int, count: int, secret: Secret, hashes: Hashes) -> None:
    """Hash `count` keys from row `start` on into `hashes[:count]`."""
    if words.shape[1] == 1:
        for row in range(count):
            hashes[row] = complete(scramble(words.flat[np.uint64(start + row)], secret), secret)
    else:
        for row in range(count):
            hashes[row] = _multiplied(words, start + row, secret)
        for row in range(count):  # On its own, this loop becomes vector code.
            hashes[row] = mix(hashes[row])


@inline
def _multiplied(words: Words, row: Index, secret: Secret) -> np.uint64:
    width = words.shape[1]
    products = _pair_products(load_first(words, row * width, width, 16), load(secret, 0, 16))
    for word in range(16, width, 16):
        products += _pair_products(load_first(words, row * width + word, width - word, 16), load(secret, word, 16))
    return np.uint64(lane_sum(products))


@inline
def _pair_products(words: Vector, secret: Vector) -> Vector:
    pairs = reinterpret(words + secret, np.uint64)
    return (pairs & 0xFFFFFFFF) * (pairs >> 32)


@kernel
def _hash_all(words: Words, secret: Secret, hashes: Hashes) -> None:
    hash_rows(words, 0, len(words), secret, hashes)


def hash_keys(words: Words, secret: Secret) -> Hashes:
    """One hash for each row of `key_words`."""
    hashes = np.empty(len(words), np.uint64)
    _hash_all(words, secret, hashes)
    return hashes
