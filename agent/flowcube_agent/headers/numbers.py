"""Numbers at any offset of untrusted bytes. An offset outside the buffer is an IndexError."""

import numpy as np

from flowcube_agent.frames import Bytes
from flowcube_sketches.jit import inline
from flowcube_sketches.vectors import load16, load32, swap_bytes


@inline(checked=True)
def byte(data: Bytes, at: int) -> int:
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inline
def read16(data: Bytes, at: int, big_endian: bool = True) -> int:
    word = np.uint16(load16(data, at))
    return np.int64(swap_bytes(word) if big_endian else word)  # type: ignore[return-value]


@inline
def read32(data: Bytes, at: int, big_endian: bool = True) -> int:
    word = np.uint32(load32(data, at))
    return np.int64(swap_bytes(word) if big_endian else word)  # type: ignore[return-value]
