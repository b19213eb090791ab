"""Steps over everything between the start of a frame and its IP header.

What comes next in a frame is named by an EtherType, or by one of the codes here that no EtherType uses. Each
function gives such a code and the offset at which that header starts.
"""

from flowcube_agent.batch import Skip
from flowcube_agent.frames import Bytes
from flowcube_agent.headers.numbers import byte, read16, read32
from flowcube_sketches.jit import inline

MAX_HEADERS = 32
"""Tags, labels and the like before one IP header."""

IPV4, IPV6, ETHERNET, PPP = 0x0800, 0x86DD, 0x6558, 0x880B
VLAN, SERVICE_VLAN, OLD_SERVICE_VLAN, VN_TAG, BACKBONE_BRIDGE = 0x8100, 0x88A8, 0x9100, 0x8926, 0x88E7
MPLS, MULTICAST_MPLS, PPPOE = 0x8847, 0x8848, 0x8864
LLC = 4
"""Stands for any EtherType up to 1500, which is the length of an 802.3 frame."""
OTHER, CUT, UNSUPPORTED, RAW_IP = 0x10000, 0x10001, 0x10002, 0x10003

LINK_NULL, LINK_ETHERNET, LINK_PPP, LINK_PPP_SERIAL, LINK_PPPOE, LINK_RAW, LINK_CISCO_HDLC = 0, 1, 9, 50, 51, 101, 104
LINK_WIFI, LINK_LOOP, LINK_SLL, LINK_PFLOG, LINK_RADIOTAP, LINK_NFLOG, LINK_SLL2 = 105, 108, 113, 117, 127, 239, 276
LINK_TOKEN_RING, LINK_FDDI, LINK_ATM, LINK_FRAME_RELAY, LINK_MPLS = 6, 10, 100, 107, 219
RAW_LINKS = (LINK_RAW, 12, 14, 228, 229)
"""The official number, those that Linux and OpenBSD use inside, and those for only IPv4 and only IPv6."""
BSD_IP_FAMILIES = (2, 10, 23, 24, 28, 30)
"""AF_INET, then AF_INET6 on Linux, Windows, OpenBSD, FreeBSD and macOS."""
OUTGOING = 4
"""Linux's PACKET_OUTGOING."""


@inline
def enter_link(data: Bytes, at: int, end: int, link: int) -> tuple[int, int]:
    """What a frame of this link type starts with."""
    if link == LINK_ETHERNET:
        return ETHERNET, at
    if link == LINK_SLL:
        return (read16(data, at + 14), at + 16) if at + 16 <= end else (CUT, at)
    if link == LINK_SLL2:
        return (read16(data, at), at + 20) if at + 20 <= end else (CUT, at)
    if link in RAW_LINKS:
        return RAW_IP, at
    if link == LINK_PPPOE:
        return PPPOE, at
    if link == LINK_MPLS:
        return MPLS, at
    if link in (LINK_ATM, LINK_FDDI):
        return LLC, at + 13 * (link == LINK_FDDI)
    if link == LINK_TOKEN_RING:
        routed = at + 15 <= end and byte(data, at + 8) >= 0x80
        return LLC, at + 14 + (byte(data, at + 14) & 0x1F if routed else 0)
    if link not in (
        LINK_NULL, LINK_LOOP, LINK_PPP, LINK_PPP_SERIAL, LINK_CISCO_HDLC, LINK_FRAME_RELAY,
        LINK_WIFI, LINK_RADIOTAP, LINK_PFLOG, LINK_NFLOG,
    ):  # fmt: skip
        return UNSUPPORTED, at
    if at + 4 > end:
        return CUT, at
    first = byte(data, at)
    is_loopback = link in (LINK_NULL, LINK_LOOP)
    if is_loopback and first | byte(data, at + 3) in BSD_IP_FAMILIES:  # in the byte order of the capturing machine
        return RAW_IP, at + 4
    # Some systems label serial lines as loopback, and Cisco's framing as PPP.
    if is_loopback or link in (LINK_PPP, LINK_PPP_SERIAL, LINK_CISCO_HDLC):
        if link == LINK_CISCO_HDLC or first in (0x0F, 0x8F):
            return read16(data, at + 2), at + 4
        return (OTHER if is_loopback and first != 0xFF else PPP), at
    if link == LINK_FRAME_RELAY:
        kind = read16(data, at + 2)  # Cisco puts an EtherType where RFC 2427 has its own codes for IPv4 and IPv6.
        return (RAW_IP if kind in (0x03CC, 0x038E) else kind), at + 4
    if link == LINK_PFLOG:
        return RAW_IP, at + (first + 3 & ~3)
    if link == LINK_NFLOG:
        return _enter_nflog(data, at + 4, end) if first in BSD_IP_FAMILIES else (OTHER, at)
    return _enter_wifi(data, at + (read16(data, at + 2, False) if link == LINK_RADIOTAP else 0), end)


@inline
def _enter_nflog(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The packet is attribute 9. Attributes are in the byte order of the machine that captured them."""
    for _ in range(MAX_HEADERS):
        if at + 4 > end:
            break
        big_endian = byte(data, at + 2) == 0
        if read16(data, at + 2, big_endian) == 9:
            return RAW_IP, at + 4
        at += read16(data, at, big_endian) + 3 & ~3
    return CUT, at


@inline
def _enter_wifi(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Only 802.11 data frames that have a body and are not encrypted show their IP header."""
    if at + 2 > end:
        return CUT, at
    kind, flags = byte(data, at), byte(data, at + 1)
    if kind & 0x4C != 0x08 or flags & 0x40:
        return OTHER, at
    size = 30 if flags & 3 == 3 else 24
    if kind & 0x80:
        size += 6 if flags & 0x80 else 2
    padded = at + size < end and byte(data, at + size) != 0xAA  # Some drivers align the body.
    return LLC, at + (size + 3 & ~3 if padded else size)


@inline
def cooked_origin(data: Bytes, at: int, link: int) -> tuple[bool, int]:
    """Whether a whole Linux cooked header is of a sent packet, and its interface's index if it has one."""
    if link == LINK_SLL:
        return read16(data, at) == OUTGOING, 0
    return byte(data, at + 10) == OUTGOING, read32(data, at + 4)


@inline
def find_ip(data: Bytes, at: int, end: int, kind: int) -> tuple[int, int, int]:
    """A `Skip`, the offset of the IP header, and the outermost VLAN or 0."""
    vlan = 0
    for _ in range(MAX_HEADERS + 1):
        if kind == ETHERNET:
            if at + 14 > end:
                return Skip.CUT_SHORT.value, at, vlan
            kind, at = read16(data, at + 12), at + 14
        if kind == IPV4 or kind == IPV6 or kind == RAW_IP:  # noqa: SIM109  (A kernel would loop over a tuple.)
            return Skip.NONE.value, at, vlan
        if kind == OTHER:
            return Skip.NOT_IP.value, at, vlan
        if kind == CUT:
            return Skip.CUT_SHORT.value, at, vlan
        if kind == UNSUPPORTED:
            return Skip.UNSUPPORTED_LINK_TYPE.value, at, vlan
        if kind not in (VLAN, SERVICE_VLAN, OLD_SERVICE_VLAN):
            kind, at = _step_over(data, at, end, kind)
        elif at + 4 > end:
            kind = CUT
        else:
            vlan = vlan or read16(data, at) & 0xFFF
            kind, at = read16(data, at + 2), at + 4
    return Skip.TOO_MANY_HEADERS.value, at, vlan


@inline
def _step_over(data: Bytes, at: int, end: int, kind: int) -> tuple[int, int]:
    if kind in (MPLS, MULTICAST_MPLS):
        if at + 5 > end:
            return CUT, at
        if not byte(data, at + 2) & 1:
            return MPLS, at + 4
        # No field says what the last label carries. A 0 starts the control word of an Ethernet pseudowire.
        version = byte(data, at + 4) >> 4
        return (ETHERNET, at + 8) if version == 0 else (RAW_IP if version in (4, 6) else OTHER, at + 4)
    if kind == VN_TAG:
        return (read16(data, at + 4), at + 6) if at + 6 <= end else (CUT, at)
    if kind == BACKBONE_BRIDGE:
        return ETHERNET, at + 4
    if kind == PPPOE:
        return PPP, at + 6
    if kind == PPP:
        return _step_over_ppp(data, at, end)
    if kind <= 1500 and at + 8 <= end and read32(data, at) == 0xAAAA0300 and read16(data, at + 4) in (0, 0xF8):
        return read16(data, at + 6), at + 8  # SNAP
    return OTHER, at


@inline
def _step_over_ppp(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The address and control bytes may be left out, and so may the protocol's first byte."""
    if at + 2 <= end and read16(data, at) == 0xFF03:
        at += 2
    if at + 2 > end:
        return CUT, at
    protocol, at = (byte(data, at), at + 1) if byte(data, at) & 1 else (read16(data, at), at + 2)
    if protocol in (0x21, 0x57):
        return RAW_IP, at
    return (MPLS if protocol in (0x281, 0x283) else OTHER), at
