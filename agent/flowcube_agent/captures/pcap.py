"""The classic pcap format."""

import struct

from flowcube_agent.batch import SECOND
from flowcube_agent.captures.records import MAX_RECORD_BYTES, Stop
from flowcube_agent.frames import Bytes, Index
from flowcube_agent.headers.numbers import read32
from flowcube_sketches.jit import kernel
from flowcube_sketches.vectors import prefetch

FILE_HEADER_BYTES = 24
MICROSECONDS, NANOSECONDS, PATCHED = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34
"""The magic numbers. The last is of an old Linux patch, whose longer record headers some home routers still write."""
MAGICS = tuple(
    int.from_bytes(struct.pack(order + "I", magic)) for magic in (MICROSECONDS, NANOSECONDS, PATCHED) for order in "<>"
)


class Pcap:
    """Files laid end to end, as by `cat`, read as one."""

    def __init__(self) -> None:
        self._layout = (False, 0, 0, 0)

    def walk(self, data: Bytes, at: int, index: Index) -> tuple[int, int, Stop]:
        count, at, stop = _walk(data, at, index, *self._layout)
        return count, at, Stop(stop)

    def read_header(self, data: Bytes, at: int) -> int:
        big_endian = bool(data[at] == 0xA1)
        magic, link = struct.unpack_from((">" if big_endian else "<") + "I16xI", data.data, at)
        # The link type's upper half says whether frames end in a checksum.
        self._layout = big_endian, 1 if magic == NANOSECONDS else 1000, 24 if magic == PATCHED else 16, link & 0xFFFF
        return FILE_HEADER_BYTES


@kernel(checked=True)
def _walk(
    data: Bytes, at: int, index: Index, big_endian: bool, tick: int, header: int, link: int
) -> tuple[int, int, int]:
    for count in range(len(index)):
        if at + 16 > len(data):
            return count, at, Stop.STARVED.value
        captured, fraction = read32(data, at + 8, big_endian), read32(data, at + 4, big_endian)
        if captured == 0 or captured > MAX_RECORD_BYTES or header == 0:
            if read32(data, at) in MAGICS:
                return count, at, (Stop.HEADER if at + FILE_HEADER_BYTES <= len(data) else Stop.STARVED).value
            # A file that was allocated ahead, or lost its tail in a crash, ends in zeros.
            if captured or read32(data, at) == read32(data, at + 12) == 0:
                return count, at, Stop.DAMAGED.value
        if at + header + captured > len(data):
            return count, at, Stop.STARVED.value
        prefetch(data, at + 1024)
        frame = index[count]
        frame.start, frame.time = at + header, read32(data, at, big_endian) * SECOND + fraction * tick
        frame.captured, frame.wire, frame.link = captured, read32(data, at + 12, big_endian), link
        frame.interface = frame.vlan = frame.egress = 0
        at += header + captured
    return len(index), at, Stop.FULL.value
