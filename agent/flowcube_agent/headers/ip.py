"""Reads an IPv4 or IPv6 header, and the ports after it, into a row."""

from typing import Any

import numpy as np

from flowcube_agent.batch import Fragment, Skip, offset_of
from flowcube_agent.frames import Bytes
from flowcube_agent.headers.numbers import byte, read16, read32
from flowcube_sketches.jit import inline
from flowcube_sketches.vectors import load32, load64, store64

MAX_EXTENSIONS = 32
"""After this many IPv6 extension headers, the next one is taken for the protocol."""

TCP, UDP, SCTP = 6, 17, 132
HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, NO_NEXT_HEADER, DESTINATION_OPTIONS = 0, 43, 44, 51, 59, 60
JUMBO_OPTION = 0xC204
"""Its type and its length."""
MAPPED = 0xFFFF0000
"""Bytes 8 to 11 of an IPv4-mapped address, read as a little-endian number."""
SOURCE, DESTINATION = offset_of("src_ip"), offset_of("dst_ip")


@inline
def read_ip(data: Bytes, at: int, end: int, wire_end: int, row: Any, cells: Bytes, cell: int) -> tuple[int, int, int]:
    """Fill `row`, whose bytes start at `cells[cell]`. The frame is captured up to `end`, and went on to `wire_end`.

    Gives a `Skip`, and where the packet's captured payload starts and ends. A skipped packet leaves the row alone.
    """
    if at + 20 > end:
        return (Skip.CUT_SHORT if at + 20 <= wire_end else Skip.MALFORMED).value, at, at
    first = read32(data, at)
    if first >> 28 == 4:
        payload, length = at + (first >> 22 & 0x3C), first & 0xFFFF or wire_end - at
        if payload < at + 20 or payload > at + length:
            return Skip.MALFORMED.value, at, at
        place = read16(data, at + 6)
        fragment = Fragment.LATER.value if place & 0x1FFF else place >> 13 & 1
        protocol, row.dscp = byte(data, at + 9), first >> 18 & 0x3F
        for column, address in (SOURCE, at + 12), (DESTINATION, at + 16):
            store64(cells, cell + column, 0)
            store64(cells, cell + column + 8, load32(data, address) << np.uint64(32) | np.uint64(MAPPED))
    elif first >> 28 == 6:
        if at + 40 > end:
            return (Skip.CUT_SHORT if at + 40 <= wire_end else Skip.MALFORMED).value, at, at
        length, row.dscp = _ipv6_length(data, at, end, wire_end), first >> 22 & 0x3F
        protocol, payload, fragment = _pass_extensions(data, at + 40, min(end, at + length), byte(data, at + 6))
        for column, address in (SOURCE, at + 8), (DESTINATION, at + 24):
            store64(cells, cell + column, load64(data, address))
            store64(cells, cell + column + 8, load64(data, address + 8))
    else:
        return Skip.MALFORMED.value, at, at

    end = min(end, at + length)  # What follows is the link's padding.
    readable = 0 if fragment == Fragment.LATER.value else end - payload
    has_ports = readable >= 4 and (protocol == TCP) | (protocol == UDP) | (protocol == SCTP)
    ports = read32(data, payload) if has_ports else 0
    row.src_port, row.dst_port = ports >> 16, ports & 0xFFFF
    row.tcp_flags = byte(data, payload + 13) if protocol == TCP and readable >= 14 else 0
    row.protocol, row.fragment, row.packet_size, row.bytes = protocol, fragment, min(length, 0xFFFFFFFF), length
    return Skip.NONE.value, payload, end


@inline
def _ipv6_length(data: Bytes, at: int, end: int, wire_end: int) -> int:
    declared, following = read16(data, at + 4), byte(data, at + 6)
    if declared or following == NO_NEXT_HEADER:
        return 40 + declared
    if following == HOP_BY_HOP and at + 48 <= end and read16(data, at + 42) == JUMBO_OPTION:
        return 40 + read32(data, at + 44)
    return wire_end - at


@inline
def _pass_extensions(data: Bytes, at: int, end: int, protocol: int) -> tuple[int, int, int]:
    """The protocol, the offset of its header and a `Fragment`."""
    fragment = Fragment.WHOLE.value
    for _ in range(MAX_EXTENSIONS):
        if protocol == FRAGMENT and at + 4 <= end:
            place, size = read16(data, at + 2), 8
            if place & 0xFFF8:
                return byte(data, at), at + size, Fragment.LATER.value
            fragment = place & 1
        elif protocol == AUTHENTICATION and at + 2 <= end:
            size = (byte(data, at + 1) + 2) * 4
        elif (protocol == HOP_BY_HOP) | (protocol == ROUTING) | (protocol == DESTINATION_OPTIONS) and at + 2 <= end:
            size = (byte(data, at + 1) + 1) * 8
        else:
            break
        protocol, at = byte(data, at), at + size
    return protocol, at, fragment
