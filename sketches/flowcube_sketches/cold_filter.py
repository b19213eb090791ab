"""Cold Filter (Zhou et al., 2018): small counters absorb the many small flows, so a second stage sees only the rest."""

from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flowcube_sketches.arrays import Counts, Keys, Words, whole_number
from flowcube_sketches.bursts import Rows
from flowcube_sketches.cold_kernels import FIRST_LAYER_MOST, Layers, read, sift
from flowcube_sketches.counting_sizing import COLD_STAGE_SHARE, LEAST_MEMORY, stage_bytes
from flowcube_sketches.errors import InputError
from flowcube_sketches.framing import Frame
from flowcube_sketches.ranking import Ranking, Top
from flowcube_sketches.staged import StagedSketch

_STAGES = {"count_min": "CountMinSketch", "elastic": "ElasticSketch", "pyramid": "PyramidSketch", "top_k": "TopKSketch"}
"""Modules and their classes. Only the chosen one is loaded."""
_FRONT_SHARE = 0.13
_FIRST_LAYER_SHARE = 0.78


class ColdFilter(StagedSketch, Ranking):
    """A filter that holds the first `threshold` of each key's weight, and a second stage that counts the rest.

    `stage` is "count_min", "elastic", "pyramid" or "top_k". `memory` is for both, and `stage_memory` is the stage's
    part: by default half for a stage with keys, and otherwise 8% (more in a small filter). The second layer has
    8-bit counters up to the default threshold, and 16-bit ones above it.
    """

    _KIND = "cold-filter"
    _LEAST_MEMORY = 4 * LEAST_MEMORY
    _OPTIONS = ("stage", "stage_memory", "threshold")

    def __init__(
        self,
        memory: int = 2**20,
        key_dtype: DTypeLike = np.uint32,
        seed: int | None = None,
        *,
        stage: str = "count_min",
        stage_memory: int | None = None,
        threshold: int = FIRST_LAYER_MOST + 255,
    ) -> None:
        super().__init__(memory, key_dtype, seed)
        if not isinstance(stage, str) or stage not in _STAGES:
            raise InputError(f"stage must be one of {', '.join(map(repr, _STAGES))}, not {stage!r}")
        stage_type = getattr(import_module(f"flowcube_sketches.{stage}"), _STAGES[stage])
        if stage_memory is None:
            stage_memory = stage_bytes(self.memory, 0.5 if issubclass(stage_type, Ranking) else COLD_STAGE_SHARE)
        self.stage = stage
        self.stage_memory = whole_number("stage_memory", stage_memory, 0, self.memory - LEAST_MEMORY)
        self.threshold = whole_number("threshold", threshold, FIRST_LAYER_MOST + 1, FIRST_LAYER_MOST + 65535)
        try:
            rest = self._set_stage(stage_type(self.stage_memory, self.key_dtype, self.seed), _FRONT_SHARE)
        except InputError as error:
            raise InputError(f"stage_memory is too small for the {stage} stage: {error}") from None
        first = np.zeros(int(rest * _FIRST_LAYER_SHARE) // 8, np.int64)
        counter = np.min_scalar_type(self.threshold - FIRST_LAYER_MOST)
        second = np.zeros((rest - first.nbytes) // counter.itemsize, counter)
        self._filter = Layers(first, second, self.threshold - FIRST_LAYER_MOST)

    def residents(self) -> Top:
        """The keys that the stage stores, in no order."""
        if not isinstance(self._stage, Ranking):
            raise InputError(f"the {self.stage} stage stores no keys; use stage='top_k' or 'elastic'")
        self._flush()
        keys, _, _, floor = self._stage.residents()
        return Top(keys, *self.bounds(keys), min(floor + self.threshold * self._parts, self.total))

    def heavy_hitters(self, threshold: float) -> tuple[Keys, Counts]:
        listed, hidden = super().heavy_hitters(threshold), self.threshold * self._parts
        if threshold <= hidden:
            raise InputError(f"the filter hides keys of up to {hidden:,}, so the threshold must be above that")
        return listed

    @classmethod
    def _options(cls, frame: Frame) -> dict[str, Any]:
        return {"stage": frame.text("stage"), **{name: frame.integer(name) for name in ("stage_memory", "threshold")}}

    def _layers(self) -> tuple[NDArray[Any], ...]:
        return self._filter.first, self._filter.second

    def _sift(self, rows: Rows) -> int:
        return sift(self._filter, self._secret, rows)

    def _held(self, words: Words) -> Counts:
        held = np.empty(len(words), np.int64)
        read(self._filter, self._hashes(words), held)
        return held

    def _cold_upper(self, held: Counts) -> Counts:
        return np.where(held < FIRST_LAYER_MOST, held, self._plus(held, FIRST_LAYER_MOST * (self._parts - 1)))

    def _sum_layers(self, one: Self, other: Self) -> None:
        ours, theirs, sums = one._filter, other._filter, self._filter
        for shift in 0, 4:
            counters = (ours.first.view(np.uint8) >> shift & 15) + (theirs.first.view(np.uint8) >> shift & 15)
            sums.first.view(np.uint8)[:] |= np.minimum(counters, FIRST_LAYER_MOST) << shift
        sums.second[:] = ours.second + np.minimum(theirs.second, sums.second_most - ours.second)
