"""Changes in what devices say about themselves: versions, restarts, the types of values, templates and silence."""

from msgspec import Struct

from flowcube_collector.payloads import DeviceStatus
from flowcube_collector.report import Report
from flowcube_cube.change import Change, Dependency
from flowcube_cube.detectors.findings import Findings, Identity
from flowcube_cube.detectors.links import note_disruption, watch_links
from flowcube_intents.planned import ChangeClass

SILENT_PERIODS = 3
_REMEMBERED_RUNS = 4
_MAX_FACTS = 4096
_EXPORT_CLASSES: dict[str, ChangeClass] = {
    "template": "operational",
    "sampling_rate": "accuracy",
    "unknown_exporter": "additive",
}


class Known(Struct):
    """A device's last known facts. One that a status lacks is kept, since a device that is down tells none."""

    facts: dict[str, str] = {}
    runs: list[str] = []
    version: str = ""
    silent: bool = False
    unreadable: dict[str, str] = {}
    """By value, the id of the change that made it unreadable."""


class Heard(Struct):
    """Apart from `Known`, because it is saved in every period."""

    until: int = 0
    every: int = 0


def watch_status(findings: Findings, report: Report, status: DeviceStatus) -> None:
    known, heard = findings.memory.get(Known, report.device), findings.memory.get(Heard, report.device)
    if report.window + report.every < findings.rewound(heard.until, report):
        return
    heard.until, heard.every = report.window + report.every, report.every if report.live else 0
    unanswered = is_unanswered(report)
    # Between two polls of a dead device, its status says nothing either way.
    if unanswered or _was_polled(status.facts) or not _was_polled(known.facts):
        _set_silent(findings, report.device, report.window, unanswered)
    if report.live and report.stream not in known.runs:
        _agent_started(findings, report, status, known)
    altered = {name: text for name, text in status.facts.items() if known.facts.get(name) != text}
    if "os_version" in altered:
        findings.memory.get(Identity, report.device).attributes["os_version"] = altered["os_version"]
    _facts_altered(findings, report, known, {name: text for name, text in altered.items() if not _is_link(name)})
    for name in [name for name in known.facts if name.startswith("problem.") and name not in status.facts]:
        findings.add(report.window, "device", report.device, name, report.device, before=known.facts.pop(name))
    if "type.lldp_local_port" in status.facts:
        before = {name: known.facts.pop(name) for name in list(known.facts) if _is_link(name)}
        after = {name: text for name, text in status.facts.items() if _is_link(name)}
        if before != after:
            faults = [change for name, change in known.unreadable.items() if name.startswith("lldp_")]
            watch_links(findings, report, before, after, faults)
    known.facts = dict(list((known.facts | status.facts).items())[-_MAX_FACTS:])


def watch_silence(findings: Findings, since: float) -> None:
    """Note the devices that have missed several periods while the watcher was there to see it, from `since`."""
    for device in findings.fleet.devices:
        heard = findings.memory.peek(Heard, device)
        overdue = heard.every and findings.now > max(heard.until, since) + SILENT_PERIODS * heard.every
        if overdue and not findings.memory.peek(Known, device).silent:
            _set_silent(findings, device, heard.until, True)


def is_unanswered(report: Report) -> bool:
    """Its polls failed, and none has left any facts."""
    failed = any(reason.startswith("snmp_") for reason in report.lost)
    return failed and isinstance(report.payload, DeviceStatus) and not _was_polled(report.payload.facts)


def _was_polled(facts: dict[str, str]) -> bool:
    return any(name.startswith("type.") for name in facts)


def _is_link(name: str) -> bool:
    return name.startswith("lldp.")


def _set_silent(findings: Findings, device: str, time: int, silent: bool) -> None:
    known = findings.memory.get(Known, device)
    if known.silent != silent:
        known.silent = silent
        before, after = ("reporting", "silent") if silent else ("silent", "reporting")
        severity = "breaking" if silent else "operational"
        change = findings.add(time, "device", device, "reporting", device, before=before, after=after, class_=severity)
        note_disruption(findings, change)


def _agent_started(findings: Findings, report: Report, status: DeviceStatus, known: Known) -> None:
    """Several runs are remembered, because two agents may share a device: one polls it, one takes its exports."""
    device = report.device
    if known.runs:
        findings.add(report.window, "device", device, "agent_run", device, before=known.runs[-1], after=report.stream)
    if known.version not in ("", status.version):
        findings.add(
            report.window, "device", device, "agent_version", device, before=known.version, after=status.version
        )
    known.runs, known.version = [*known.runs, report.stream][-_REMEMBERED_RUNS:], status.version


def _facts_altered(findings: Findings, report: Report, known: Known, altered: dict[str, str]) -> None:
    device = report.device
    upgrade: Change | None = None
    for name in sorted(altered, key=lambda name: name != "os_version"):
        before, after = known.facts.get(name), altered[name]
        family, _, rest = name.partition(".")
        if family in ("type", "rows"):
            _value_altered(findings, report, known, rest, family, before, after)
        elif family in _EXPORT_CLASSES:
            if (
                before is not None
                or family == "unknown_exporter"
                or any(each.startswith(family) for each in known.facts)
            ):
                severity = _EXPORT_CLASSES[family]
                findings.add(report.window, "export", device, name, device, before=before, after=after, class_=severity)
        elif (before is not None or family == "problem") and not (upgrade and name == "sys_descr"):
            links = [_part_of(upgrade)] if upgrade and name == "boot_time" else []
            change = findings.add(
                report.window, "device", device, name, device, before=before, after=after, dependencies=links
            )
            upgrade = change if name == "os_version" else upgrade
            if name == "boot_time":
                note_disruption(findings, change)


def _part_of(upgrade: Change) -> Dependency:
    return Dependency(
        cause=upgrade.id,
        relation="correlation",
        evidence="inferred",
        score=0.95,
        detail="it came back from this restart with another version",
    )


def _value_altered(
    findings: Findings, report: Report, known: Known, value: str, aspect: str, before: str | None, after: str
) -> None:
    """A value's type or its number of rows changed. `value` is a counter, or a fact such as an LLDP column."""
    readers = findings.fleet.readers(report.device, value)
    if aspect == "rows":
        # A level per part that becomes a single level has most likely become a mean or a sum.
        harmful = after == "1" and before not in (None, "0")
    else:
        harmful = after.startswith("unparsable") or (bool(readers) and after in ("absent", "no profile"))
        known.unreadable.pop(value, None)
    if before is None and not harmful:
        return
    for intent in readers or [""]:
        fields = {
            "before": before,
            "after": after,
            "class_": "breaking" if harmful else "operational",
            "intent": intent,
        }
        change = findings.add(report.window, "value", value, aspect, report.device, **fields)
        if harmful and aspect == "type":
            known.unreadable[value] = change.id
