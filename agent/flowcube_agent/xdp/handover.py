"""The ring through which the eBPF program hands user space the frames that it does not parse."""

import mmap
import time

import numpy as np

from flowcube_agent.batch import Rows, empty_rows
from flowcube_agent.frames import FRAME, Frames
from flowcube_agent.headers.links import LINK_ETHERNET
from flowcube_agent.parser import parse
from flowcube_agent.sources.ring import SNAP_BYTES
from flowcube_agent.xdp import libbpf

RING_BYTES = 16 << 20
BUSY = 1 << 31
RECORD = np.dtype(
    [
        ("state", "u4"),
        ("page", "u4"),
        ("time", "i8"),
        ("length", "u4"),
        ("interface", "u4"),
        ("bytes", "u1", SNAP_BYTES),
    ]
)
"""The kernel's header, then `struct record` of flowcube.bpf.c."""


class Handover:
    """The kernel maps the ring twice in a row, so the records that wait are always one array."""

    def __init__(self) -> None:
        self.map = libbpf.create_map(libbpf.RING_BUFFER, 0, RING_BYTES)
        page = mmap.PAGESIZE
        shared = mmap.mmap(self.map.number, page + 2 * RING_BYTES, prot=mmap.PROT_READ, offset=page)
        self._consumed = np.frombuffer(mmap.mmap(self.map.number, page), np.uint64, 1)
        self._produced = np.frombuffer(shared, np.uint64, 1)
        self._data = np.frombuffer(shared, np.uint8, offset=page)

    def take(self) -> Rows:
        """A row for each frame that was handed over before this call. Its time is on the program's clock."""
        start, end = int(self._consumed[0]), int(self._produced[0])
        if start == end:
            return empty_rows(0)
        data = self._data[start % RING_BYTES :][: end - start]
        records = data.view(RECORD)
        while (records["state"] & BUSY).any():  # A CPU is still copying its frame.
            time.sleep(0.001)
        index = np.zeros(len(records), FRAME)
        index["start"] = np.arange(1, len(records) + 1) * RECORD.itemsize - SNAP_BYTES
        index["time"], index["interface"], index["link"] = records["time"], records["interface"], LINK_ETHERNET
        index["wire"], index["captured"] = records["length"], np.minimum(records["length"], SNAP_BYTES)
        rows = parse(Frames(data, index))
        self._consumed[0] = end
        return rows
