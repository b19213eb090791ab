"""Changes and explanations on the terminal."""

from flowcube import output
from flowcube.output import Format
from flowcube.times import spell_time
from flowcube_cube.change import Change
from flowcube_cube.explanation import Explanation
from flowcube_cube.trace import MAX_CHANGES, MAX_HOPS
from flowcube_cube.views import Graph
from flowcube_dashboards.operations.changes import ChangeList, GroupList, GroupQuery

_CUT = f"The trace stopped at its limit of {MAX_CHANGES:,} changes or {MAX_HOPS} hops."


def show_changes(form: Format, found: ChangeList) -> None:
    rows = [_brief(change) if form is Format.TABLE else change.model_dump(mode="json") for change in found.changes]
    notes = [f"{len(found.changes):,} of {found.total:,} changes; times are UTC." if found.total else "No changes."]
    output.show(form, found.model_dump(mode="json"), rows, below=" ".join(notes + [_CUT] * found.truncated))


def _brief(change: Change) -> dict[str, str]:
    """What has a fixed width comes first."""
    reason = f" ({change.reason})" if change.reason and change.origin == "declared" else ""
    named = {"time": spell_time(change.time), "id": change.id, "origin": change.origin, "class": change.class_}
    return named | {"change": change.summary() + reason}


def show_groups(form: Format, request: GroupQuery, found: GroupList) -> None:
    score = {"span": "seconds", "volatility": "volatility"}.get(request.rank or "")
    rows = [
        dict(zip(request.split, group.key, strict=True))
        | {"changes": group.size}
        | ({score: group.score} if score else {})
        for group in found.groups
    ]
    below = "There are more; raise -n or narrow the slice." if found.truncated else "" if rows else "No changes."
    output.show(form, {"groups": rows, "truncated": found.truncated}, rows, below=below)


def show_graph(form: Format, graph: Graph) -> None:
    change = graph.change
    rows = [
        {
            "is": role,
            "time": spell_time(each.time),
            "id": each.id,
            "change": each.summary(),
            "depends on": "; ".join(
                f"{d.cause} ({d.relation}, {d.evidence}, {d.score:g})" for d in each.dependencies[:3]
            ),
        }
        for role, group in (("cause", graph.causes), ("this", [change]), ("impact", graph.impact))
        for each in group
    ]
    facts = {name: value for name, value in change.model_dump(mode="json").items() if value and name != "dependencies"}
    lines = [f"{name}: {value}" for name, value in facts.items()]
    lines += [f"evidence: {link.detail}" for link in change.dependencies if link.detail]
    below = "There are more; raise -n." if graph.truncated else ""
    output.show(form, graph.model_dump(mode="json"), rows, above="\n".join(lines), below=below)


def show_explanation(form: Format, answer: Explanation) -> None:
    if form is not Format.TABLE:
        rows = [
            {"verdict": answer.verdict} | cause.model_dump(exclude={"chain"}) | {"chain": [c.id for c in cause.chain]}
            for cause in answer.causes
        ]
        columns = ["verdict", "side", "score", "summary", "evidence", "chain"]
        return output.show(form, answer.model_dump(mode="json"), rows, columns=columns)
    lines = [f"Verdict: {answer.verdict}", f"Symptom: {answer.symptom}"]
    if answer.onset:
        lines.append(f"Onset:   {spell_time(answer.onset)} UTC")
    for place, cause in enumerate(answer.causes, 1):
        lines += ["", f"{place}. {cause.summary}  [{cause.side}, {cause.score:.2f}]"]
        lines += [f"   - {evidence}" for evidence in cause.evidence]
        lines += [f"   > {spell_time(change.time)}  {change.summary()}  {change.id}" for change in cause.chain]
    if answer.traits:
        lines += ["", f"The {len(answer.devices)} affected devices share:"]
    for trait in answer.traits:
        shared = ", ".join(f"{name}={value}" for name, value in trait.attributes.items())
        lines.append(f"   {shared}: {trait.affected} of the {trait.matching} such devices (chance {trait.chance:.1g})")
    if answer.dismissed:
        lines += ["", "Ruled out:", *(f"   {each.change.summary()}: {each.because}" for each in answer.dismissed)]
    return output.say("\n".join(lines))
