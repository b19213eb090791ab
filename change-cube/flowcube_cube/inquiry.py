"""Why a series moved. Each change that reaches it must be able to do that, and must have come at that moment."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from flowcube_collector.query.models import Question as Query
from flowcube_cube import trust
from flowcube_cube.change import Change
from flowcube_cube.explanation import Cause, Dismissed, Explanation, conclude
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Fleet
from flowcube_cube.lineage import Lineage, blame, traffic
from flowcube_cube.moves import STEPS_BEFORE, Move, find_move, move_at, read_curve
from flowcube_cube.suspects import find_suspects
from flowcube_intents.planned import WHOLE

_WITNESSES = 2
_CANDIDATES = 3
_UNCONFIRMED = 0.6
"""The weight of a change to a device that no detector has tied to a fault."""
_MAX_NAMED = 1000


class Inquiry:
    """`crossed` says that a threshold was passed at `time`, so there is something to explain even if nothing jumped."""

    def __init__(
        self,
        cube: Changes,
        fleet: Fleet,
        query: Query,
        time: datetime,
        rule_edits: Sequence[Change] = (),
        crossed: bool = False,
    ) -> None:
        self._cube, self._fleet, self._query, self._time = cube, fleet, query, time
        self._rule_edits, self._crossed = rule_edits, crossed
        self._lineage = Lineage(cube, fleet)
        self._series = fleet.series(query.intent, query.device)
        self._seconds = query.step or fleet.every(query.intent, next(iter(query.device), ""))
        self._step = timedelta(seconds=self._seconds)
        self._reach = trust.reaching(cube, self._series)

    def explain(self) -> Explanation:
        curve = read_curve(self._cube.store, self._fleet, self._query, self._time, self._seconds)
        measured = any(self._time - self._step < point.time <= self._time for point in curve.points)
        move = find_move(curve.points, self._time) if measured else None
        onset = move.onset if move else self._time
        causes = [*self._switches(onset, move), *self._faults(onset, measured)]
        name = self._query.intent + "".join(f", {condition}" for condition in self._query.where)
        if move:
            causes += self._device_changes(move)
            causes.append(self._traffic(move, causes))
            symptom = f"{name} {curve.spell(move)}"
        else:
            symptom = f"{name} did not jump then" if measured else f"{name} has no value then"
        if self._crossed and not (move and abs(move.onset - self._time) <= self._step):
            causes += [
                blame("the measurement", 0.95, [edit], ["the rule was edited just then"]) for edit in self._rule_edits
            ]
        if self._crossed and not causes:
            causes.append(traffic(0.75, "the level drifted past the threshold", ["nothing in its measurement changed"]))
        return conclude(
            symptom,
            onset if move or causes else None,
            self._series.devices[:_MAX_NAMED],
            causes,
            (),
            self._cleared(onset),
        )

    def _switches(self, onset: datetime, move: Move | None) -> Iterator[Cause]:
        """New versions of the series' jobs whose first window is the one that moved, and jobs that began or ended."""
        near = self._reach.slice(kind="job", start=onset - self._step, end=onset + self._step + timedelta(seconds=1))
        able = ["breaking"] if not move else ["breaking", "convertible"]
        if move and abs(move.after - move.before) <= 2 * move.margin:
            able.append("accuracy")
        found = near.slice(origin="observed", class_=able)
        found = found.union(near.slice(origin="compiled", property=WHOLE)) if move else found.slice(property="meaning")
        for changes in _by_cause(found.sort("time").fetch(_MAX_NAMED)):
            if not move or changes[0].property in ("meaning", WHOLE) or self._carried_by(changes, onset):
                (cause,) = self._lineage.causes(changes[0])
                cause.score = (
                    0.97 if changes[0].property == "meaning" else 0.6 if changes[0].class_ == "accuracy" else 0.85
                )
                cause.evidence.insert(0, f"it took effect in that very window, on {_some(changes)}")
                if changes[0].property == "meaning":
                    cause.evidence.append("values before and after it do not mean the same")
                yield cause

    def _faults(self, onset: datetime, measured: bool) -> Iterator[Cause]:
        """Detectors found the series at fault then, or the fault ended just as it moved."""
        intervals = trust.intervals(
            self._cube, self._series, onset - self._step, max(onset, self._time) + 2 * self._step
        )
        faults = [each for each in intervals if each.status in ("suspect", "silent")]
        edges = {
            each.change.id
            for each in faults
            for edge in (each.start, each.end)
            if edge and abs(edge - onset) <= 2 * self._step
        }
        for changes in _by_cause([each.change for each in faults]):
            coincides = not measured or any(change.id in edges for change in changes)
            for cause in self._lineage.causes(changes[0]):
                # A fault that was there long before does not explain a new move, though it casts doubt on it.
                cause.score = max(cause.score, 0.8 * (cause.chain[0].kind in ("value", "check"))) * (
                    1 if coincides else 0.7
                )
                cause.evidence.insert(0, f"the series is suspect on {_some(changes)}: {changes[0].summary()}")
                yield cause

    def _device_changes(self, move: Move) -> Iterator[Cause]:
        """Where devices make the figures themselves, their software can alter them. Elsewhere only ours can."""
        recent = self._reach.slice(intent="", start=move.onset - 2 * self._step, end=move.onset + 2 * self._step)
        devices = [device for (device,) in recent.select("DISTINCT device", f"LIMIT {_MAX_NAMED}")]
        if not devices:
            return
        onsets = dict.fromkeys(devices, move.onset)
        for suspect in find_suspects(self._cube, onsets, self._series.devices, self._seconds)[:_CANDIDATES]:
            changes = list(suspect.changes.values())
            first = changes[0]
            ours = first.kind == "program" or first.property in ("agent_version", "p4_program")
            theirs = first.kind == "export" or first.property == "os_version" or first.class_ == "breaking"
            measures = ours or (theirs and self._fleet.self_reported(self._query.intent, first.device))
            if abs(first.time - move.onset) <= 2 * self._step and self._carried_by(changes, move.onset):
                score = suspect.score * _UNCONFIRMED
                yield blame("the measurement" if measures else "the network", score, [first], suspect.evidence)

    def _traffic(self, move: Move, others: Sequence[Cause]) -> Cause:
        """Other intents on the same devices, whose meaning did not change, are witnesses."""
        moved, still = [], []
        for witness in self._fleet.witnesses(self._series)[:_WITNESSES]:
            devices = sorted(set(self._series.devices) & set(self._fleet.series(witness).devices))[:_MAX_NAMED]
            seconds = max(self._seconds, self._fleet.every(witness, devices[0]))
            curve = read_curve(
                self._cube.store, self._fleet, Query(intent=witness, device=devices, step=seconds), move.onset, seconds
            )
            if len({point.meaning for point in curve.points}) == 1:
                if seen := move_at(curve.points, move.onset):
                    moved.append(f"{witness}, measured apart from it, {curve.spell(seen)}")
                else:
                    still.append(f"{witness}, measured apart from it, stayed level")
        doubt = max((cause.score for cause in others if cause.side == "the measurement"), default=0)
        for cause in others:
            cause.evidence += still if cause.side == "the measurement" else []
        score = 0.9 if moved else 0.8 - doubt / 2 if doubt < 0.7 else 0.1
        unchanged = [] if doubt else ["no change that could alter its values took effect then"]
        return traffic(score, "what is measured really moved", [*moved, *unchanged] or ["nothing rules it out"])

    def _carried_by(self, changes: Sequence[Change], onset: datetime) -> bool:
        """Whether the series moved on the very devices that had these changes."""
        devices = sorted({change.device for change in changes})
        if len(devices) >= len(self._series.devices):
            return True
        theirs = read_curve(
            self._cube.store, self._fleet, self._query.model_copy(update={"device": devices}), onset, self._seconds
        )
        return move_at(theirs.points, onset) is not None

    def _cleared(self, onset: datetime) -> Iterator[Dismissed]:
        """The changes that an operator would think of first, and what speaks against each."""
        recent = self._reach.slice("kind!=accuracy", start=onset - STEPS_BEFORE * self._step, end=onset + self._step)
        for mark in trust.marks(recent, 5):
            if mark.change.changeset and mark.change.kind != "note" and mark.severity in ("additive", "operational"):
                yield Dismissed(change=mark.change, because="it alters no count")
            elif onset - mark.time > 2 * self._step:
                yield Dismissed(change=mark.change, because="the series did not move when it took effect")
            elif mark.severity == "accuracy":
                yield Dismissed(change=mark.change, because="it alters only the bounds, and the move is beyond them")


def _by_cause(changes: Sequence[Change]) -> list[list[Change]]:
    """One list per changeset or sort of fault, the largest first."""
    groups: dict[tuple[str, str, str], list[Change]] = {}
    for change in changes:
        groups.setdefault((change.changeset, change.kind, change.property), []).append(change)
    return sorted(groups.values(), key=len, reverse=True)[:_CANDIDATES]


def _some(changes: Collection[Change]) -> str:
    devices = sorted({change.device for change in changes})
    return ", ".join(devices) if len(devices) <= 3 else f"{len(devices)} devices"
