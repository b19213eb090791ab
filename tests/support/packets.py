"""Builds packets header by header, and capture files around them."""

import struct
from ipaddress import ip_address

TCP, UDP, GRE = 6, 17, 47
IPV4, IPV6 = 0x0800, 0x86DD
START = 1_700_000_040
"""A time at which windows of 10 s, 30 s and a minute all begin."""


def tcp(src_port=1234, dst_port=80, payload=b"", flags=0x10):
    return struct.pack(">HH8xBB6x", src_port, dst_port, 0x50, flags) + payload


def udp(src_port=1234, dst_port=53, payload=b""):
    return struct.pack(">HHH2x", src_port, dst_port, 8 + len(payload)) + payload


def ipv4(payload, protocol=TCP, src="192.0.2.1", dst="192.0.2.9", *, length=None, place=0, options=b"", dscp=0):
    """`place` is the field of flags and fragment offset."""
    size = 20 + len(options)
    length = size + len(payload) if length is None else length
    header = struct.pack(">BBH2xHBB2x", 0x40 | size // 4, dscp << 2, length, place, 64, protocol)
    return header + ip_address(src).packed + ip_address(dst).packed + options + payload


def ipv6(payload, protocol=TCP, src="2001:db8::1", dst="2001:db8::9", *, length=None, dscp=0):
    header = struct.pack(">IHBB", 6 << 28 | dscp << 22, len(payload) if length is None else length, protocol, 64)
    return header + ip_address(src).packed + ip_address(dst).packed + payload


def ethernet(payload, kind=None, tags=()):
    """`tags` are (EtherType, VLAN) pairs, outermost first. `kind` defaults to the payload's IP version."""
    kind = (IPV4 if payload[0] >> 4 == 4 else IPV6) if kind is None else kind
    addresses = bytes.fromhex("020000000002 020000000001")
    return addresses + b"".join(struct.pack(">HH", *tag) for tag in tags) + struct.pack(">H", kind) + payload


def mpls(payload, labels=1):
    return b"".join(struct.pack(">I", 16 << 12 | (n == labels - 1) << 8 | 64) for n in range(labels)) + payload


def vxlan(frame):
    return ipv4(udp(50000, 4789, struct.pack(">B7x", 8) + frame), UDP, "198.51.100.1", "198.51.100.2")


def pcap(frames, link=1, times=None, snap=1 << 18, order="<"):
    """`times` are in seconds, and default to `START`."""
    parts = [struct.pack(order + "IHH8xII", 0xA1B2C3D4, 2, 4, snap, link)]
    for frame, time in zip(frames, times or [START] * len(frames), strict=True):
        stamp = divmod(round(time * 10**6), 10**6)
        parts += [struct.pack(order + "IIII", *stamp, len(frame[:snap]), len(frame)), frame[:snap]]
    return b"".join(parts)


def _padded(data):
    return data + bytes(-len(data) % 4)


def block(kind, body, options=(), order="<"):
    """A pcapng block. `options` are (code, bytes) pairs."""
    body = _padded(body) + b"".join(struct.pack(order + "HH", c, len(v)) + _padded(v) for c, v in options)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order=order)


def interface(link=1, options=(), order="<"):
    return block(1, struct.pack(order + "H2xI", link, 0), options, order)


def packet(frame, ticks=START * 10**6, number=0, options=(), order="<"):
    header = struct.pack(order + "5I", number, *divmod(ticks, 2**32), len(frame), len(frame))
    return block(6, header + frame, options, order)
