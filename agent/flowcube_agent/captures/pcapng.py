"""The pcapng format: sections, each with its own byte order and interfaces, each interface with its own clock."""

import struct
from typing import Any

import numpy as np

from flowcube_agent.batch import SECOND
from flowcube_agent.captures.records import MAX_RECORD_BYTES, Stop
from flowcube_agent.frames import Bytes, Index
from flowcube_agent.headers.numbers import read16, read32
from flowcube_sketches.errors import InputError, LimitError
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.vectors import prefetch

MAX_INTERFACES = 1 << 16
SECTION_BLOCK, INTERFACE_BLOCK, OLD_PACKET_BLOCK, SIMPLE_PACKET_BLOCK, PACKET_BLOCK = 0x0A0D0D0A, 1, 2, 3, 6
BYTE_ORDER_MAGIC = 0x1A2B3C4D
FLAGS_OPTION, RESOLUTION_OPTION, OFFSET_OPTION = 2, 9, 14
LAST_SECOND = 2**63 // SECOND - 1

INTERFACE = np.dtype([("link", "i8"), ("snap", "i8"), ("ticks", "u8"), ("tick", "u8"), ("offset", "i8")])
"""`ticks` make a second, and one is `tick` nanoseconds, or 0 if that is not a whole number. `offset` is in seconds."""


class Pcapng:
    def __init__(self) -> None:
        self._big_endian = False
        self._interfaces = np.empty(MAX_INTERFACES, INTERFACE)
        self._count = 0
        self._time = 0

    def walk(self, data: Bytes, at: int, index: Index) -> tuple[int, int, Stop]:
        count, at, stop, self._time = _walk(
            data, at, index, self._big_endian, self._interfaces[: self._count], self._time
        )
        return count, at, Stop(stop)

    def read_header(self, data: Bytes, at: int) -> int:
        if is_section := data[at] == SECTION_BLOCK & 0xFF:
            self._big_endian, self._count = bool(data[at + 8] == BYTE_ORDER_MAGIC >> 24), 0
        order = ">" if self._big_endian else "<"
        size: int = struct.unpack_from(order + "I", data.data, at + 4)[0]
        if not is_section:
            if self._count == MAX_INTERFACES:
                raise LimitError(f"a section has more than {MAX_INTERFACES:,} interfaces")
            self._interfaces[self._count] = _interface(data[at + 8 : at + size - 4].tobytes(), order)
            self._count += 1
        return size


def _interface(body: bytes, order: str) -> tuple[int, int, int, int, int]:
    ticks, offset, at = 10**6, 0, 8
    try:
        link, snap = struct.unpack_from(order + "H2xI", body)
        while at < len(body):
            code, size = struct.unpack_from(order + "HH", body, at)
            if code == RESOLUTION_OPTION:
                (power,) = struct.unpack_from("B", body, at + 4)
                ticks = min(2 ** (power & 0x7F) if power & 0x80 else 10**power, 2**64 - 1)
            elif code == OFFSET_OPTION:
                (offset,) = struct.unpack_from(order + "q", body, at + 4)
            at += 4 + (size + 3 & ~3)
    except struct.error:
        raise InputError("an interface's description is damaged") from None
    tick = 0 if SECOND % ticks else SECOND // ticks
    return link, snap or MAX_RECORD_BYTES, ticks, tick, max(-LAST_SECOND, min(offset, LAST_SECOND))


@kernel(checked=True)
def _walk(
    data: Bytes, at: int, index: Index, big_endian: bool, interfaces: Any, time: int
) -> tuple[int, int, int, int]:
    """A simple packet block has no time stamp, and takes `time`: that of the packet before it."""
    count = 0
    while count < len(index):
        if at + 12 > len(data):
            return count, at, Stop.STARVED.value, time
        kind = read32(data, at, big_endian)
        if kind == SECTION_BLOCK:
            big_endian = read32(data, at + 8) == BYTE_ORDER_MAGIC
        size = read32(data, at + 4, big_endian)
        if size < 12 or size > MAX_RECORD_BYTES:
            break
        end = at + size - 4
        if end + 4 > len(data):
            return count, at, Stop.STARVED.value, time
        if read32(data, end, big_endian) != size:
            break
        prefetch(data, at + 1024)

        if kind == PACKET_BLOCK or kind == OLD_PACKET_BLOCK:  # noqa: SIM109  (A kernel would loop over a tuple.)
            start = at + 28
            if start > end:
                break
            number = read32(data, at + 8, big_endian) if kind == PACKET_BLOCK else read16(data, at + 8, big_endian)
            captured, wire = read32(data, at + 20, big_endian), read32(data, at + 24, big_endian)
            if number >= len(interfaces) or start + captured > end:
                break
            ticks = np.uint64(read32(data, at + 12, big_endian) << 32 | read32(data, at + 16, big_endian))
            time = _nanoseconds(ticks, interfaces[number])
            egress = _is_outbound(data, start + (captured + 3 & ~3), end, big_endian)
        elif kind == SIMPLE_PACKET_BLOCK:
            start, number, egress, wire = at + 12, 0, False, read32(data, at + 8, big_endian)
            if start > end or len(interfaces) == 0:
                break
            captured = min(wire, end - start, interfaces[0].snap)
        elif kind in (SECTION_BLOCK, INTERFACE_BLOCK):
            return count, at, Stop.HEADER.value, time
        else:
            at += size
            continue

        frame = index[count]
        frame.start, frame.time, frame.captured, frame.wire = start, time, captured, wire
        frame.interface, frame.link, frame.vlan, frame.egress = number, interfaces[number].link, 0, egress
        count, at = count + 1, at + size
    return count, at, (Stop.FULL if count == len(index) else Stop.DAMAGED).value, time


@inline
def _nanoseconds(ticks: Any, interface: Any) -> Any:
    """A time before 1970 or after 2262 is moved to that end of the range."""
    if interface.tick and interface.offset == 0 and float(ticks) * interface.tick < LAST_SECOND * 1e9:
        return np.int64(ticks * interface.tick)
    seconds = np.int64(min(ticks // interface.ticks, np.uint64(2 * LAST_SECOND))) + interface.offset
    fraction: Any = np.int64(ticks % interface.ticks * 1e9 / interface.ticks)
    return 0 if seconds < 0 else min(seconds, LAST_SECOND) * SECOND + min(fraction, SECOND - 1)


@inline
def _is_outbound(data: Bytes, at: int, end: int, big_endian: bool) -> bool:
    while at + 8 <= end:
        if read16(data, at, big_endian) == FLAGS_OPTION:
            return read32(data, at + 4, big_endian) & 3 == 2
        at += 4 + (read16(data, at + 2, big_endian) + 3 & ~3)
    return False
