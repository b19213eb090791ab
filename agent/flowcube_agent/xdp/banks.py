"""One job's memory in the kernel: two banks for each CPU, mapped into this process."""

import mmap
import re
from functools import cache
from pathlib import Path

import numpy as np

from flowcube_agent.running.packing import key_dtype
from flowcube_agent.tally import Tally
from flowcube_agent.xdp import libbpf
from flowcube_intents.jobs import Job
from flowcube_intents.targets.xdp import XdpCollection
from flowcube_sketches.hardware import HardwareSketch
from flowcube_sketches.hardware_kernels import Cells
from flowcube_sketches.hardware_shape import HardwareShape

NEVER = 2**63 - 1
RING_FULL = "ring_full"

_TOTALS = np.dtype([("packets", "u8"), ("bytes", "u8")])
_HEAD = [
    ("since", "u8"),
    ("closes", "u8", (2,)),
    ("seed", "u8"),
    ("counted", _TOTALS, (2,)),
    ("dropped", _TOTALS, (2,)),
    ("missed", "u8"),
    ("padding", "u8", (3,)),
]
"""`struct lane` of job.h, up to its cells."""


@cache
def lane_count() -> int:
    """Enough for the CPUs that are online. A virtual machine may claim hundreds more as possible."""
    return int(re.findall(r"\d+", Path("/sys/devices/system/cpu/online").read_text())[-1]) + 1


def shape_of(job: Job) -> HardwareShape | None:
    assert isinstance(job.collection, XdpCollection)
    return job.collection.shape


def bank_cells(job: Job) -> int:
    """Whole cache lines, so that no two CPUs write to one."""
    return -(-shape.cells // 8) * 8 if (shape := shape_of(job)) else 0


class Banks:
    """It counts nothing until it is opened. Times are nanoseconds on the program's clock."""

    def __init__(self, job: Job, seed: int) -> None:
        self.job, self._seed = job, seed
        lane = np.dtype([*_HEAD, ("cells", "u8", (2, bank_cells(job)))])
        self.map = libbpf.create_map(libbpf.ARRAY, lane.itemsize, lane_count(), flags=libbpf.MAPPABLE)
        self._lanes = np.frombuffer(mmap.mmap(self.map.number, lane.itemsize * lane_count()), lane)
        self._lanes["since"], self._lanes["seed"] = NEVER, seed

    def start_at(self, time: int) -> None:
        self._lanes["since"] = time

    def close_at(self, bank: int, time: int) -> None:
        """A packet goes to the bank that closes first after it came."""
        self._lanes["closes"][:, bank] = time

    @property
    def missed(self) -> int:
        """All packets that ever came while both banks were closed."""
        return int(self._lanes["missed"].sum())

    def sketch(self, cells: Cells | None = None) -> HardwareSketch:
        """An empty one, or a copy of a bank's."""
        shape = shape_of(self.job)
        assert shape
        return HardwareSketch(
            shape, key_dtype(self.job.key), self._seed, None if cells is None else cells[: shape.cells]
        )

    def empty(self, bank: int, tally: Tally) -> list[HardwareSketch]:
        """Move a closed bank's totals into `tally`, and give the sketch of each CPU that counted any.

        A `Fence` must have passed since the bank closed.
        """
        counted, dropped, cells = (self._lanes[name][:, bank] for name in ("counted", "dropped", "cells"))
        tally.packets += int(counted["packets"].sum())
        tally.bytes += int(counted["bytes"].sum())
        tally.lost[RING_FULL] += int(dropped["packets"].sum())
        tally.slack += int(dropped[self.job.weight].sum())
        used = np.flatnonzero(counted["packets"])
        sketches = [self.sketch(cells[cpu]) for cpu in used] if self.job.key else []
        counted[:] = dropped[:] = cells[used] = 0
        return sketches
