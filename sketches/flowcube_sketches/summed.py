"""Sketches that each saw a part of the traffic, read as one. It serves those whose cells cannot be merged."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from flowcube_sketches.arrays import Counts
from flowcube_sketches.ranking import Ranking, Top


class SummedSketch(Ranking):
    """A key may be in any number of the parts, of which there is at least one."""

    def __init__(self, parts: Sequence[Ranking]) -> None:
        self.parts, self.key_dtype = parts, parts[0].key_dtype

    def bounds(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        lower, upper = np.sum([part.bounds(keys) for part in self.parts], axis=0)
        return lower, upper

    def query(self, keys: ArrayLike) -> Counts:
        estimates: Counts = np.sum([part.query(keys) for part in self.parts], axis=0)
        return estimates

    def residents(self) -> Top:
        """Of many parts only the largest keys, so that the work grows no faster than their number."""
        tops = [part.residents() for part in self.parts]
        if len(tops) == 1:
            return tops[0]
        keys, places = np.unique(np.concatenate([top.keys for top in tops]), return_inverse=True)
        # A key has at most its upper bound in a part that seats it, and the floor in any other.
        floor = sum(top.floor for top in tops)
        most = np.full(len(keys), floor)
        np.add.at(most, places, np.concatenate([top.upper - top.floor for top in tops]))
        kept, dropped = np.split(np.argsort(-most), [2 * max(len(top.keys) for top in tops)])
        return Top(keys[kept], *self.bounds(keys[kept]), int(most[dropped].max(initial=floor)))
