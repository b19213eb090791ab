"""Steps over a tunnel's own header, to what it carries. Results are as in `links`."""

from flowcube_agent.frames import Bytes
from flowcube_agent.headers.ip import UDP
from flowcube_agent.headers.links import ETHERNET, MAX_HEADERS, MPLS, OTHER, RAW_IP
from flowcube_agent.headers.numbers import byte, read16
from flowcube_sketches.jit import inline

IP_IN_IP, IPV6_IN_IP, GRE, MPLS_IN_IP = 4, 41, 47, 137
VXLAN_PORT, LINUX_VXLAN_PORT, GENEVE_PORT, GTP_USER_PORT = 4789, 8472, 6081, 2152
ERSPAN, ERSPAN_3 = 0x88BE, 0x22EB


@inline
def enter_tunnel(data: Bytes, at: int, end: int, protocol: int) -> tuple[int, int]:
    """`at` is the start of an IP packet's payload. `OTHER` if that is no tunnel, or too little of it was captured."""
    if protocol in (IP_IN_IP, IPV6_IN_IP):
        return RAW_IP, at
    if protocol == MPLS_IN_IP:
        return MPLS, at
    if at + 20 > end:
        return OTHER, at
    if protocol == GRE:
        return _enter_gre(data, at, end)
    if protocol == UDP:
        port, first = read16(data, at + 2), byte(data, at + 8)
        if port in (VXLAN_PORT, LINUX_VXLAN_PORT) and first & 0x08:
            return ETHERNET, at + 16
        if port == GENEVE_PORT and first >> 6 == 0:
            return read16(data, at + 10), at + 16 + 4 * first
        if GTP_USER_PORT in (port, read16(data, at)) and first >> 4 == 3 and byte(data, at + 9) == 0xFF:
            return _enter_gtp(data, at + 8, end)
    return OTHER, at


@inline
def _enter_gre(data: Bytes, at: int, end: int) -> tuple[int, int]:
    flags, kind = read16(data, at), read16(data, at + 2)
    sequenced = flags >> 12 & 1
    at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + sequenced + (flags >> 7 & 1))  # checksum, key, acknowledgement
    if kind == ERSPAN:
        return ETHERNET, at + 8 * sequenced  # Type I has no sequence number, and no header of its own.
    if kind == ERSPAN_3 and at + 12 <= end:
        trailer = read16(data, at + 10)
        return (RAW_IP if trailer >> 10 & 0x1F == 2 else ETHERNET), at + 12 + 8 * (trailer & 1)
    return kind, at


@inline
def _enter_gtp(data: Bytes, at: int, end: int) -> tuple[int, int]:
    flags = byte(data, at)
    at += 12 if flags & 7 else 8
    for _ in range(MAX_HEADERS):
        if at >= end:
            break
        if not flags & 4 or byte(data, at - 1) == 0:  # Each header's last byte names the extension that follows.
            return RAW_IP, at
        at += 4 * byte(data, at)
    return OTHER, at
