"""A memory-mapped AF_PACKET ring (TPACKET_V3), which the kernel fills a block of frames at a time."""

import ctypes
import mmap
import select
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from flowcube_agent.batch import SECOND, Batch
from flowcube_agent.frames import FRAME, Bytes, Frames, Index
from flowcube_agent.headers.links import LINK_ETHERNET, LINK_RAW, OUTGOING
from flowcube_agent.headers.numbers import byte, read16, read32
from flowcube_agent.parser import parse, parse_batch
from flowcube_agent.sources.netlink import interface_index
from flowcube_sketches.arrays import read_only
from flowcube_sketches.errors import DeniedError, UnavailableError
from flowcube_sketches.jit import kernel
from flowcube_sketches.vectors import prefetch

SNAP_BYTES = 256
"""Enough for the inner header of a tunnel over IPv6. The kernel copies no more of a frame."""
BLOCK_BYTES, BLOCKS = 1 << 20, 32
BLOCK_SECONDS = 0.1
"""The kernel hands over a block after this time, even if it is not full."""
BATCH_FRAMES = 1 << 14

# From linux/if_packet.h, if_ether.h, if_arp.h and filter.h.
SOL_PACKET, SO_ATTACH_FILTER, ETH_P_ALL, BPF_RETURN = 263, 26, 3, 0x06
ADD_MEMBERSHIP, RX_RING, STATISTICS, VERSION, FANOUT = 1, 5, 6, 10, 18
TPACKET_V3, PROMISCUOUS, STATUS_USER, STATUS_VLAN_VALID = 2, 1, 1, 0x10
FANOUT_HASH, FANOUT_ROLLOVER, FANOUT_UNIQUE_ID = 0, 0x1000, 0x2000
HARDWARE_ETHERNET, HARDWARE_LOOPBACK = 1, 772
BLOCK_STATUS, BLOCK_FRAMES, BLOCK_FIRST, BLOCK_USED = 2, 3, 4, 5
"""Words of a block's header."""
BIG_ENDIAN = sys.byteorder == "big"


class Ring:
    """For one thread. It takes no frame until `listen`."""

    def __init__(self, interface: str, index: int) -> None:
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        try:
            self.listen(False)
            self._socket.setsockopt(SOL_PACKET, VERSION, TPACKET_V3)
            request = BLOCK_BYTES, BLOCKS, BLOCK_BYTES, BLOCKS, int(BLOCK_SECONDS * 1000), 0, 0
            self._socket.setsockopt(SOL_PACKET, RX_RING, struct.pack("7I", *request))
            self._socket.bind((interface if index else "", ETH_P_ALL))
            if index:  # A mirror port receives frames that are meant for others.
                self._socket.setsockopt(SOL_PACKET, ADD_MEMBERSHIP, struct.pack("iHH8x", index, PROMISCUOUS, 0))
            memory = mmap.mmap(self._socket.fileno(), BLOCK_BYTES * BLOCKS)
        except OSError:
            self._socket.close()
            raise
        self._data = read_only(np.frombuffer(memory, np.uint8))
        self._blocks = np.frombuffer(memory, np.uint32).reshape(BLOCKS, -1)
        self._next = 0
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def join(self, group: int | None) -> int:
        """Share the interface's frames, by flow, with the rings of a group. None makes a new group."""
        mode = FANOUT_HASH | FANOUT_ROLLOVER | (FANOUT_UNIQUE_ID if group is None else 0)
        self._socket.setsockopt(SOL_PACKET, FANOUT, mode << 16 | (group or 0))
        return self._socket.getsockopt(SOL_PACKET, FANOUT) & 0xFFFF

    def listen(self, on: bool = True) -> None:
        program = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, SNAP_BYTES if on else 0))
        self._socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(program)))

    def batches(self, patience: float) -> Iterator[Batch]:
        """What is in the ring, after waiting up to `patience` seconds for it. A batch is valid until the next."""
        if any(events & select.POLLERR for _, events in self._poll.poll(patience * 1000)):
            self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # The link went down. It may come back.
        left = BLOCKS
        while left and self._blocks[self._next, BLOCK_STATUS] & STATUS_USER:
            waiting = self._blocks[:, BLOCK_STATUS] & STATUS_USER
            overloaded = int(self._blocks[:, BLOCK_USED] @ waiting) > BLOCKS * BLOCK_BYTES // 2
            # A block holds fewer than BATCH_FRAMES, since no frame takes less than 80 bytes of it.
            index, count = np.empty(2 * BATCH_FRAMES, FRAME), 0
            taken: list[int] = []
            while len(taken) < left and count < BATCH_FRAMES and waiting[block := (self._next + len(taken)) % BLOCKS]:
                frames, first = self._blocks[block, BLOCK_FRAMES : BLOCK_FIRST + 1].tolist()
                count += _walk(self._data, block * BLOCK_BYTES + first, frames, index[count:])
                taken.append(block)
            try:
                if count:
                    yield parse_batch(Frames(self._data, index[:count]), overloaded)
            finally:
                self._blocks[taken, BLOCK_STATUS] = 0
                self._next, left = (self._next + len(taken)) % BLOCKS, left - len(taken)

    def drops(self) -> int:
        """Frames that found the ring full since the last call."""
        dropped: int = struct.unpack("3I", self._socket.getsockopt(SOL_PACKET, STATISTICS, 12))[1]
        return dropped

    def close(self) -> None:
        """The kernel keeps the ring for as long as it is mapped, and it is unmapped with its last array."""
        self._socket.close()
        del self._data, self._blocks


def open_rings(interface: str, count: int = 1) -> list[Ring]:
    """Rings that between them get each frame of the interface once. `any` stands for all interfaces."""
    if sys.platform != "linux":
        raise UnavailableError("capturing from an interface needs Linux; pipe in `tcpdump -w -` instead")
    index = interface_index(interface)
    with ExitStack() as failed:
        rings, group = [], None
        try:
            for _ in range(count):
                rings.append(ring := Ring(interface, index))
                failed.callback(ring.close)
                group = ring.join(group) if count > 1 else None
        except PermissionError:
            raise DeniedError(
                f"capturing from {interface} needs CAP_NET_RAW; run as root, or give the service that one capability "
                "(systemd: AmbientCapabilities=CAP_NET_RAW)"
            ) from None
        except OSError as error:
            raise UnavailableError(f"cannot capture from {interface}: {error.strerror}") from None
        load_kernels()
        failed.pop_all()
    for ring in rings:  # Only now: a ring that had not yet joined its group would get every frame.
        ring.listen()
    return rings


def load_kernels() -> None:
    """On a new machine this takes seconds, for which no ring should be filling."""
    nothing = Frames(read_only(np.zeros(0, np.uint8)), np.zeros(0, FRAME))
    _walk(nothing.data, 0, 0, nothing.index)
    parse(nothing)
    parse(nothing, inner=True)


@kernel(checked=True)
def _walk(data: Bytes, at: int, frames: int, index: Index) -> int:
    """Each frame has a tpacket3_hdr, and a sockaddr_ll after it."""
    count = 0
    for _ in range(frames):
        prefetch(data, at + 1024)
        hardware, egress = read16(data, at + 56, BIG_ENDIAN), byte(data, at + 58) == OUTGOING
        if not (egress and hardware == HARDWARE_LOOPBACK):  # It is about to be received as well.
            is_ethernet = (hardware == HARDWARE_ETHERNET) | (hardware == HARDWARE_LOOPBACK)
            link_start = read16(data, at + 24, BIG_ENDIAN)
            passed = 0 if is_ethernet else max(0, read16(data, at + 26, BIG_ENDIAN) - link_start)
            frame = index[count]
            frame.start, frame.link = at + link_start + passed, LINK_ETHERNET if is_ethernet else LINK_RAW
            frame.time = read32(data, at + 4, BIG_ENDIAN) * SECOND + read32(data, at + 8, BIG_ENDIAN)
            frame.captured = max(0, read32(data, at + 12, BIG_ENDIAN) - passed)
            frame.wire = max(0, read32(data, at + 16, BIG_ENDIAN) - passed)
            stripped = read32(data, at + 20, BIG_ENDIAN) & STATUS_VLAN_VALID
            frame.vlan = read32(data, at + 32, BIG_ENDIAN) & 0xFFF if stripped else 0
            frame.interface, frame.egress = read32(data, at + 52, BIG_ENDIAN), egress
            count += 1
        at += read32(data, at, BIG_ENDIAN)
    return count
