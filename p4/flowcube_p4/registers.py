"""What reading a job needs from a switch, whichever protocol reaches it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from flowcube_p4.filters import FilterEntry
from flowcube_p4.program import Slot


class Registers(Protocol):
    """Each call is done when it returns, and is safe to repeat. Only a write to one cell is atomic."""

    def read(self, slot: Slot, blocks: range) -> NDArray[np.uint64]:
        """The cells of these blocks of 64."""

    def peek(self, slot: Slot, block: int, count: int) -> list[int]:
        """The first few cells of one block."""

    def clear(self, slot: Slot, blocks: Sequence[int]) -> None:
        """Zero these blocks, which are in order. Those between them may be zeroed as well."""

    def write(self, slot: Slot, values: Mapping[int, int]) -> None:
        """Set cells by their index, in any order."""

    def clock(self) -> int:
        """The time that the switch stamps on packets, in microseconds."""

    def set_filter(self, slot: Slot, bank: int, entries: Sequence[FilterEntry]) -> None:
        """Replace one bank's entries in the filter's tables."""
