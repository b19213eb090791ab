"""A switch that runs our own pipeline, as its primary controller sees it."""

import math
from collections.abc import Sequence
from contextlib import suppress

from flowcube_intents.jobs import Job
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4 import forwarding
from flowcube_p4.build import Pipeline, program_in
from flowcube_p4.connection import Connection
from flowcube_p4.probes import ProbeRegisters, SilenceError
from flowcube_p4.reader import Reader
from flowcube_p4.readout import Readout
from flowcube_sketches.errors import ConflictError, FlowcubeError, UnavailableError


class PushError(FlowcubeError):
    """A new pipeline did not come up, and trying it again would not help."""


def foreign_pipeline() -> ConflictError:
    return ConflictError(
        "the switch runs a pipeline that is not flowcube's; "
        "replace it with `flowcube p4 deploy --replace`, or include our blocks in it and use attach"
    )


class Switch:
    def __init__(self, connection: Connection, reader: Reader, election_id: int, *, replace: bool = False) -> None:
        """Take the primary role, but not over someone else's pipeline unless told to `replace` it."""
        self._connection, self._reader = connection, reader
        self._look(replace)
        connection.become_primary(election_id)
        self._look(replace)  # The controller before us may have pushed in between.

    def turn(self, jobs: Sequence[Job], *, close: bool = False, missed: bool = False) -> float:
        """See `Readout.turn`."""
        self._connection.check()
        return self._readout.turn(jobs, close=close, missed=missed) if self._readout else math.inf

    def forward(self, source: P4Source) -> None:
        """Bring the forwarding entries into line with the inventory."""
        if self._running and self.program:
            present = forwarding.read_forwarding(self._connection, self._running.p4info)
            forwarding.edits(source, self._running.p4info, present).write(self._connection)

    def install(self, pipeline: Pipeline, source: P4Source, jobs: Sequence[Job], *, missed: bool = False) -> None:
        """Drain the running pipeline and push this one. If it does not come up, put the old one back."""
        connection, before = self._connection, self._connection.pipeline(whole=True)
        everything = forwarding.read_everything(connection, before.p4info) if before else []
        carried = forwarding.read_forwarding(connection, before.p4info) if before and self.program else []
        # What the old pipeline forwards after its drain is counted nowhere, so the window of a push has a gap.
        missed |= bool(self.program and self.program.slots)
        with suppress(SilenceError):  # The new pipeline may be the cure, if the old one has the wrong CPU port.
            self.turn(jobs, close=True)
        earlier_jobs = self._readout.jobs if self._readout else []
        try:
            self._push(pipeline)
            # Counting starts before forwarding does. This also proves that the switch answers probes.
            self.turn(jobs, missed=missed)
            present = forwarding.read_forwarding(connection, pipeline.p4info)
            forwarding.edits(source, pipeline.p4info, present, carried).write(connection)
        except FlowcubeError as error:
            if not before:
                raise PushError(f"{error}; there was no pipeline to go back to") from None
            try:
                self._push(before)
                forwarding.write_everything(connection, everything)
                with suppress(SilenceError):
                    self.turn(earlier_jobs, missed=True)
            except FlowcubeError as second:
                raise UnavailableError(f"{error}; rolling back failed as well: {second}") from None
            raise PushError(f"{error}; rolled back to the pipeline before") from None

    def _push(self, pipeline: Pipeline) -> None:
        if self._running:
            forwarding.delete_replication(self._connection)
        self._connection.push(pipeline)
        self._adopt(pipeline)

    def _look(self, replace: bool) -> None:
        self._adopt(self._connection.pipeline())
        if self._running and not self.program and not replace:
            raise foreign_pipeline()

    def _adopt(self, pipeline: Pipeline | None) -> None:
        self._running = pipeline
        self.program = program_in(pipeline) if pipeline else None
        self._readout = None
        if pipeline and self.program:
            registers = ProbeRegisters(self._connection, self.program, pipeline.p4info)
            self._readout = Readout(registers, self.program.slots, self._reader)
