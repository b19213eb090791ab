"""Frames for the switch, and what the software parser and the model make of them."""

import ipaddress
import random
import struct
from collections import Counter

import numpy as np

from flowcube_agent.batch import Skip
from flowcube_agent.frames import FRAME, Frames
from flowcube_agent.parser import parse
from flowcube_agent.running.filters import Filter
from flowcube_agent.running.packing import key_dtype, pack_keys
from flowcube_sketches.hardware import HardwareSketch

MACS = bytes.fromhex("020000000002 020000000001")
LINKS = {
    "plain": "",
    "vlan": "8100 a00a",
    "priority-then-vlan": "8100 6000 8100 0fff",
    "three-tags": "88a8 0014 9100 001e 8100 0028",
    "vn-tag": "8926 80010002 8100 0005",
    "snap": "0100 aaaa03000000",
}
EXTENSIONS = {
    0: "00 010400000000",
    43: "02 0000 00000000 20010db8000000000000000000000001",
    44: "00 0001 00000007",
    51: "01 0000 00000001 00000002",
    60: "00 010400000000",
}


def frame(src="192.0.2.1", dst="198.51.100.1", protocol=17, ports=(1000, 53), size=0, link="plain", extras=(), tos=0):
    """`size` is that of the payload. `extras` are IPv6 extension headers; for IPv4, each is a word of options."""
    src, dst = ipaddress.ip_address(src), ipaddress.ip_address(dst)
    payload = struct.pack(">HH8xBB6x", *ports, 5 << 4, ports[0] % 256) + bytes(size)
    if src.version == 4:
        kind, words = 0x0800, 5 + len(extras)
        header = struct.pack(">BBHIBBH", 0x40 | words, tos, 4 * words + len(payload), 0, 64, protocol, 0)
        packet = header + src.packed + dst.packed + b"\1\1\1\1" * len(extras) + payload
    else:
        for extension in reversed(extras):
            payload, protocol = bytes([protocol]) + bytes.fromhex(EXTENSIONS[extension]) + payload, extension
        kind, header = 0x86DD, struct.pack(">IHBB", 6 << 28 | tos << 20, len(payload), protocol, 64)
        packet = header + src.packed + dst.packed + payload
    if link == "mpls":
        return MACS + bytes.fromhex("8847 00010040 00020140") + packet
    if link == "pppoe":
        return (
            MACS + struct.pack(">HIHH", 0x8864, 0x11000001, len(packet) + 2, 0x21 if kind == 0x0800 else 0x57) + packet
        )
    return MACS + bytes.fromhex(LINKS[link]) + kind.to_bytes(2) + packet


def flow(number, size=0):
    """One of endlessly many flows, which between them use every header that the switch reads."""
    choose = random.Random(number).choice
    src = choose([f"10.{number % 3}.{number % 7}.{number % 251}", f"2001:db8:{number % 5}::{number:x}"])
    return frame(
        src=src,
        dst=f"192.0.2.{number % 4}" if "." in src else f"2001:db8:ffff::{number % 4}",
        protocol=choose([6, 6, 17, 132, 1, 47]),
        ports=(1024 + number, choose([53, 80, 443, 8080])),
        size=size,
        link=choose([*LINKS, "mpls", "pppoe", "plain"]),
        extras=choose([(), (), (0,), (0, 43, 44, 60), (51,)]),
        tos=choose([0, 0xB8, 0x23]),
    )


def skewed(count, seed):
    """A few large flows and many small ones. The large ones change halfway, which forces evictions."""
    draw = random.Random(seed).random
    return [flow(int(300 ** draw()) + 300 * (2 * at // count), int(1400 * draw())) for at in range(count)]


def rows_of(frames):
    """As the software parser reads frames that go in by port 1 and are flooded."""
    index = np.zeros(len(frames), FRAME)
    index["captured"] = index["wire"] = [len(frame) for frame in frames]
    index["start"] = np.cumsum(index["wire"]) - index["wire"]
    index["link"] = index["interface"] = 1
    return parse(Frames(np.frombuffer(b"".join(frames) + bytes(64), np.uint8), index))


class Expected:
    """What a job should have counted."""

    def __init__(self, job, frames):
        rows = rows_of(frames)
        self.lost = dict(Counter(Skip(reason).name.lower() for reason in rows["skipped"] if reason))
        (chosen,) = np.nonzero((rows["skipped"] == 0) & (Filter(job.filter).passes(rows) if job.filter else True))
        self.job, self.packets, self.bytes = job, len(chosen), int(rows["bytes"][chosen].sum())
        self.keys = pack_keys(job.key, rows, chosen) if job.key else None
        self.weights = rows[job.weight][chosen].astype(np.int64)

    def cells(self, seed):
        model = HardwareSketch(self.job.collection.shape, key_dtype(self.job.key), seed)
        model.update(self.keys, self.weights)
        return model.cells.tolist()

    def truth(self):
        """Each key's true count, by its bytes."""
        counts = Counter()
        for key, weight in zip(self.keys, self.weights.tolist(), strict=True):
            counts[key.tobytes()] += weight
        return counts
