"""Registers of our blocks inside someone else's pipeline, reached over bmv2's Thrift interface.

bmv2's P4Runtime server has no roles and no register access, and gives probes only to the primary controller.
Thrift is the one way to read that leaves that controller alone.
"""

import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import thriftpy2
from numpy.typing import NDArray
from thriftpy2.protocol import TBinaryProtocolFactory, TMultiplexedProtocolFactory
from thriftpy2.thrift import TClient, TException
from thriftpy2.transport import TBufferedTransportFactory, TSocket

from flowcube_intents.keys import FIELDS
from flowcube_intents.targets.p4 import BLOCK, SWITCH_FIELDS
from flowcube_p4.filters import FilterEntry
from flowcube_p4.program import Slot
from flowcube_sketches.errors import NotFoundError, UnavailableError

_API = thriftpy2.load(str(Path(__file__).with_name("bmv2.thrift")), "bmv2_thrift")
_EXACT, _RANGE = 0, 4
_TIMEOUT_MS = 10_000


class ThriftRegisters:
    """Touches only registers and tables that bear a slot's name."""

    def __init__(self, address: str) -> None:
        self._address = address
        host, _, port = address.rpartition(":")
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        self._transport = TBufferedTransportFactory().get_transport(
            TSocket(host.strip("[]"), int(port), socket_family=family, socket_timeout=_TIMEOUT_MS)
        )
        self._standard = self._client(_API.Standard, "standard")
        self._switch = self._client(_API.SimpleSwitch, "simple_switch")

    def __enter__(self) -> Self:
        self._call(self._transport.open)
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()

    def holds(self, slot: Slot) -> bool:
        """Whether the running pipeline was built with this slot."""
        try:
            self.peek(slot, 0, 1)
        except NotFoundError:
            return False
        return True

    def read_register(self, name: str) -> list[int]:
        return list(self._call(self._standard.bm_register_read_all, 0, name))

    def read(self, slot: Slot, blocks: range) -> NDArray[np.uint64]:
        return np.array(self.read_register(slot.register)[BLOCK * blocks.start : BLOCK * blocks.stop], np.uint64)

    def peek(self, slot: Slot, block: int, count: int) -> list[int]:
        return [self._call(self._standard.bm_register_read, 0, slot.register, BLOCK * block + i) for i in range(count)]

    def clear(self, slot: Slot, blocks: Sequence[int]) -> None:
        if blocks:
            start, stop = BLOCK * blocks[0], BLOCK * (blocks[-1] + 1)
            self._call(self._standard.bm_register_write_range, 0, slot.register, start, stop, 0)

    def write(self, slot: Slot, values: Mapping[int, int]) -> None:
        for index, value in values.items():
            self._call(self._standard.bm_register_write, 0, slot.register, index, value)

    def clock(self) -> int:
        return int(self._call(self._switch.get_time_elapsed_us))

    def set_filter(self, slot: Slot, bank: int, entries: Sequence[FilterEntry]) -> None:
        of_bank = _API.Match(_EXACT, exact=_API.Exact(bytes([bank])))
        for table in map(slot.filter_part, SWITCH_FIELDS):
            for present in self._call(self._standard.bm_mt_get_entries, 0, table):
                if present.key[0].exact == of_bank.exact:
                    self._call(self._standard.bm_mt_delete_entry, 0, table, present.handle)
        for field, low, high, conditions in entries:
            values = _API.Range(low.to_bytes(FIELDS[field].width), high.to_bytes(FIELDS[field].width))
            key, data = [of_bank, _API.Match(_RANGE, range=values)], [conditions.to_bytes(4)]
            table, action = slot.filter_part(field), slot.filter_part("meet")
            self._call(self._standard.bm_mt_add_entry, 0, table, key, action, data, _API.Options(1))

    def _client(self, service: Any, name: str) -> Any:
        protocols = TMultiplexedProtocolFactory(TBinaryProtocolFactory(), name)
        return TClient(service, protocols.get_protocol(self._transport))

    def _call(self, method: Any, *arguments: object) -> Any:
        try:
            return method(*arguments)
        except _API.Refused as error:
            raise NotFoundError(f"the pipeline on {self._address} refused {arguments[1]} (code {error.code})") from None
        except (TException, OSError) as error:
            reason = getattr(error, "message", None) or error
            raise UnavailableError(f"cannot reach bmv2's Thrift interface at {self._address}: {reason}") from None
