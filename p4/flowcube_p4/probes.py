"""Registers of our own pipeline, reached over P4Runtime alone: see flowcube/probe.p4."""

import itertools
import secrets
import struct
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
from finsy import P4Schema, P4TableAction, P4TableEntry, P4TableMatch
from finsy.proto import p4i, p4r
from numpy.typing import NDArray

from flowcube_intents.keys import FIELDS
from flowcube_intents.targets.p4 import BLOCK, CELL_BYTES
from flowcube_p4.connection import Connection
from flowcube_p4.filters import FilterEntry
from flowcube_p4.program import Program, Slot
from flowcube_sketches.errors import UnavailableError

_PROBE = struct.Struct(">IBBI6s")
_IN_FLIGHT = 48
"""bmv2's egress queue holds 64 packets, and drops the rest."""
_PATIENCE = (0.1, 0.2, 0.4, 0.8, 1.5, 3.0)
"""Seconds of silence before each new try."""


class SilenceError(UnavailableError):
    """The connection holds, but no probe comes back."""


class _Operation(IntEnum):
    READ = 1
    CLEAR = 2
    WRITE = 3
    CLOCK = 4


class ProbeRegisters:
    def __init__(self, connection: Connection, program: Program, p4info: p4i.P4Info) -> None:
        self._connection, self._program, self._schema = connection, program, P4Schema(p4info)
        # Replies to an earlier controller may still be on their way.
        self._tags = itertools.count(secrets.randbits(32))

    def read(self, slot: Slot, blocks: range) -> NDArray[np.uint64]:
        replies = self._exchange(_Operation.READ, self._number(slot), dict.fromkeys(_addresses(blocks), 0))
        narrow = np.frombuffer(b"".join(reply[_PROBE.size :] for reply in replies), np.uint8).reshape(-1, CELL_BYTES)
        return np.pad(narrow, ((0, 0), (8 - CELL_BYTES, 0))).view(">u8")[:, 0].astype(np.uint64)

    def peek(self, slot: Slot, block: int, count: int) -> list[int]:
        return [int(cell) for cell in self.read(slot, range(block, block + 1))[:count]]

    def clear(self, slot: Slot, blocks: Sequence[int]) -> None:
        self._exchange(_Operation.CLEAR, self._number(slot), dict.fromkeys(_addresses(blocks), 0))

    def write(self, slot: Slot, values: Mapping[int, int]) -> None:
        self._exchange(_Operation.WRITE, self._number(slot), values)

    def clock(self) -> int:
        (reply,) = self._exchange(_Operation.CLOCK, 0, {0: 0})
        return int.from_bytes(_PROBE.unpack(reply)[-1])

    def set_filter(self, slot: Slot, bank: int, entries: Sequence[FilterEntry]) -> None:
        tables = [table for table in self._schema.tables if table.name.startswith(slot.name)]
        present = self._connection.read(p4r.Entity(table_entry=p4r.TableEntry(table_id=table.id)) for table in tables)
        stale = [entity for entity in present if int.from_bytes(entity.table_entry.match[0].exact.value) == bank]
        self._connection.write(p4r.Update.DELETE, stale)
        self._connection.write(p4r.Update.INSERT, [self._encode(slot, bank, entry) for entry in entries])

    def _encode(self, slot: Slot, bank: int, entry: FilterEntry) -> p4r.Entity:
        match = P4TableMatch(bank=bank)
        if entry.high - entry.low + 1 < 256 ** FIELDS[entry.field].width:  # P4Runtime spells "any value" by omission.
            match["value"] = (entry.low, entry.high)
        action = P4TableAction(slot.filter_part("meet"), conditions=entry.conditions)
        return P4TableEntry(slot.filter_part(entry.field), match=match, action=action, priority=1).encode(self._schema)

    def _number(self, slot: Slot) -> int:
        return self._program.slots.index(slot)

    def _exchange(self, operation: _Operation, job: int, values: Mapping[int, int]) -> list[bytes]:
        """Send a probe for each address, a window at a time and again until each is answered."""
        probes = [
            _PROBE.pack(next(self._tags) % 2**32, operation, job, address, value.to_bytes(CELL_BYTES))
            for address, value in values.items()
        ]
        unsent, waiting, replies, silences = iter(probes), dict[bytes, bytes](), dict[bytes, bytes](), 0
        while len(replies) < len(probes):
            for probe in itertools.islice(unsent, _IN_FLIGHT - len(waiting)):
                waiting[probe[:4]] = probe
                self._connection.send(probe)
            if reply := self._connection.receive(_PATIENCE[silences]):
                if waiting.pop(reply[:4], None):
                    replies[reply[:4]], silences = reply, 0
            elif (silences := silences + 1) < len(_PATIENCE):
                for probe in waiting.values():
                    self._connection.send(probe)
            else:
                port = self._program.cpu_port
                raise SilenceError(f"the switch answers no probes; was it started with --cpu-port {port}?")
        return [replies[probe[:4]] for probe in probes]


def _addresses(blocks: Sequence[int]) -> list[int]:
    return [BLOCK * block for block in blocks]
