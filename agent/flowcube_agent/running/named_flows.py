"""Exact counters for the flows that an intent names."""

import copy
import functools
from typing import Self

import numpy as np

from flowcube_agent.running.packing import Key, key_dtype
from flowcube_collector.layout import Layout
from flowcube_sketches.arrays import Counts, Keys, key_words
from flowcube_sketches.hashing import hash_keys, secret_of


@functools.lru_cache(maxsize=256)
def named_keys(key: Key, flows: tuple[tuple[str, ...], ...]) -> Keys:
    layout, dtype = Layout(key), key_dtype(key)
    packed = (layout.pack(dict(zip(layout.fields, flow, strict=True))) for flow in flows)
    return np.frombuffer(b"".join(flow.ljust(dtype.itemsize, b"\0") for flow in packed), dtype)


class FlowCounters:
    """It has a sketch's methods, and knows only the keys that it was made with."""

    def __init__(self, keys: Keys, seed: int) -> None:
        self._secret = secret_of(seed)
        words = key_words(keys, keys.dtype)
        hashes = hash_keys(words, self._secret)
        order = np.argsort(hashes)
        self._words, self._hashes, self._counts = words[order], hashes[order], np.zeros(len(keys), np.int64)

    def update(self, keys: Keys, weights: Counts) -> None:
        found, counters = self._find(keys)
        np.add.at(self._counts, counters, weights[found])

    def query(self, keys: Keys) -> Counts:
        return self._counts[self._find(keys)[1]]

    def bounds(self, keys: Keys) -> tuple[Counts, Counts]:
        counts = self.query(keys)
        return counts, counts

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._counts = self._counts + other._counts
        return merged

    def _find(self, keys: Keys) -> tuple[Counts, Counts]:
        """Which of the keys are named, and their counters."""
        words = key_words(keys, keys.dtype)
        hashes = hash_keys(words, self._secret)
        counters = np.searchsorted(self._hashes[:-1], hashes)
        found = np.flatnonzero(self._hashes[counters] == hashes)
        found = found[(words[found] == self._words[counters[found]]).all(axis=1)]
        return found, counters[found]
