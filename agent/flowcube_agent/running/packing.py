"""Builds keys from rows: the fields end to end, numbers big-endian, and zeros up to a whole 32-bit word."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowcube_agent.batch import ROW, ROW_BYTES, Rows, offset_of
from flowcube_agent.frames import Bytes
from flowcube_agent.headers.ip import MAPPED
from flowcube_intents.keys import FIELDS, KeyField, key_width
from flowcube_sketches.arrays import Counts, Keys, read_only
from flowcube_sketches.jit import kernel
from flowcube_sketches.vectors import load64, store64, swap_bytes

Key = tuple[KeyField, ...]

_ADDRESS = np.dtype([("column", "i8"), ("first", "u8"), ("second", "u8"), ("ipv4_second", "u8")])
"""An address is two words. These are their masks."""
_NUMBER = np.dtype([("column", "i8"), ("width", "i8"), ("shift", "u8"), ("swapped", "?")], align=True)


def key_dtype(key: Key) -> np.dtype[np.void]:
    """What sketches are made for. They take keys of whole words without a copy."""
    return np.dtype((np.void, -(-key_width(key) // 4) * 4))


def pack_keys(key: Key, rows: Rows, chosen: Counts) -> Keys:
    """The key of each chosen row."""
    dtype, addresses, numbers = _plan(key)
    packed = np.empty(len(chosen) * dtype.itemsize + 8, np.uint8)  # The last store may run over.
    _pack(read_only(rows.view(np.uint8)), chosen, addresses, numbers, packed, dtype.itemsize)
    return packed[:-8].view(dtype)


def unpadded(key: Key, keys: Keys) -> bytes:
    """Keys as reports carry them."""
    cells = np.ascontiguousarray(keys).view(np.uint8).reshape(len(keys), keys.itemsize)
    return cells[:, : key_width(key)].tobytes()


@functools.cache
def _plan(key: Key) -> tuple[np.dtype[np.void], NDArray[np.void], NDArray[np.void]]:
    addresses = [
        (offset_of(field.name), *_mask(field.ipv6_prefix), _mask(96 + field.ipv4_prefix)[1])
        for field in key
        if FIELDS[field.name].kind == "address"
    ]
    numbers = [
        (offset_of(field.name), field.width, 64 - 8 * field.width, not ROW[field.name].shape)
        for field in key[len(addresses) :]
    ]
    return key_dtype(key), np.array(addresses, _ADDRESS), np.array(numbers, _NUMBER)


def _mask(bits: int) -> NDArray[np.uint64]:
    return np.frombuffer((2**128 - 2 ** (128 - bits)).to_bytes(16), "<u8")


@kernel
def _pack(cells: Bytes, chosen: Counts, addresses: Any, numbers: Any, packed: Bytes, size: int) -> None:
    for place in range(len(chosen)):
        cell, at = chosen[place] * ROW_BYTES, place * size
        for address in addresses:
            first, second = load64(cells, cell + address.column), load64(cells, cell + address.column + 8)
            is_ipv4 = (first == 0) & (np.uint32(second) == MAPPED)
            store64(packed, at, first & address.first)
            store64(packed, at + 8, second & (address.ipv4_second if is_ipv4 else address.second))
            at += 16
        for number in numbers:
            # The load ends with the field, so that the last column needs no room after it.
            value = load64(cells, cell + number.column + number.width - 8) >> number.shift
            store64(packed, at, swap_bytes(value << number.shift) if number.swapped else value)
            at += number.width
