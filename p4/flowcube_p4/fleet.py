"""Build for, deploy to and inspect many switches at once. What goes wrong with one is its own outcome."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from flowcube_intents.jobs import Job
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.program import Program
from flowcube_sketches.errors import FlowcubeError

_AT_ONCE = 32


@dataclass(frozen=True)
class Desired:
    """What one switch should run."""

    device: str
    source: P4Source
    jobs: Sequence[Job]

    @property
    def program(self) -> Program:
        return Program.of(self.source, self.jobs)


@dataclass(frozen=True)
class Outcome:
    device: str
    state: str
    desired: str
    running: str | None = None
    """A program's hash, or the name that a pipeline of someone else's gives itself."""
    detail: str = ""


def on_each(switches: Sequence[Desired], work: Callable[[Desired], Outcome], failure: str = "failed") -> list[Outcome]:
    def attempt(switch: Desired) -> Outcome:
        try:
            return work(switch)
        except (FlowcubeError, OSError) as error:
            return Outcome(switch.device, failure, switch.program.hash, detail=str(error))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(attempt, switches))
