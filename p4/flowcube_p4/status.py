"""What a switch runs against what it should. Looking takes no role, and changes nothing."""

from pathlib import Path

from flowcube_p4 import forwarding
from flowcube_p4.build import program_in
from flowcube_p4.connection import Connection
from flowcube_p4.fleet import Desired, Outcome
from flowcube_p4.thrift import ThriftRegisters


def status(switch: Desired, workspace: Path) -> Outcome:
    """The state is `current`, `outdated`, `empty` or `foreign`."""
    desired = switch.program
    if switch.source.attach:
        with ThriftRegisters(switch.source.address) as registers:
            if absent := [slot.intent for slot in desired.slots if not registers.holds(slot)]:
                return Outcome(switch.device, "outdated", desired.hash, detail=lacks(absent))
        return Outcome(switch.device, "current", desired.hash, desired.hash, "attached")

    with Connection(switch.source, workspace) as connection:
        if not (pipeline := connection.pipeline()):
            return Outcome(switch.device, "empty", desired.hash)
        if not (running := program_in(pipeline)):
            name = pipeline.p4info.pkg_info.name or "unnamed"
            return Outcome(switch.device, "foreign", desired.hash, name, "the pipeline is not flowcube's")
        present = forwarding.read_forwarding(connection, pipeline.p4info)
    differences = []
    if running != desired:
        intents = sorted({slot.intent for slot in set(running.slots) ^ set(desired.slots)})
        differences.append(f"jobs: {', '.join(intents)}" if intents else "the P4 sources or the CPU port")
    if count := sum(map(len, forwarding.edits(switch.source, pipeline.p4info, present))):
        differences.append(f"forwarding entries: {count}")
    state = "outdated" if differences else "current"
    return Outcome(switch.device, state, desired.hash, running.hash, "; ".join(differences))


def lacks(intents: list[str]) -> str:
    """What to say of an attached pipeline that is out of date."""
    return (
        f"the pipeline has no block for {', '.join(intents)} as now defined; "
        "compile it with the jobs.p4 that `flowcube p4 build --out DIR` writes"
    )
