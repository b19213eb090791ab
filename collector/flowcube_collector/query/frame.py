"""What a question is about: its meaning, devices, range and steps, and the rows to read for them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from flowcube_collector import cover
from flowcube_collector.cover import Cover, Ledger
from flowcube_collector.extents import Extent
from flowcube_collector.layout import Layout, layout_of
from flowcube_collector.query.models import MAX_POINTS, Kind, Meaning, Question
from flowcube_collector.report import END_OF_TIME
from flowcube_collector.rollups import PER_DEVICE_KINDS
from flowcube_collector.store import Store
from flowcube_collector.times import moment
from flowcube_sketches.errors import InputError, LimitError

BUDGET = 500_000
"""A timeline takes longer steps rather than read more keys than this."""
FEWEST_POINTS = 5

_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_DAY = 86400


def seconds_of(start: datetime | None, end: datetime | None) -> tuple[int, int]:
    """A range in Unix seconds. An open end is the end of time."""
    if start and end and start >= end:
        raise InputError(
            f"the range is empty: its start, {start.isoformat()}, is not before its end, {end.isoformat()}"
        )
    first, last = math.floor(start.timestamp()) if start else 0, math.ceil(end.timestamp()) if end else END_OF_TIME
    return min(max(first, 0), END_OF_TIME - 1), min(max(last, 1), END_OF_TIME)


def meanings(stored: Iterable[Extent], start: int = 0, end: int = END_OF_TIME) -> list[Meaning]:
    """The meanings of one intent's extents, cut to a range. The one that is current at its end comes first."""
    found = []
    for name, group in groupby(stored, lambda extent: extent.meaning):
        devices = list(group)
        latest = max(devices, key=lambda extent: extent.end)
        every = latest.every
        first = max(min(extent.start for extent in devices), start // every * every)
        last = min(latest.end, _round_up(end, every))
        fields = {"key": list(latest.key), "unit": latest.unit, "every": every, "devices": len(devices)}
        found.append(
            Meaning(meaning=name, kind=cast(Kind, latest.kind), start=moment(first), end=moment(last), **fields)
        )
    found.sort(key=lambda meaning: (meaning.end, meaning.start), reverse=True)

    def runs_beside_latest(meaning: Meaning) -> bool:
        """As in a rollout. Which of them reported last is chance, so the one on most devices wins."""
        return meaning.end > found[0].start and (found[0].end - meaning.end).total_seconds() <= 2 * meaning.every

    return sorted(found, key=lambda meaning: -meaning.devices if runs_beside_latest(meaning) else 0)


@dataclass(frozen=True)
class Frame:
    store: Store
    question: Question
    meaning: Meaning
    extents: Sequence[Extent]
    """One for each device that is read."""
    start: int
    end: int
    step: int
    """The whole range, if there is no timeline."""
    cover: Cover

    @property
    def has_timeline(self) -> bool:
        return bool(self.question.points or self.question.step)

    @property
    def edges(self) -> NDArray[np.int64]:
        return np.arange(self.start, self.end + 1, self.step)

    @property
    def latest(self) -> Extent:
        return max(self.extents, key=lambda extent: extent.end)

    @property
    def layout(self) -> Layout:
        return layout_of(self.latest.key)

    @property
    def index(self) -> str:
        """SQL for the number of a row's step."""
        return f"intDiv(window - {self.start}, {self.step})"

    @property
    def where(self) -> str:
        return "meaning = {meaning:String}" + (" AND device IN {devices:Array(String)}" if self.question.device else "")

    @property
    def parameters(self) -> dict[str, Any]:
        return {"intent": self.question.intent, "meaning": self.meaning.meaning, "devices": self.question.device}

    def source(self, *columns: str) -> str:
        """A subquery with one copy of each report, or of the rollup that holds it."""
        return self.cover.sql(columns, self.where)

    def rows(self, sql: str, parameters: Mapping[str, Any] | None = None, binary: Sequence[str] = ()) -> list[Any]:
        return self.store.rows(sql, {**self.parameters, **(parameters or {})}, binary=binary)


def frame_of(store: Store, question: Question, meaning: Meaning, extents: Sequence[Extent], fleet: int) -> Frame:
    """Choose the steps, and the rows that they are read from. `fleet` is how many devices the intent has."""
    merged = not question.device and meaning.kind not in PER_DEVICE_KINDS
    rollup_cost = max(cover.ROLLUP_KEYS if meaning.key else 0, *(extent.widest for extent in extents))
    rollup_cost *= 1 if merged else len(extents)

    def framed(start: int, end: int, step: int, spans: Sequence[int]) -> Frame:
        rows = Ledger(store, question.intent, merged, start, end).cover(spans, rollup_cost)
        (widened,) = meanings(extents, start, end)
        return Frame(store, question, widened, extents, start, end, step, rows)

    def cost(frame: Frame) -> float:
        return frame.cover.rollups_cost + frame.cover.reports_cost * (len(extents) / fleet if question.device else 1)

    start, end = seconds_of(question.start, question.end)
    if not (question.points or question.step):
        start, end = start // meaning.every * meaning.every, _round_up(end, meaning.every)
        return framed(start, end, end - start, cover.SPANS)

    start = start if question.start else int(meaning.start.timestamp())
    end = end if question.end else int(meaning.end.timestamp())
    choices = []
    for step in _steps(question, end - start, meaning.every):
        spans = [span for span in cover.SPANS if step % span == 0]
        choices.append(framed(start // step * step, _round_up(end, step), step, spans))
        if cost(choices[-1]) <= BUDGET:
            break
    # Longer steps must pay for themselves.
    return next(frame for frame in choices if cost(frame) <= 2 * min(map(cost, choices)))


def _steps(question: Question, duration: int, every: int) -> Iterator[int]:
    """The step that was asked for, then longer ones that coarser rollups can serve."""
    if question.step:
        step = _round_up(question.step, every)
        if duration > MAX_POINTS * step:
            raise LimitError(f"steps of {step} s give {duration // step:,} points; the limit is {MAX_POINTS:,}")
        yield step
        return
    least = -(-duration // question.points)
    step = next((s for s in _STEPS if s >= least and s % every == 0), _round_up(least, math.lcm(_DAY, every)))
    if least <= every or step > 4 * least:
        step = _round_up(least, every)
    yield step
    for span in cover.SPANS:
        longer = _round_up(step, math.lcm(span, every))
        if longer > step and duration >= FEWEST_POINTS * longer:
            yield (step := longer)


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
