"""Read our blocks inside someone else's pipeline. Nothing is pushed, and P4Runtime is left to their controller."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from flowcube_intents.jobs import Job
from flowcube_intents.model import digest
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.folders import state_folder
from flowcube_p4.program import Program, Slot, source_of
from flowcube_p4.reader import Reader
from flowcube_p4.readout import Readout, Step
from flowcube_p4.status import lacks
from flowcube_p4.thrift import ThriftRegisters
from flowcube_sketches.errors import ConflictError


class Attachment:
    def __init__(self, registers: ThriftRegisters, reader: Reader) -> None:
        self._registers, self._reader = registers, reader
        self._slots: list[Slot] = []
        self._readout = Readout(registers, [], reader)

    def step(self, jobs: Sequence[Job], *, missed: bool) -> Step:
        """Read the jobs that the pipeline has blocks for. Its owner may replace it at any time."""
        slots = self._find_slots(jobs)
        wait = self._readout.turn(jobs, missed=missed)
        running = Program.of(source_of(jobs), []).replace(slots=sorted(slots, key=lambda slot: slot.intent))
        absent = [job.intent for job in jobs if Slot.of(job) not in slots]
        return Step(wait, running.hash if slots else None, lacks(absent) if absent else None)

    def drain(self, jobs: Sequence[Job]) -> None:
        self._find_slots(jobs)
        self._readout.turn(jobs, close=True)

    def _find_slots(self, jobs: Sequence[Job]) -> list[Slot]:
        candidates = dict.fromkeys([*self._slots, *map(Slot.of, jobs)])
        slots = [slot for slot in candidates if self._registers.holds(slot)]
        if slots != self._slots:
            self._slots, self._readout = slots, Readout(self._registers, slots, self._reader)
        return slots


@contextmanager
def attach(source: P4Source, reader: Reader) -> Iterator[Attachment]:
    with ExitStack() as held:
        # Thrift has no arbitration, and two readers would clear each other's banks.
        lock = state_folder(reader.workspace, "attached") / f"{digest(source.address)}.lock"
        try:
            held.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise ConflictError(f"an agent or another `flowcube p4 attach` already reads {source.address}") from None
        yield Attachment(held.enter_context(ThriftRegisters(source.address)), reader)
