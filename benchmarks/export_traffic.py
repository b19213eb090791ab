"""Seeded export datagrams, as a busy router sends them."""

import struct
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

UPTIME = 10**7
RATE = 1000
TEMPLATE_EVERY = 200
_FIELDS = {
    "src": (8, 4), "dst": (12, 4), "hop": (15, 4), "came": (10, 4), "left": (14, 4), "packets": (2, 4), "bytes": (1, 4),
    "first": (22, 4), "last": (21, 4), "sport": (7, 2), "dport": (11, 2), "status": (89, 1), "flags": (6, 1),
    "protocol": (4, 1), "tos": (5, 1), "src_as": (16, 4), "dst_as": (17, 4), "src_mask": (9, 1), "dst_mask": (13, 1),
}  # fmt: skip
_V5_FIELDS = _FIELDS | dict.fromkeys(("came", "left", "src_as", "dst_as", "padding"), (0, 2))
_IPFIX_FIELDS = _FIELDS | {"first": (152, 8), "last": (153, 8), "packets": (2, 8), "bytes": (1, 8)}


def _flows(fields: dict[str, tuple[int, int]], count: int, now_ms: int) -> NDArray[Any]:
    """Zipf sources and sizes. Half are one packet, and the rest last up to the active timeout of 60 s."""
    random = np.random.default_rng(1)
    flows = np.zeros(count, [(name, f">u{size}") for name, (_, size) in fields.items()])
    flows["src"] = random.zipf(1.2, count) * 2654435761 % 2**32
    flows["dst"], flows["sport"] = 0xC6336400 + random.integers(0, 256, count), random.integers(1024, 65536, count)
    flows["dport"], flows["protocol"], flows["came"], flows["left"] = 443, 6, 3, 4
    packets = np.minimum(random.zipf(1.8, count), 100_000)
    flows["packets"], flows["bytes"] = packets, packets * random.integers(40, 1500, count)
    duration = np.minimum((packets - 1) * random.exponential(2000, count), 60_000).astype(np.int64)
    flows["last"] = now_ms - np.where(duration == 60_000, 0, 15_000) - random.integers(0, 1000, count)
    flows["first"] = flows["last"].astype(np.int64) - duration
    return flows


def _set(set_id: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    return struct.pack("!HH", set_id, 4 + len(body)) + body


def _template(set_id: int, fields: dict[str, tuple[int, int]]) -> bytes:
    return _set(set_id, b"".join(struct.pack("!HH", *pair) for pair in [(256, len(fields)), *fields.values()]))


def netflow5(count: int) -> tuple[list[bytes], int]:
    """Datagrams, and how many records each has."""
    flows, now = _flows(_V5_FIELDS, 30 * count, UPTIME).reshape(count, -1), int(time.time())
    headers = (struct.pack("!HHIIIIHH", 5, 30, UPTIME, now, 0, 30 * number, 0, RATE) for number in range(count))
    return [header + records.tobytes() for header, records in zip(headers, flows, strict=True)], 30


def netflow9(count: int) -> tuple[list[bytes], int]:
    flows, now = _flows(_FIELDS, 25 * count, UPTIME).reshape(count, -1), int(time.time())
    return [
        struct.pack("!HHIIII", 9, 25 + (number % TEMPLATE_EVERY == 0), UPTIME, now, number, 0)
        + (_template(0, _FIELDS) if number % TEMPLATE_EVERY == 0 else b"")
        + _set(256, records.tobytes())
        for number, records in enumerate(flows)
    ], 25


def ipfix(count: int) -> tuple[list[bytes], int]:
    now = int(time.time())
    bodies = (
        (_template(2, _IPFIX_FIELDS) if number % TEMPLATE_EVERY == 0 else b"") + _set(256, records.tobytes())
        for number, records in enumerate(_flows(_IPFIX_FIELDS, 20 * count, now * 1000).reshape(count, -1))
    )
    return [struct.pack("!HHIII", 10, 16 + len(body), now, 20 * n, 0) + body for n, body in enumerate(bodies)], 20


def sflow(count: int) -> tuple[list[bytes], int]:
    """Each sample has 128 bytes of an Ethernet frame, and the switch's VLANs."""
    before = struct.pack("!16I", 1, 208, 1, 3, RATE, 0, 0, 3, 4, 2, 1, 144, 1, 1518, 4, 128)
    frame = bytes(12) + bytes.fromhex("0800 450005dc 00000000 40060000").ljust(34, b"\0") + b"\x50\x10".ljust(82, b"\0")
    samples = np.tile(
        np.frombuffer(before + frame + struct.pack("!6I", 1001, 16, 1, 0, 1, 0), np.uint8), (6 * count, 1)
    )
    flows = _flows(_FIELDS, 6 * count, UPTIME).view(np.uint8).reshape(6 * count, -1)
    samples[:, 90:98], samples[:, 98:102] = flows[:, :8], flows[:, 36:40]
    return [
        struct.pack("!7I", 5, 1, 0x7F000001, 0, number, UPTIME, 6) + six.tobytes()
        for number, six in enumerate(samples.reshape(count, -1))
    ], 6


FORMATS: dict[str, Callable[[int], tuple[list[bytes], int]]] = {
    "NetFlow v5": netflow5,
    "NetFlow v9": netflow9,
    "IPFIX": ipfix,
    "sFlow": sflow,
}
