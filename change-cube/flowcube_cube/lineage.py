"""The causes of a recorded change: by its own links where they are certain, and by inference where they end."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from flowcube_collector import stored
from flowcube_collector.report import Accuracy, Report
from flowcube_collector.times import moment
from flowcube_cube.change import Change, gravity, id_time
from flowcube_cube.detectors.links import HOLD_SECONDS
from flowcube_cube.explanation import Cause, Side, blame, traffic
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Fleet
from flowcube_cube.suspects import CONVINCING, Suspect, find_suspects
from flowcube_cube.trace import MAX_HOPS
from flowcube_intents.quantities import approximate_size

COHORT_SPAN = timedelta(days=30)
MAX_COHORT = 500
_HOLD = timedelta(seconds=HOLD_SECONDS)
_FOLLOWED = 4
_WINDOWS_BACK = 30
_SURGE = 1.5
_HARDER = "the traffic grew harder to measure"
_DOUBTS = {
    "value": "the device began to report a value in another way",
    "check": "two counts of the same traffic disagree",
}


def cohort(cube: Changes, symptom: Change) -> dict[str, datetime]:
    """The devices that show the same symptom, with when it began on each. Those that recovered before do not count."""
    alike = cube.slice(kind=symptom.kind, entity=symptom.entity, property=symptom.property, origin="observed")
    rows = alike.slice(start=symptom.time - COHORT_SPAN, end=symptom.time + COHORT_SPAN).select(
        "device, maxIf(id, class = 'breaking') AS began, max(id) AS latest",
        f"GROUP BY device HAVING began != '' AND (latest = began OR latest > '{symptom.id}') "
        f"ORDER BY began LIMIT {MAX_COHORT}",
    )
    return {device: id_time(began) for device, began, _ in rows} | {symptom.device: symptom.time}


def suspects_of(cube: Changes, fleet: Fleet, symptom: Change, onsets: dict[str, datetime]) -> list[Suspect]:
    return find_suspects(cube, onsets, fleet.peers(symptom.intent), fleet.every(symptom.intent, symptom.device))


@dataclass(frozen=True)
class Lineage:
    cube: Changes
    fleet: Fleet

    def chain(self, change: Change) -> list[Change]:
        """From the root down to `change`, by the gravest of each change's derivations."""
        chain = [change]
        while len(chain) <= MAX_HOPS and (parents := self._parents(chain[0], "compiler", "version")):
            chain.insert(0, max(parents, key=lambda p: (p.origin == "declared" or bool(p.dependencies), gravity(p))))
        return chain

    def causes(self, change: Change, hops: int = 0) -> list[Cause]:
        if change.origin != "observed" or change.kind == "job":
            chain = self.chain(change)
            evidence = [link.detail for each in chain[1:] for link in each.dependencies[:1] if link.detail]
            return [blame("the measurement", 0.97, chain, dict.fromkeys(evidence))]
        if change.kind == "accuracy":
            return self._of_inaccuracy(change)
        found = []
        for parent in self._parents(change, "compiler", "version", "topology")[: _FOLLOWED if hops < 4 else 0]:
            detail = next(link.detail for link in change.dependencies if link.cause == parent.id)
            for cause in self.causes(parent, hops + 1):
                found.append(blame(cause.side, cause.score, [*cause.chain, change], [*cause.evidence, detail]))
        if change.kind in ("value", "check"):
            found += self._of_fault(change, cohort(self.cube, change), _DOUBTS[change.kind])
        elif change.kind == "link" and not any(cause.side == "the measurement" for cause in found):
            found += self._of_lost_link(change)
        elif change.kind in ("device", "export"):
            found += self._of_device_event(change)
        return found

    def _parents(self, change: Change, *evidence: str) -> list[Change]:
        ids = [link.cause for link in change.dependencies if link.evidence in evidence]
        return self.cube.with_ids(ids[:1000]).fetch() if ids else []

    def _of_fault(self, change: Change, onsets: dict[str, datetime], doubt: str) -> list[Cause]:
        """The fault tells against the measurement even if nothing explains it."""
        causes = [
            blame("the measurement", each.score, [each.changes[change.device], change], [doubt, *each.evidence])
            for each in suspects_of(self.cube, self.fleet, change, onsets)
            if change.device in each.changes
        ]
        if not any(cause.score >= CONVINCING for cause in causes):
            causes.append(
                blame("the measurement", CONVINCING, [change], [doubt, "no recorded change explains it well"])
            )
        return causes

    def _of_lost_link(self, change: Change) -> list[Cause]:
        """The far end is an independent witness."""
        if change.after != "gone":
            return [blame("the network", 0.9, [change], ["LLDP shows the link"])]
        far_end = self.cube.slice(f"device!={change.device}", kind="link", entity=change.entity)
        view = far_end.slice(after="gone", start=change.time - _HOLD, end=change.time + _HOLD).fetch(1)
        if not (view := view or far_end.slice(end=change.time + _HOLD).fetch(1)):
            return [blame("the network", 0.6, [change], ["LLDP is still readable, and the far end is not polled"])]
        if view[0].after == "gone":
            return [blame("the network", 0.9, [change], [f"{view[0].device}, at the far end, lost it too"])]
        return self._of_fault(change, {change.device: change.time}, f"{view[0].device}, at the far end, still sees it")

    def _of_device_event(self, change: Change) -> list[Cause]:
        if change.property == "reporting":
            lost = self.cube.slice(f"entity~{change.device}:", kind="link", after="gone")
            if lost.slice(start=change.time - _HOLD, end=change.time + _HOLD).count():
                return [blame("the network", 0.9, [change], ["its neighbours lost their links to it"])]
            doubt = "no neighbour lost a link to it, so the device may be up and only its telemetry down"
            return [blame("the measurement", 0.4, [change], [doubt]), blame("the network", 0.4, [change], [doubt])]
        side: Side = (
            "the measurement" if change.kind == "export" or change.property.startswith("agent_") else "the network"
        )
        return [blame(side, 0.95, [*self._parents(change, "inferred")[:1], change], ["the device reported it"])]

    def _of_inaccuracy(self, change: Change) -> list[Cause]:
        """Error grows with flows per byte of memory, so the blame is shared by how much each of the two moved."""
        time, every = int(change.time.timestamp()), self.fleet.every(change.intent, change.device)
        start = time - _WINDOWS_BACK * every
        reports = stored.reports(self.cube.store, change.intent, [change.device], start, time + 1)
        rated = [(report, report.accuracy) for report in reports if report.accuracy and not report.partial]
        if len(rated) < 2 or rated[-1][0].window != time:
            return [traffic(0.4, "this traffic needs a larger sketch", ["no earlier window is stored to compare with"])]
        (previous, _), (new, now) = rated[-2:]
        before_edit = [(report, then) for report, then in rated if _edit_growth(report, then, new, now)]
        surged = previous.job == new.job and new.flows > _SURGE * previous.flows
        old, was = before_edit[-1] if before_edit and not surged else rated[-2]
        flows = [f"the window had about {new.flows:,} flows, after {old.flows:,}"] if new.flows else []
        memory = f"the sketch has {approximate_size(now.memory)}, after {approximate_size(was.memory)}"
        switches = self.cube.slice(kind="job", origin="observed", intent=change.intent, device=change.device)
        edits = switches.slice("class!=operational", start=moment(old.window + 1), end=moment(time + 1)).sort("time")
        if not (by_edit := _edit_growth(old, was, new, now)) or not (switch := edits.fetch(1)):
            return [traffic(0.9, _HARDER, [*flows, "no edit has just made the target harder to meet"])]
        share = by_edit / (by_edit + _growth(old.flows, new.flows) * (old.meaning == new.meaning))
        evidence = ["the version before met its target", memory, *flows]
        return [
            blame("the measurement", 0.97 * share, [*self.chain(switch[0]), change], evidence),
            traffic(0.97 * (1 - share), _HARDER, [*flows, memory]),
        ]


def _edit_growth(old: Report, was: Accuracy, new: Report, now: Accuracy) -> float:
    """How much harder the job itself became: by less memory, a tighter target, or another key or window."""
    return _growth(now.memory, was.memory) + _growth(now.target, was.target) + (old.meaning != new.meaning)


def _growth(before: float, after: float) -> float:
    return math.log(after / before) if after > before > 0 else 0
