"""Links that a device begins or ceases to see by LLDP. Each end's view is recorded on its own."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from flowcube_collector.report import Report
from flowcube_cube.change import Change, Dependency
from flowcube_cube.detectors.findings import Findings
from flowcube_cube.topology import link_ends, link_name

HOLD_SECONDS = 300
"""How long a neighbour may stay listed after it has gone: LLDP's usual 120 s, and a poll or two."""


class Disruption(Struct):
    """When a device last restarted, fell silent or came back."""

    change: str = ""
    time: float = 0


def note_disruption(findings: Findings, change: Change) -> None:
    disruption = findings.memory.get(Disruption, change.device)
    disruption.change, disruption.time = change.id, change.time.timestamp()


def watch_links(
    findings: Findings, report: Report, before: Mapping[str, str], after: Mapping[str, str], faults: Sequence[str]
) -> None:
    """Compare two sets of `lldp.PORT` facts. `faults` are the changes that made LLDP's columns unreadable."""
    old, new = _links(findings, report.device, before), _links(findings, report.device, after)
    for name in sorted(old - new):
        causes = [
            Dependency(
                cause=fault, relation="derivation", evidence="compiler", detail="the profile reads links from it"
            )
            for fault in faults
        ]
        fields = {"before": "seen", "after": "gone", "dependencies": causes or _disrupted_ends(findings, report, name)}
        findings.add(report.window, "link", name, "lldp", report.device, **fields)
    for name in sorted(new - old):
        findings.add(report.window, "link", name, "lldp", report.device, after="seen", class_="additive")


def _links(findings: Findings, device: str, facts: Mapping[str, str]) -> set[str]:
    names = set()
    for fact, neighbours in facts.items():
        for neighbour in neighbours.splitlines():
            far, _, port = neighbour.partition(" ")
            names.add(link_name(f"{device}:{fact.removeprefix('lldp.')}", f"{findings.fleet.named(far)}:{port}"))
    return names


def _disrupted_ends(findings: Findings, report: Report, link: str) -> list[Dependency]:
    disruptions = {end.device: findings.memory.peek(Disruption, end.device) for end in link_ends(link)}
    return [
        Dependency(cause=each.change, relation="correlation", evidence="topology", detail=f"{device} is at one end")
        for device, each in disruptions.items()
        if each.change and abs(report.window - each.time) <= HOLD_SECONDS
    ]
