"""Read an attached switch in the foreground, where a mistake should end the command instead of being waited out."""

from threading import Event, Thread

from flowcube_p4.attachment import attach
from flowcube_p4.build import Builder
from flowcube_p4.fleet import Desired, Outcome
from flowcube_p4.keeper import Keeper
from flowcube_p4.reader import Reader
from flowcube_sketches.errors import InputError, NotFoundError


def read_attached(switch: Desired, builder: Builder, reader: Reader, stop: Event) -> Outcome:
    """Until `stop` is set. Once reading has begun, it outlasts a switch that restarts."""
    if not switch.source.attach:
        raise InputError("its `p4` entry lacks `attach: true`; flowcube's own pipeline is read by the agent")
    if not switch.jobs:
        raise NotFoundError("no intent has it in scope")
    with attach(switch.source, reader) as attachment:
        first = attachment.step(switch.jobs, missed=False)
    if not first.program:
        raise NotFoundError(first.problem)

    facts: dict[str, str | None] = {}
    keeper = Keeper(switch.jobs, builder, reader, facts.update)
    thread = Thread(target=keeper.run)
    thread.start()
    stop.wait()
    keeper.stop()
    thread.join()
    problem = facts.get("problem.p4")
    return Outcome(switch.device, "failed" if problem else "read", switch.program.hash, first.program, problem or "")
