"""Writes rows as a capture, for tests, benchmarks and the demo. It is the parser's inverse, without options or tags."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowcube_agent.batch import Rows, map_ipv4

_MAPPED_PREFIX = map_ipv4(np.zeros(1, np.uint32))[0, :12]
_ETHERNET = bytes.fromhex("020000000002 020000000001")
_PCAP_HEADER = struct.pack("<IHH8xII", 0xA1B23C4D, 2, 4, 1 << 18, 1)
_PCAPNG_HEADER = struct.pack("<IIIHHqI", 0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 0, -1, 28) + struct.pack(
    "<IIHHIHHB7xI", 1, 32, 1, 0, 1 << 18, 9, 1, 9, 32
)


def write_capture(file: BinaryIO, batches: Iterable[Rows], *, pcapng: bool = False, whole: bool = False) -> None:
    """One Ethernet frame for each row, from its time, addresses, protocol, ports, DSCP, TCP flags and `bytes`.

    A frame is cut 20 bytes after its IP header, unless `whole` asks for the payload too, as zeros.
    """
    file.write(_PCAPNG_HEADER if pcapng else _PCAP_HEADER)
    for rows in batches:
        step = 4096 if whole else 65536
        for start in range(0, len(rows), step):
            file.write(_records(rows[start : start + step], pcapng, whole).data)


def _records(rows: Rows, pcapng: bool, whole: bool) -> NDArray[np.uint8]:
    is_ipv4 = (rows["src_ip"][:, :12] == _MAPPED_PREFIX).all(axis=1)
    headers = np.zeros((len(rows), 74), np.uint8)
    headers[:, :12] = np.frombuffer(_ETHERNET, np.uint8)
    headers[is_ipv4, 12:54] = _ipv4(rows[is_ipv4])
    headers[~is_ipv4, 12:] = _ipv6(rows[~is_ipv4])
    wire = rows["bytes"] + 14
    captured = wire if whole else np.minimum(wire, np.where(is_ipv4, 54, 74))

    start = 28 if pcapng else 16
    sizes = (start + captured + 3 & ~3) + 4 if pcapng else start + captured
    table = np.zeros((len(rows), max(int(sizes.max()), start + 74)), np.uint8)
    table[:, start : start + 74] = headers
    time = rows["time"]
    fields = (6, sizes, 0, time >> 32, time & 0xFFFFFFFF) if pcapng else np.divmod(time, 10**9)
    for place, values in enumerate((*fields, captured, wire)):
        _put(table, 4 * place, "<u4", values)
    if pcapng:
        table[np.arange(len(rows))[:, None], sizes[:, None] - [4, 3, 2, 1]] = table[:, 4:8]
    records: NDArray[np.uint8] = table[np.arange(table.shape[1]) < sizes[:, None]]
    return records


def _ipv4(rows: Rows) -> NDArray[np.uint8]:
    """From the EtherType on."""
    table = np.zeros((len(rows), 42), np.uint8)
    table[:, [0, 2, 10]] = 0x08, 0x45, 64
    table[:, 3], table[:, 11] = rows["dscp"] << 2, rows["protocol"]
    _put(table, 4, ">u2", rows["bytes"])
    table[:, 14:18], table[:, 18:22] = rows["src_ip"][:, 12:], rows["dst_ip"][:, 12:]
    _put(table, 12, ">u2", 0xFFFF - (table[:, 2:22].view(">u2").sum(axis=1) - 1) % 0xFFFF - 1)
    _transport(table[:, 22:], rows, 20)
    return table


def _ipv6(rows: Rows) -> NDArray[np.uint8]:
    table = np.zeros((len(rows), 62), np.uint8)
    table[:, [0, 1, 9]] = 0x86, 0xDD, 64
    _put(table, 2, ">u2", 0x6000 | rows["dscp"].astype(np.uint16) << 6)
    _put(table, 6, ">u2", rows["bytes"] - 40)
    table[:, 8], table[:, 10:26], table[:, 26:42] = rows["protocol"], rows["src_ip"], rows["dst_ip"]
    _transport(table[:, 42:], rows, 40)
    return table


def _transport(table: NDArray[np.uint8], rows: Rows, ip_header: int) -> None:
    is_tcp = rows["protocol"] == 6
    _put(table, 0, ">u2", rows["src_port"])
    _put(table, 2, ">u2", rows["dst_port"])
    _put(table, 4, ">u2", np.where(is_tcp, 0, rows["bytes"] - ip_header))
    table[:, 12], table[:, 13] = is_tcp * 0x50, rows["tcp_flags"]


def _put(table: NDArray[np.uint8], offset: int, dtype: str, values: ArrayLike) -> None:
    table[:, offset : offset + np.dtype(dtype).itemsize].view(dtype)[:, 0] = values
