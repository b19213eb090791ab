"""Other ways to count keys from Python, behind the sketches' `update` and `query`.

`update` takes what `prepare` returns, so that turning an array into Python objects is not part of a rival's time.
"""

from collections import deque
from typing import Any

import datasketches
import heavykeeper
import numpy as np
from numpy.typing import NDArray

from benchmarks.streams import Stream
from flowcube_sketches.hashing import spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.vectors import prefetch

Counts = NDArray[np.int64]


class DataSketchesCountMin:
    """Three rows of 8-byte counters."""

    prepare = staticmethod(np.ndarray.tolist)

    def __init__(self, memory: int) -> None:
        self._sketch = datasketches.count_min_sketch(3, memory // 24)

    def update(self, keys: list[int]) -> None:
        deque(map(self._sketch.update, keys), maxlen=0)

    def query(self, keys: Stream) -> Counts:
        return np.array([self._sketch.get_estimate(key) for key in keys.tolist()], np.int64)


class DataSketchesFrequentItems(DataSketchesCountMin):
    """A slot has a pointer, a count and two bytes of state. The keys that it points to are not charged."""

    def __init__(self, memory: int) -> None:
        self._sketch = datasketches.frequent_items_sketch(round(np.log2(memory / 18)))


class HeavyKeeper:
    """Four rows of 16-byte buckets. Its list of the top 1,000 keys is not charged."""

    def __init__(self, memory: int) -> None:
        self._sketch = heavykeeper.HeavyKeeper(1000, memory // 64, 4, 0.9)

    @staticmethod
    def prepare(keys: Stream) -> list[str]:
        flows, places = np.unique(keys, return_inverse=True)
        names: list[str] = np.array([str(flow) for flow in flows.tolist()], object)[places].tolist()
        return names

    def update(self, keys: list[str]) -> None:
        self._sketch.add_bulk(keys)

    def query(self, keys: Stream) -> Counts:
        return np.array([self._sketch.count(str(key)) for key in keys.tolist()], np.int64)


@inline
def _home(table: NDArray[np.uint32], key: np.uint32) -> int:
    return int(np.int64(spread(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15), len(table))))


@kernel
def _count(table: NDArray[np.uint32], keys: Stream) -> None:
    for row in range(len(keys)):
        prefetch(table, 2 * _home(table, keys[min(row + 32, len(keys) - 1)]))
        key, slot = keys[row], _home(table, keys[row])
        while (table[slot, 0] != key) & (table[slot, 1] != 0):
            slot -= 1
        table[slot, 0] = key
        table[slot, 1] += 1


class ExactTable:
    """Open addressing at half load, with 4-byte keys and counts. It is told the number of flows, so it never grows."""

    def __init__(self, flows: int) -> None:
        self._table = np.full((2 * flows, 2), 0, np.uint32)  # Unlike np.zeros, this maps its pages now.
        self.nbytes = self._table.nbytes

    def update(self, keys: Stream) -> None:
        _count(self._table, keys)


RIVALS: dict[str, Any] = {
    "datasketches count-min": DataSketchesCountMin,
    "datasketches frequent items": DataSketchesFrequentItems,
    "heavykeeper": HeavyKeeper,
}
