"""Read all the jobs of one running pipeline."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from flowcube_intents.jobs import Job
from flowcube_p4.banks import Banks
from flowcube_p4.program import Slot
from flowcube_p4.reader import Reader
from flowcube_p4.registers import Registers


class Step(NamedTuple):
    """How a switch stands after its reader has done what was due."""

    wait: float
    program: str | None
    problem: str | None


class Readout:
    def __init__(self, registers: Registers, slots: Iterable[Slot], reader: Reader) -> None:
        self._banks = {slot: Banks(registers, slot, reader) for slot in slots}

    @property
    def jobs(self) -> list[Job]:
        return [banks.job for banks in self._banks.values() if banks.job]

    def turn(self, jobs: Iterable[Job], *, close: bool = False, missed: bool = False) -> float:
        """`Banks.turn` for each slot. One that none of `jobs` fits goes on with the version that it has."""
        fitting = {Slot.of(job): job for job in jobs}
        waits = [banks.turn(fitting.get(slot), close=close, missed=missed) for slot, banks in self._banks.items()]
        return min(waits, default=math.inf)
