"""The sizes of an Elastic Sketch in its hardware form, and where its cells lie. This imports no NumPy.

All state is one run of equally wide cells:

    heavy part   stages x buckets x [count, weight passed on, the same when the resident came, key words]
    light part   light_rows x light_width
    Cold Filter  2 layers x cold_width, then the total weight held back (only if cold_width is not 0)
"""

import math
from dataclasses import dataclass

from flowcube_sketches.errors import InputError

TALLIES = 3
"""Cells of a bucket before its key."""
COLD_BITS = {"packets": (4, 8), "bytes": (12, 16)}
"""The width of the Cold Filter's counters in each layer, by what is counted."""

_STAGES = 4
_LIGHT_ROWS = 1
_COUNTERS_PER_SEAT = 2
_SEATS_PER_FLOW = 0.14
_LEAST_SEATS = 256


@dataclass(frozen=True, kw_only=True)
class HardwareShape:
    """A switch has cells of 6 bytes; any width up to 8 works."""

    key_bytes: int
    stages: int
    buckets: int
    light_rows: int
    light_width: int
    cold_width: int = 0
    cold_bits: tuple[int, int] = COLD_BITS["packets"]
    cell_bytes: int = 6

    @property
    def words(self) -> int:
        """Cells in a key."""
        return -(-self.key_bytes // self.cell_bytes)

    @property
    def light_start(self) -> int:
        return self.stages * self.buckets * (TALLIES + self.words)

    @property
    def cold_start(self) -> int:
        return self.light_start + self.light_rows * self.light_width

    @property
    def cells(self) -> int:
        return self.cold_start + (2 * self.cold_width + 1 if self.cold_width else 0)

    @property
    def nbytes(self) -> int:
        return self.cells * self.cell_bytes

    @property
    def depth(self) -> int:
        """Register accesses that must follow one another. The light rows are independent, and count once."""
        return self.stages + 1 + (2 if self.cold_width else 0)

    @property
    def max_total(self) -> int:
        """No cell can wrap up to this total weight, and it fits a signed cell."""
        return (1 << 8 * self.cell_bytes - 1) - 1


def fit_shape(
    memory: int, key_bytes: int, *, cold_share: float = 0.0, weight: str = "packets", cell_bytes: int = 6
) -> HardwareShape:
    """The shape that makes the best of `memory` bytes, with `cold_share` of them in a Cold Filter."""
    cells = memory // cell_bytes
    cold_width = int(cells * cold_share) // 2
    cells -= 2 * cold_width + 1
    seat_cells = _seat_cells(key_bytes, cell_bytes)
    buckets = cells // (_STAGES * (seat_cells + _COUNTERS_PER_SEAT))
    if buckets < 1:
        raise InputError(f"{memory:,} bytes hold no bucket for keys of {key_bytes} bytes")
    return HardwareShape(
        key_bytes=key_bytes,
        stages=_STAGES,
        buckets=buckets,
        light_rows=_LIGHT_ROWS,
        light_width=(cells - _STAGES * buckets * seat_cells) // _LIGHT_ROWS,
        cold_width=cold_width,
        cold_bits=COLD_BITS[weight],
        cell_bytes=cell_bytes,
    )


def hardware_memory(key_bytes: int, share: float, error: float, *, top: int = 0, cell_bytes: int = 6) -> int:
    """Bytes with which flows above `share` of the total get `upper - lower <= error * lower`, and `top` keys a seat.

    Bounds hold at any size. How tight they are depends on the traffic, so this is a fit to skewed traffic.
    """
    seats = max(_SEATS_PER_FLOW / (share * error), 2 / share, 8 * top, _LEAST_SEATS)
    return math.ceil(seats * (_seat_cells(key_bytes, cell_bytes) + _COUNTERS_PER_SEAT) * cell_bytes / 1024) * 1024


def _seat_cells(key_bytes: int, cell_bytes: int) -> int:
    return TALLIES + -(-key_bytes // cell_bytes)
