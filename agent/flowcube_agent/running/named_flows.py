"""Exact counters for the flows that an intent names."""

import copy
from typing import Self

import numpy as np

from flowcube_sketches.arrays import Counts, Keys, key_words
from flowcube_sketches.hashing import hash_keys, secret_of


class FlowCounters:
    def __init__(self, keys: Keys, seed: int) -> None:
        self.keys, self.counts = keys, np.zeros(len(keys), np.int64)
        self._secret = secret_of(seed)
        hashes = self._hashes(keys)
        self._order = np.argsort(hashes)
        self._sorted = hashes[self._order]

    def update(self, keys: Keys, weights: Counts) -> None:
        hashes = self._hashes(keys)
        places = np.searchsorted(self._sorted[:-1], hashes)
        (likely,) = np.nonzero(self._sorted[places] == hashes)
        flows = self._order[places[likely]]
        same = (key_words(keys[likely], keys.dtype) == key_words(self.keys[flows], keys.dtype)).all(axis=1)
        np.add.at(self.counts, flows[same], weights[likely[same]])

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged.counts = self.counts + other.counts
        return merged

    def _hashes(self, keys: Keys) -> np.typing.NDArray[np.uint64]:
        return hash_keys(key_words(keys, keys.dtype), self._secret)
