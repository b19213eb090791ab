"""Elastic Sketch in its hardware form: a model of what a data plane does, and the reader of what it leaves behind."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from flowcube_sketches import hardware_kernels
from flowcube_sketches.arrays import Counts, checked_key_dtype, checked_weights, key_words
from flowcube_sketches.errors import InputError, LimitError
from flowcube_sketches.hardware_kernels import Cells, Geometry
from flowcube_sketches.hardware_shape import TALLIES, HardwareShape
from flowcube_sketches.ranking import Ranking, Top


class HardwareSketch(Ranking):
    """Give it the `cells` of a device to read them, or none to count as that device would.

    The device's key is the first `shape.key_bytes` bytes of a `key_dtype` item, read as one big-endian number.
    """

    def __init__(self, shape: HardwareShape, key_dtype: DTypeLike, seed: int, cells: Cells | None = None) -> None:
        self.shape, self.key_dtype, self.seed = shape, checked_key_dtype(key_dtype), seed
        self.cells = np.zeros(shape.cells, np.uint64) if cells is None else np.array(cells, np.uint64)
        if self.cells.shape != (shape.cells,) or self.key_dtype.itemsize < shape.key_bytes:
            raise InputError(f"{self.cells.size:,} cells with keys of {self.key_dtype} do not fit {shape}")
        self._geometry = Geometry(*(getattr(shape, name) for name in Geometry._fields))
        self._buckets = self.cells[: shape.light_start].reshape(-1, TALLIES + shape.words)
        self._light = self.cells[shape.light_start : shape.cold_start].reshape(shape.light_rows, -1)

    @property
    def nbytes(self) -> int:
        """On the device."""
        return self.shape.nbytes

    @property
    def total(self) -> int:
        """All weight that was inserted."""
        return int(self._buckets[:, 0].sum()) + int(self._light[0].sum()) + self._held_back

    def adds_up_to(self, total: int) -> bool:
        """Whether the cells hold exactly that weight. It fails if one wrapped, or changed while they were read."""
        return self.total == total <= self.shape.max_total and len(set(self._light.sum(axis=1).tolist())) == 1

    def update(self, keys: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Count packets one by one, in order."""
        words = self._words(keys)
        amounts, total = checked_weights(weights, len(words), self.total)
        if total > self.shape.max_total:
            raise LimitError(f"these cells can count a total of {self.shape.max_total:,}, not {total:,}")
        each = np.ones(len(words), np.uint64) if weights is None else amounts.astype(np.uint64)
        hardware_kernels.insert(self.cells, self._geometry, np.uint64(self.seed), words, each)

    def bounds(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        """The true count of each key lies within these."""
        lower, _, upper = self._look_up(keys)
        return lower, upper

    def query(self, keys: ArrayLike) -> Counts:
        """Estimates, within the bounds."""
        _, estimates, _ = self._look_up(keys)
        return estimates

    def residents(self) -> Top:
        """Each key that has a seat, once. Any other key is all in the Cold Filter and the light part."""
        shape = self.shape
        words = self._buckets[self._buckets[:, 0] != 0, : TALLIES - 1 : -1].astype(">u8", order="C")
        padded = words.view(np.uint8).reshape(-1, shape.words, 8)[:, :, 8 - shape.cell_bytes :]
        rows = np.zeros((len(words), self.key_dtype.itemsize), np.uint8)
        rows[:, : shape.key_bytes] = padded.reshape(-1, shape.words * shape.cell_bytes)[:, -shape.key_bytes :]
        keys = np.unique(rows.view((np.void, rows.shape[1]))[:, 0]).view(self.key_dtype)
        cold = min(sum(2**bits - 1 for bits in shape.cold_bits), self._held_back)
        return Top(keys, *self.bounds(keys), int(self._light.max(axis=1).min()) + cold)

    @property
    def _held_back(self) -> int:
        return int(self.cells[-1]) if self.shape.cold_width else 0

    def _look_up(self, keys: ArrayLike) -> tuple[Counts, ...]:
        words = self._words(keys)
        counts = np.empty((3, len(words)), np.uint64)
        hardware_kernels.look_up(self.cells, self._geometry, np.uint64(self.seed), words, counts)
        return tuple(counts.view(np.int64))

    def _words(self, keys: ArrayLike) -> Cells:
        """Keys as new rows of cells, lowest first."""
        shape = self.shape
        rows = key_words(keys, self.key_dtype).view(np.uint8)
        lowest_first = np.zeros((len(rows), shape.words * shape.cell_bytes), np.uint8)
        lowest_first[:, : shape.key_bytes] = rows[:, shape.key_bytes - 1 :: -1]
        cells = np.zeros((len(rows), shape.words, 8), np.uint8)
        cells[:, :, : shape.cell_bytes] = lowest_first.reshape(-1, shape.words, shape.cell_bytes)
        return cells.view("<u8")[:, :, 0]
