"""What the readers of pcap and pcapng have in common."""

from enum import IntEnum
from typing import Protocol

from flowcube_agent.frames import Bytes, Index

MAX_RECORD_BYTES = 16 << 20
"""A record that claims to be longer is taken for damage."""


class Stop(IntEnum):
    """Why a walk over records ended."""

    FULL = 0
    """The index has no more room."""
    STARVED = 1
    """The next record is not all in the buffer."""
    HEADER = 2
    """The next record describes the file or an interface."""
    DAMAGED = 3


class Format(Protocol):
    def walk(self, data: Bytes, at: int, index: Index) -> tuple[int, int, Stop]:
        """Enter the frames from `at` on in `index`. Gives their number, the offset after them, and why it ended."""

    def read_header(self, data: Bytes, at: int) -> int:
        """Take in the record at which a walk stopped with `HEADER`, and give its size."""
