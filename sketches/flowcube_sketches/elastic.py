"""Elastic Sketch (Yang et al., SIGCOMM 2018): the size of every flow, with bounds, in fixed memory."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from flowcube_sketches import elastic_review as review
from flowcube_sketches import elastic_statistics as statistics
from flowcube_sketches import sizing
from flowcube_sketches.arrays import (
    Counts,
    Words,
    checked_key_dtype,
    checked_total,
    checked_weights,
    key_words,
    read_only,
    whole_number,
    words_as_keys,
)
from flowcube_sketches.elastic_kernels import insert
from flowcube_sketches.elastic_statistics import Distribution, Estimate
from flowcube_sketches.elastic_tables import Tables, read_tables
from flowcube_sketches.errors import InputError
from flowcube_sketches.framing import Frame, Serializable, pack, require_alike
from flowcube_sketches.hashing import checked_seed, secret_of
from flowcube_sketches.heavy import empty_heavy
from flowcube_sketches.light_lines import empty_light
from flowcube_sketches.ranking import Ranking, Top
from flowcube_sketches.sizing import SEATS

_FIRST_REVIEW = 32
"""Updates for each line before the sketch first looks at whether its shape fits the traffic."""
_MAX_HALVINGS = 2


class ElasticSketch(Ranking, Serializable):
    """Counts keys of any fixed-size dtype in at most `memory` bytes.

    Large flows win seats, where they are counted exactly; the others share counters. Only sketches with one `seed` can
    be merged. `total` is the exact sum of all weights. Use a sketch from one thread at a time.
    """

    def __init__(self, memory: int = 2**20, key_dtype: DTypeLike = np.uint32, seed: int | None = None) -> None:
        self._configure(memory, key_dtype, seed)
        self._start()

    def _configure(self, memory: int, key_dtype: DTypeLike, seed: int | None) -> None:
        self.key_dtype = checked_key_dtype(key_dtype)
        self.memory = whole_number("memory", memory, sizing.least_memory(self.key_dtype.itemsize), sizing.MAX_MEMORY)
        self.seed = checked_seed(seed)
        self._heavy_only = False
        self._width = -(-self.key_dtype.itemsize // 4)
        self._batch = sizing.batch_size(self.memory, self.key_dtype.itemsize)
        self._new_batch()

    def _new_batch(self) -> None:
        self._waiting_words = np.empty((self._batch, self._width), np.uint32)
        self._waiting_weights = np.empty(self._batch, np.int64)
        self._waiting = 0

    def _start(self) -> None:
        buckets, lines = sizing.elastic_shape(self.memory, self.key_dtype.itemsize)
        flows = np.zeros(sizing.register_count(self.memory), np.uint8)
        self._tables = Tables(empty_heavy(buckets, self._width), empty_light(lines), flows, secret_of(self.seed))
        self.total = self._updates = self._halvings = 0
        self._next_review = _FIRST_REVIEW * lines

    @property
    def nbytes(self) -> int:
        """The size of all state, never above `memory`."""
        state = *self._tables.arrays(), self._tables.secret, self._waiting_words, self._waiting_weights
        return sum(array.nbytes for array in state)

    @property
    def seats(self) -> int:
        """How many keys the heavy part can hold. It grows when elephants crowd it."""
        return self._tables.buckets * SEATS

    @property
    def heavy_only(self) -> bool:
        """Set this under overload. Misses then skip the light part, and widen the upper bounds of keys near them."""
        return self._heavy_only

    @heavy_only.setter
    def heavy_only(self, value: bool) -> None:
        if value != self._heavy_only:
            self._read()
            self._heavy_only = bool(value)

    def update(self, keys: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Count each key once, or add its weight. Input that is refused changes nothing."""
        words = key_words(keys, self.key_dtype)
        amounts, self.total = checked_weights(weights, len(words), self.total)
        # Only whole batches are applied before a read, so that it makes no difference how the caller splits its input.
        if self._waiting + len(words) < self._batch:
            self._hold(words, amounts)
            return
        start = min(len(words), -self._waiting % self._batch)
        end = len(words) - (len(words) - start) % self._batch
        self._hold(words[:start], amounts[:start])
        if self._waiting == self._batch:
            self._read()
        self._apply(words[start:end], amounts[start:end])
        self._hold(words[end:], amounts[end:])

    def clear(self) -> None:
        """Forget all traffic. After a few updates, this is far cheaper than a new sketch."""
        self.total = self._waiting = 0
        if self._halvings or self._tables.is_flat or not self._tables.intact:
            self._start()
        else:
            self._tables.clear()
            self._updates, self._next_review = 0, _FIRST_REVIEW * self._tables.lines

    def bounds(self, keys: ArrayLike) -> tuple[Counts, Counts]:
        """The least and the most that each key can have had."""
        words = key_words(keys, self.key_dtype)
        return self._read().bounds(words)

    def query(self, keys: ArrayLike) -> Counts:
        """Each key's estimate, which is its upper bound."""
        return self.bounds(keys)[1]

    def residents(self) -> Top:
        """Each key that has a seat, in no order."""
        residents = self._read().residents()
        keys = np.ascontiguousarray(words_as_keys(residents.words, self.key_dtype))
        return Top(keys, residents.lower, residents.upper, self._tables.unseated_floor(residents))

    def cardinality(self) -> float:
        """An estimate of the number of distinct keys."""
        return self.cardinality_interval().estimate

    def cardinality_interval(self) -> Estimate:
        """`cardinality` with a 95% confidence interval."""
        return statistics.cardinality(self._read())

    def entropy(self) -> float:
        """An estimate of the entropy of the keys' shares of the total, in bits."""
        return self.entropy_interval().estimate

    def entropy_interval(self) -> Estimate:
        """`entropy`, between what the most and the least skewed split of the unseated weight would give."""
        return statistics.entropy(self._read())

    def distribution(self) -> Distribution:
        """Flow sizes in rising order, and an estimate of how many flows have each."""
        return statistics.distribution(self._read())

    def merge(self, other: Self, *, disjoint: bool = False) -> Self:
        """A sketch of both streams, the size of the larger. If no key is in both, `disjoint` makes it tighter."""
        require_alike("merge", self, other, "key_dtype", "seed")
        checked_total(self.total + other.total)
        larger, smaller = (self, other) if self.nbytes >= other.nbytes else (other, self)
        merged = larger._with(larger._read().merged(smaller._read(), disjoint))
        merged._updates += smaller._updates
        return merged

    def compress(self, factor: int, by: Literal["max", "sum"] = "max") -> Self:
        """A copy with the light part `factor` times smaller. "max" gives tighter bounds, "sum" better statistics."""
        factor = whole_number("factor", factor, 1)
        if by not in ("max", "sum"):
            raise InputError(f"compress by 'max' or 'sum', not {by!r}")
        smaller = self._with(self._read().copy())
        smaller._tables.fold(max(1, self._tables.lines // factor), by == "sum")
        smaller._halvings = _MAX_HALVINGS
        return smaller

    def to_bytes(self) -> bytes:
        """All state, including the seed."""
        tables = self._read()
        fields: dict[str, int | np.dtype[Any]] = {
            "memory": self.memory,
            "key_dtype": self.key_dtype,
            "seed": self.seed,
            "heavy_only": int(self._heavy_only),
            "updates": self._updates,
            "next_review": self._next_review,
            "halvings": self._halvings,
            "total": tables.total,
            "intact": int(tables.intact),
            "buckets": tables.buckets,
            "lines": tables.lines,
            "registers": len(tables.registers),
        }
        return pack("elastic", fields, *tables.arrays())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`."""
        frame, sketch = Frame(data, "elastic"), cls.__new__(cls)
        sketch._configure(frame.integer("memory"), frame.dtype("key_dtype"), frame.integer("seed", 0, 2**64 - 1))
        sketch._heavy_only = bool(frame.integer("heavy_only", 0, 1))
        sketch._updates, sketch._next_review = frame.integer("updates"), frame.integer("next_review")
        sketch._halvings = frame.integer("halvings", 0, _MAX_HALVINGS)
        # Every sketch has at least the buckets that it started with, so `memory` cannot claim much more than is here.
        buckets, lines = sizing.elastic_shape(sketch.memory, sketch.key_dtype.itemsize)
        shape = frame.integer("buckets", buckets), frame.integer("lines", 1, lines)
        sketch._tables = read_tables(frame, *shape, sketch._width, secret_of(sketch.seed))
        sketch.total = sketch._tables.total
        frame.require(sketch.nbytes <= sketch.memory, "its tables exceed its memory")
        return sketch

    def __repr__(self) -> str:
        return f"<ElasticSketch of {self.key_dtype} keys in {self.nbytes:,} bytes, total {self.total:,}>"

    def _hold(self, words: Words, weights: Counts) -> None:
        if len(words):
            places = slice(self._waiting, self._waiting + len(words))
            self._waiting_words[places] = words
            self._waiting_weights[places] = weights if len(weights) else 1
            self._waiting = places.stop

    def _read(self) -> Tables:
        """The tables, with every update applied."""
        waiting, self._waiting = self._waiting, 0
        if waiting:
            self._apply(read_only(self._waiting_words[:waiting]), read_only(self._waiting_weights[:waiting]))
        return self._tables

    def _apply(self, words: Words, weights: Counts) -> None:
        while len(words):
            tables = self._tables
            count = min(len(words), max(1, -((self._updates - self._next_review) // self._batch)) * self._batch)
            parts = tables.heavy, tables.light, tables.registers, tables.secret
            tables.total += insert(*parts, words[:count], weights[:count], self._batch, self._heavy_only)
            tables.intact &= not self._heavy_only
            words, weights = words[count:], weights[count:]
            self._updates += count
            if self._updates >= self._next_review:
                self._next_review = self._updates * 4 // 3
                self._review()

    def _review(self) -> None:
        flows = review.count_flows(self._tables)
        review.fit_light_part(self._tables, flows, self._updates)
        if self._halvings < _MAX_HALVINGS and review.is_crowded(self._tables, flows, self._updates):
            self._grow()

    def _grow(self) -> None:
        tables = self._tables
        self._halvings += 1
        buckets, lines = sizing.elastic_shape(self.memory, self.key_dtype.itemsize, self._halvings)
        tables.fold(lines, by_sum=True)
        tables.reseat(buckets, tables.residents(), tables.skipped_in(buckets))

    def _with(self, tables: Tables) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _tables=tables, total=tables.total)
        twin._new_batch()
        return twin
