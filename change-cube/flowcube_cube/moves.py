"""Where a series moved: its points as a chart would show them, and the step at which their level changed."""

import math
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from flowcube_collector.query.ask import ask
from flowcube_collector.query.derived import derive
from flowcube_collector.query.models import MAX_POINTS, Answer, Question
from flowcube_collector.store import Store
from flowcube_cube.fleet import Fleet
from flowcube_sketches.errors import InputError, NotFoundError

STEPS_BEFORE, STEPS_AFTER = 30, 3
_BASELINE = 10
_DEVIATIONS = 5
_LEAST_SHIFT = 0.2
"""Of the larger of the two levels."""


class Point(NamedTuple):
    time: datetime
    value: float
    margin: float
    """How far the true value may lie from it."""
    meaning: str


@dataclass(frozen=True)
class Move:
    onset: datetime
    before: float
    after: float
    margin: float


@dataclass(frozen=True)
class Curve:
    points: list[Point]
    unit: str

    def spell(self, move: Move) -> str:
        way = "rose" if move.after > move.before else "fell"
        return f"{way} from {figure(move.before, self.unit)} to {figure(move.after, self.unit)}"


def figure(value: float, unit: str = "") -> str:
    """Three digits and an SI prefix."""
    power = min(int(math.log10(abs(value)) / 3), 5) if abs(value) >= 10_000 else 0
    number = value / 1000**power
    digits = f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
    prefix = " kMGTP"[power].strip()
    if unit.startswith(("bit", "bytes")):
        return f"{digits} {prefix}{unit.replace('bytes', 'B')}"
    return f"{digits}{prefix} {unit}".replace(" percent", "%").strip()


def read_curve(store: Store, fleet: Fleet, question: Question, time: datetime, step: int) -> Curve:
    """The series around a time, through any breaking changes. Counts are rates, so their windows do not matter."""
    start, end = time - timedelta(seconds=STEPS_BEFORE * step), time + timedelta(seconds=STEPS_AFTER * step)
    shape = {"start": start, "end": end, "points": 0 if question.step else MAX_POINTS, "limit": 100, "series": 100}

    def read(meaning: str | None) -> Answer:
        asked = question.model_copy(update=shape | {"meaning": meaning})
        if len(fleet.sources(question.intent)) > 1:
            return derive(store, asked, fleet.intents, end.timestamp())
        return ask(store, asked, end.timestamp())

    try:
        answers = [read(None)]
    except NotFoundError:  # One of the devices has never reported.
        return Curve([], "")
    for other in answers[0].other_meanings[:2]:
        with suppress(InputError, NotFoundError):  # That meaning has another key, so it says nothing about this one.
            answers.append(read(other.meaning))
    points = {point.time: point for answer in reversed(answers) for point in _points(answer)}
    unit = answers[0].meaning.unit + "/s" * answers[0].additive if answers[0].meaning else ""
    return Curve(sorted(points.values()), "" if unit == "count" else unit)


def _points(answer: Answer) -> Iterator[Point]:
    if not (answer.meaning and answer.timeline):
        return
    of_keys = [flow.series for flow in answer.flows if flow.series]
    whole = answer.value.series if answer.value and answer.meaning.kind != "distinct" else None
    for index, time in enumerate(answer.timeline.times):
        shown = [(each.estimate[index], each.lower[index]) for each in ([whole] if whole else of_keys)]
        known = [(value, value if lower is None else lower) for value, lower in shown if value is not None]
        seconds = answer.timeline.seconds[index] if answer.additive else 1
        if known and seconds:
            value, lower = (math.fsum(column) / seconds for column in zip(*known, strict=True))
            yield Point(time, value, value - lower, answer.meaning.meaning)


def find_move(points: Sequence[Point], time: datetime) -> Move | None:
    """A jump at the point that holds `time` or just beside it, or else the shift that brought the series there."""
    here = sum(point.time <= time for point in points) - 1
    jumps = [move for index in (here, here + 1) if (move := _move(points, index, index + 1))]
    if jumps and not _move(points, here - 1, here):
        return jumps[0]
    shifts = [(move, here + 1 - index) for index in range(1, here + 1) if (move := _move(points, index, here + 1))]

    def weight(shift: tuple[Move, int]) -> float:
        move, length = shift
        mean = statistics.fmean(point.value for point in points[here + 1 - length : here + 1])
        return abs(mean - move.before) * math.sqrt(length)

    return max(shifts, key=weight)[0] if shifts else _move(points, here - 1, here)


def move_at(points: Sequence[Point], onset: datetime) -> Move | None:
    """A jump in the step that holds `onset`, or in the next."""
    here = sum(point.time <= onset for point in points) - 1
    return _move(points, here, here + 1) or _move(points, here + 1, here + 2)


def _move(points: Sequence[Point], first: int, end: int) -> Move | None:
    """Whether points[first:end] begin and end well away from the ones before them."""
    baseline, later = points[max(first - _BASELINE, 0) : max(first, 0)], points[first:end]
    if not (baseline and later):
        return None
    before = statistics.median(point.value for point in baseline)
    noise = statistics.median([abs(b.value - a.value) for a, b in pairwise(baseline)] or [0])
    for point in (later[0], later[-1]):
        if abs(point.value - before) <= max(_DEVIATIONS * noise, _LEAST_SHIFT * max(abs(point.value), abs(before))):
            return None
    margin = max(point.margin for point in [*baseline, *later])
    return Move(later[0].time, before, statistics.median(point.value for point in later), margin)
