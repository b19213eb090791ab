"""Cold Filter (Zhou et al., 2018): small counters absorb the many small flows, so a second stage sees only the rest."""

from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flowcube_sketches.arrays import Counts, Keys, Words, aligned_zeros, whole_number, words_as_keys
from flowcube_sketches.bursts import BATCH, GatheringSketch, Rows
from flowcube_sketches.cold_kernels import FIRST_LAYER_MOST, Layers, read, sift
from flowcube_sketches.errors import InputError
from flowcube_sketches.framing import Frame
from flowcube_sketches.hashing import secret_of

_STAGES = {
    "count_min": "CountMinSketch",
    "elastic": "ElasticSketch",
    "pyramid": "PyramidSketch",
    "top_k": "TopKSketch",
}
_FRONT_SHARE = 0.13
_FIRST_LAYER_SHARE = 0.78
_LEAST_PART = 1024


class ColdFilter(GatheringSketch):
    """A filter that holds the first `threshold` of each key's weight, and a second stage that counts the rest.

    `stage` is "count_min", "elastic", "pyramid" or "top_k". `memory` is for both, and `stage_memory` is the stage's
    part: by default 8% for a stage without keys, and half for one with keys.
    """

    _KIND = "cold-filter"
    _LEAST_MEMORY = 4 * _LEAST_PART
    _OPTIONS = ("stage", "stage_memory", "threshold")

    def __init__(
        self,
        memory: int,
        key_dtype: DTypeLike = np.uint32,
        seed: int | None = None,
        *,
        stage: str = "count_min",
        stage_memory: int | None = None,
        threshold: int = FIRST_LAYER_MOST + 255,
    ) -> None:
        memory = whole_number("memory", memory, self._LEAST_MEMORY)
        if not isinstance(stage, str) or stage not in _STAGES:
            raise InputError(f"stage must be one of {', '.join(map(repr, _STAGES))}, not {stage!r}")
        stage_type = getattr(import_module(f"flowcube_sketches.{stage}"), _STAGES[stage])
        if stage_memory is None:
            stage_memory = memory // 2 if hasattr(stage_type, "heavy_hitters") else max(_LEAST_PART, memory * 8 // 100)
        self.stage = stage
        self.stage_memory = whole_number("stage_memory", stage_memory, 0, memory - _LEAST_PART)
        self.threshold = whole_number("threshold", threshold, FIRST_LAYER_MOST + 1, FIRST_LAYER_MOST + 65535)
        super().__init__(memory, key_dtype, seed, _FRONT_SHARE * (1 - self.stage_memory / memory))
        try:
            self._stage = stage_type(self.stage_memory, self.key_dtype, self.seed)
        except InputError as error:
            raise InputError(f"stage_memory is too small for the {stage} stage: {error}") from None
        # A secret of its own, so that keys which collide here do not collide in the stage too.
        self._secret = secret_of(self.seed ^ 0xC01D)
        self._merges = np.zeros(1, np.int64)
        rest = self.memory - self.stage_memory - self._front_bytes - self._merges.nbytes
        first = aligned_zeros(int(rest * _FIRST_LAYER_SHARE) // 8, np.int64)
        counter = np.min_scalar_type(self.threshold - FIRST_LAYER_MOST)
        second = np.zeros((rest - first.nbytes) // counter.itemsize, counter)
        self._layers = Layers(first, second, self.threshold - FIRST_LAYER_MOST, self._secret)

    @property
    def nbytes(self) -> int:
        return super().nbytes + int(self._stage.nbytes)

    def heavy_hitters(self, threshold: int) -> tuple[Keys, Counts]:
        """The stage's keys with an estimate of at least `threshold`, largest first, and their estimates."""
        held = self.threshold * (1 + int(self._merges[0]))
        if not hasattr(self._stage, "heavy_hitters"):
            raise InputError(f"the {self.stage} stage stores no keys; use stage='top_k' or 'elastic'")
        if not threshold > held:
            raise InputError(f"the filter hides keys of up to {held:,}, so the threshold must be above that")
        self._flush()
        keys, _ = self._stage.heavy_hitters(threshold - held)
        counts = self.query(keys)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= threshold)]
        return keys[order], counts[order]

    def _add_gathered(self, rows: Rows) -> None:
        passed = sift(self._layers, rows, *np.empty((2, BATCH), np.uint64))
        self._stage.update(words_as_keys(rows.keys[:passed], self.key_dtype), rows.weights[:passed])

    def _bounds(self, words: Words) -> tuple[Counts, Counts]:
        lower, first, second = np.zeros((3, len(words)), np.int64)
        read(self._layers, self._hashes(words), first, second)
        # A full counter may have been full in each of the filters that were merged into this one.
        parts, warm = 1 + int(self._merges[0]), first == FIRST_LAYER_MOST
        hot = warm & (second == self._layers.second_most)
        upper = np.where(warm, self._plus(second, FIRST_LAYER_MOST * parts), first)
        lower[hot], passed = self._stage.bounds(words_as_keys(words[hot], self.key_dtype))
        upper[hot] = self._plus(passed, self.threshold * parts)
        return lower, upper

    def _plus(self, counts: Counts, held: int) -> Counts:
        """A sum that stops at the total, and so cannot wrap."""
        return counts + np.minimum(min(held, self.total), self.total - counts)

    def _tables(self) -> tuple[NDArray[Any], ...]:
        return self._merges, self._layers.first, self._layers.second

    def _trailer(self) -> bytes:
        return bytes(self._stage.to_bytes())

    @classmethod
    def _options(cls, frame: Frame) -> dict[str, Any]:
        return {"stage": frame.text("stage"), **{name: frame.integer(name) for name in ("stage_memory", "threshold")}}

    def _restore(self, frame: Frame) -> None:
        super()._restore(frame)
        made, self._stage = self._stage, self._stage.from_bytes(frame.remainder())
        alike = (made.key_dtype, made.seed) == (self._stage.key_dtype, self._stage.seed)
        frame.require(alike and self._stage.total <= self.total, "its stage belongs to another filter")
        frame.require(0 <= self._merges[0] <= self.total, "its number of merges is out of range")

    def _merged(self, other: Self) -> Self:
        merged = self._empty()
        merged._stage = self._stage.merge(other._stage)
        merged._merges[:] = self._merges + other._merges + bool(self.total and other.total)
        ours, theirs, layers = self._layers, other._layers, merged._layers
        for shift in 0, 4:
            sums = (ours.first.view(np.uint8) >> shift & 15) + (theirs.first.view(np.uint8) >> shift & 15)
            layers.first.view(np.uint8)[:] |= np.minimum(sums, FIRST_LAYER_MOST) << shift
        layers.second[:] = ours.second + np.minimum(theirs.second, layers.second_most - ours.second)
        return merged
