"""Why a series moved. Each change that reaches it must be able to do that, and must have come at that moment."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from flowcube_collector.query.models import Question as Query
from flowcube_cube import trust
from flowcube_cube.change import Change
from flowcube_cube.explanation import Cause, Dismissed, Explanation, Side, blame, conclude, traffic
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Fleet
from flowcube_cube.lineage import Lineage
from flowcube_cube.moves import STEPS_BEFORE, Chart, Move, move_at, read_chart
from flowcube_cube.suspects import find_suspects
from flowcube_intents.planned import WHOLE

_WITNESSES = 2
_CANDIDATES = 3
_MAX_DEVICES = 1000
_UNCONFIRMED = 0.6
"""The weight of a change to a device that no detector has tied to a fault."""
_SWITCH_SCORES = {"meaning": 0.97, "breaking": 0.85, "convertible": 0.85, "additive": 0.85, "accuracy": 0.6}


def explain_series(
    cube: Changes, fleet: Fleet, query: Query, time: datetime, rule_edits: Sequence[Change] | None = None
) -> Explanation:
    """For an alert, pass the recent edits of its rule: then there is something to explain even if nothing jumped."""
    step = timedelta(seconds=query.step or fleet.every(query.intent, next(iter(query.device), "")))
    chart = read_chart(cube.store, fleet, query, time, int(step.total_seconds()))
    measured, (key, move) = bool(chart.at(time, step)), chart.largest_move(time, step)
    asked = query
    if device := dict(key).get("device"):
        query = query.model_copy(update={"device": [device]})
    named = [f"{name}={value}" for name, value in key if value not in ("", *asked.device)] or query.where
    inquiry = _Inquiry(cube, fleet, query, step, move.onset if move else time)
    causes = [*inquiry.switches(move), *inquiry.faults(time, measured)]
    if move:
        causes += inquiry.device_changes()
        causes.append(inquiry.traffic(move, causes, [] if key else chart.movers(move)))
    if rule_edits is not None and not (move and abs(move.onset - time) <= step):
        causes += [blame("the measurement", 0.97, [edit], ["the rule was edited just then"]) for edit in rule_edits]
        causes = causes or [traffic(0.75, "the level is past the threshold", ["nothing in its measurement changed"])]
    happened = chart.spell(move) if move else "did not jump then" if measured else "has no value then"
    return conclude(
        f"{', '.join([query.intent, *named])} {happened}",
        inquiry.onset if causes else None,
        inquiry.series.devices[:_MAX_DEVICES],
        causes,
        dismissed=inquiry.cleared() if causes else (),
    )


class _Inquiry:
    def __init__(self, cube: Changes, fleet: Fleet, query: Query, step: timedelta, onset: datetime) -> None:
        self._cube, self._fleet, self._query, self._step, self.onset = cube, fleet, query, step, onset
        self._lineage = Lineage(cube, fleet)
        self.series = fleet.series(query.intent, query.device)
        self._reach = trust.reaching(cube, self.series)

    def switches(self, move: Move | None) -> Iterator[Cause]:
        """New versions of the series' jobs whose first window is the one that moved, and jobs that began or ended."""
        near = self._reach.slice(kind="job", start=self.onset - self._step, end=self.onset + self._step)
        found = near.slice(origin="observed", property="meaning")
        if move:
            # A sketch of another size gives other bounds, which explains only a move that lies within them.
            able = ["breaking", "convertible"] + ["accuracy"] * (abs(move.after - move.before) <= 2 * move.margin)
            found = near.slice(origin="observed", class_=able).union(near.slice(origin="compiled", property=WHOLE))
        for changes in _by_cause(found.sort("time").fetch(_MAX_DEVICES)):
            first = changes[0]
            if first.property in ("meaning", WHOLE) or self._carried_by(changes):
                evidence = [f"it took effect in that very window, on {_some(changes)}"]
                evidence += ["values before and after it do not mean the same"] * (first.property == "meaning")
                score = _SWITCH_SCORES.get(first.property) or _SWITCH_SCORES[first.class_]
                yield blame("the measurement", score, self._lineage.chain(first), evidence)

    def faults(self, time: datetime, measured: bool) -> Iterator[Cause]:
        """Detectors found the series at fault then, or the fault ended just as it moved."""
        end = max(self.onset, time) + 2 * self._step
        intervals = trust.intervals(self._cube, self.series, self.onset - self._step, end)
        faults = [each for each in intervals if each.status in ("suspect", "silent")]
        edges = [(each.change.id, edge) for each in faults for edge in (each.start, each.end) if edge]
        timely = {change for change, edge in edges if abs(edge - self.onset) <= 2 * self._step or not measured}
        for changes in _by_cause(sorted((each.change for each in faults), key=lambda change: change.id not in timely)):
            for cause in self._lineage.causes(changes[0]):
                score = max(cause.score, 0.8) if cause.chain[0].kind in ("value", "check") else cause.score
                # A fault that was there long before does not explain a new move, though it casts doubt on it.
                score *= 1 if changes[0].id in timely else 0.65
                evidence = f"the series is suspect on {_some(changes)}: {changes[0].summary()}"
                yield blame(cause.side, score, cause.chain, [evidence, *cause.evidence])

    def device_changes(self) -> Iterator[Cause]:
        """Where devices make the figures themselves, their software can alter them. Elsewhere only ours can."""
        recent = self._reach.slice(intent="", start=self.onset - 2 * self._step, end=self.onset + 2 * self._step)
        onsets = {device: self.onset for (device,) in recent.select("DISTINCT device", f"LIMIT {_MAX_DEVICES}")}
        suspects = (
            find_suspects(self._cube, onsets, self.series.devices, int(self._step.total_seconds())) if onsets else []
        )
        for suspect in suspects[:_CANDIDATES]:
            changes = list(suspect.changes.values())
            first = changes[0]
            ours = first.kind == "program" or first.property in ("agent_version", "p4_program")
            theirs = first.kind == "export" or first.property == "os_version" or first.class_ == "breaking"
            measures = ours or (theirs and self.series.self_reported)
            if abs(first.time - self.onset) <= 2 * self._step and self._carried_by(changes):
                side: Side = "the measurement" if measures else "the network"
                yield blame(
                    side, suspect.score * (1 if first.kind == "export" else _UNCONFIRMED), [first], suspect.evidence
                )

    def traffic(self, move: Move, others: Sequence[Cause], movers: Sequence[str]) -> Cause:
        """Other intents on these devices are witnesses, unless a suspect lies upstream of them too."""
        doubts = [cause for cause in others if cause.side == "the measurement"]
        upstream = any(cause.chain[0].kind in ("export", "program") for cause in doubts)
        moved, still, far_enough = [], [], False
        for witness in [] if upstream else self._fleet.witnesses(self.series)[:_WITNESSES]:
            devices = sorted(set(self.series.devices) & set(self._fleet.series(witness).devices))[:_MAX_DEVICES]
            step = max(int(self._step.total_seconds()), self._fleet.every(witness, devices[0]))
            chart = self._chart(Query(intent=witness, device=devices, step=step), step)
            if len({point.meaning for point in chart.whole}) == 1:
                if seen := move_at(chart.whole, self.onset):
                    moved.append(f"{witness}, counted apart from it, {chart.spell(seen)}")
                    far_enough |= seen.accounts_for(move)
                    movers = movers or [f"{mover} of {witness}" for mover in chart.movers(seen)]
                else:
                    still.append(f"{witness}, counted apart from it, stayed level")
        for cause in doubts:
            cause.evidence += still[:1]
        doubt = max((cause.score for cause in doubts), default=0)
        # Against a convincing change, a witness that merely stirred at the same time is no rival.
        score = 0.9 if far_enough else 0.1 if doubt >= 0.7 else 0.9 if moved else 0.8 - doubt / 2
        unchanged = [] if doubts else ["no change that could alter its values took effect then"]
        summary = "what is measured really moved" + (f", mostly {', '.join(movers)}" if movers else "")
        return traffic(score, summary, [*moved, *unchanged] or ["nothing rules it out"])

    def cleared(self) -> Iterator[Dismissed]:
        """The changes that an operator would think of first, and what speaks against each."""
        recent = self._reach.slice(start=self.onset - STEPS_BEFORE * self._step, end=self.onset + self._step)
        for mark in trust.marks(recent.slice("class!=additive", "property!=boot_time", "kind!=accuracy"), 4):
            if mark.change.kind in ("intent", "job") and mark.severity == "operational":
                yield Dismissed(change=mark.change, because="it alters no count")
            elif self.onset - mark.time > 2 * self._step:
                yield Dismissed(change=mark.change, because="it came well before the move")
            elif mark.severity == "accuracy":
                yield Dismissed(change=mark.change, because="it alters only the bounds, and the move is beyond them")

    def _carried_by(self, changes: Sequence[Change]) -> bool:
        """Whether the series moved on the very devices that had these changes."""
        devices = sorted({change.device for change in changes})
        if len(devices) >= len(self.series.devices):
            return True
        theirs = self._chart(self._query.model_copy(update={"device": devices}), int(self._step.total_seconds()))
        return any(move_at(points, self.onset) for points in theirs.curves.values())

    def _chart(self, query: Query, step: int) -> Chart:
        return read_chart(self._cube.store, self._fleet, query, self.onset, step)


def _by_cause(changes: Sequence[Change]) -> list[list[Change]]:
    """One list per changeset or sort of fault, the largest first."""
    groups: dict[tuple[str, str, str], list[Change]] = {}
    for change in changes:
        groups.setdefault((change.changeset, change.kind, change.property), []).append(change)
    return sorted(groups.values(), key=len, reverse=True)[:_CANDIDATES]


def _some(changes: Collection[Change]) -> str:
    devices = sorted({change.device for change in changes})
    return ", ".join(devices) if len(devices) <= 3 else f"{len(devices)} devices"
