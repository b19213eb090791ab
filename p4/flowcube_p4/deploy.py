"""Bring one switch up to date, taking it from its agent for no longer than that needs."""

from dataclasses import replace

from flowcube_p4.build import Builder
from flowcube_p4.connection import Connection
from flowcube_p4.fleet import Desired, Outcome
from flowcube_p4.reader import Reader
from flowcube_p4.status import status
from flowcube_p4.switch import Switch, foreign_pipeline


def deploy(desired: Desired, builder: Builder, reader: Reader, *, replace_foreign: bool = False) -> Outcome:
    """The state is `current`, `deployed`, `updated` (entries only) or `attached`. `running` is what ran before."""
    if desired.source.attach:
        return Outcome(desired.device, "attached", desired.program.hash, detail="its pipeline is yours to push")
    before = status(desired, reader.workspace)
    if before.state == "current":
        return before
    if before.state == "foreign" and not replace_foreign:
        raise foreign_pipeline()
    if before.running != before.desired:
        builder.build(desired.program)  # Before taking over, so that the agent reads on meanwhile.

    with Connection(desired.source, reader.workspace) as connection:
        switch = Switch(connection, reader, desired.source.election_id + 1, replace=replace_foreign)
        if switch.program == desired.program:
            switch.turn(desired.jobs)  # An earlier deployment may have failed between its push and its first probe.
            switch.forward(desired.source)
            return replace(before, state="updated", running=before.desired)
        switch.install(builder.pipeline(desired.program), desired.source, desired.jobs)
    return replace(before, state="deployed")
