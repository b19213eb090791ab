"""Seeded input for benchmarks: streams of flow keys, packet sizes, 5-tuples and a capture file."""

import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import INPUTS

Stream = NDArray[np.uint32]
PACKETS = 10_000_000

FIVE_TUPLE = np.dtype(
    [("src_ip", "V16"), ("dst_ip", "V16"), ("src_port", "u2"), ("dst_port", "u2"), ("protocol", "u4")]
)


def scattered(ranks: NDArray[Any], seed: int) -> Stream:
    """A different random-looking key for each rank. Every step is a bijection of 32-bit words."""
    keys = ranks.astype(np.uint32) + np.uint32(1)
    for factor in np.random.default_rng(seed).integers(2**31, size=3, dtype=np.uint32):
        keys *= factor * np.uint32(2) + np.uint32(1)
        keys ^= keys >> np.uint32(15)
    return keys


def drawn(popularity: NDArray[Any], packets: int, seed: int) -> Stream:
    """Packets in random order, each from a flow chosen in proportion to its popularity."""
    random = np.random.default_rng(seed)
    sizes = random.multinomial(packets, popularity / popularity.sum())
    return random.permutation(np.repeat(scattered(np.arange(len(sizes)), seed), sizes))


def zipf(skew: float, flows: int = 1_000_000, packets: int = PACKETS, seed: int = 0) -> Stream:
    """The flow of rank r sends in proportion to r^-skew."""
    return drawn(np.arange(1.0, flows + 1) ** -skew, packets, seed)


def trains(stream: Stream, mean: float, seed: int = 0) -> Stream:
    """As many packets, but back to back in runs of geometric length."""
    starts = np.random.default_rng(seed).random(len(stream)) < 1 / mean
    return np.take(stream, np.cumsum(starts) - int(starts[0]))


def churn(flows: int, seed: int) -> Stream:
    """Flows with Pareto sizes, each alive for a random stretch of the window."""
    random = np.random.default_rng(seed)
    sizes = np.minimum(random.pareto(1.1, flows) + 1, 200_000).astype(np.int64)
    flow = np.repeat(np.arange(flows), sizes)
    start = random.random(flows)
    times = start[flow] + random.random(len(flow)) * ((1 - start) * random.random(flows))[flow]
    return scattered(flow[np.argsort(times)], seed)


def scan(seed: int) -> Stream:
    """Skewed traffic in which every fifth packet goes to the next address of a sweep."""
    stream = zipf(1.1, 300_000, PACKETS // 2, seed)
    stream[::5] = 0x0A000000 + np.arange(len(stream[::5]))
    return stream


STREAMS: dict[str, Callable[[], Stream]] = {
    **{f"zipf-{skew / 10}": partial(zipf, skew / 10, seed=skew) for skew in range(9, 14)},
    "backbone": lambda: zipf(1.0, 120_000, 2_500_000, seed=21),
    "bursts": lambda: trains(zipf(1.0, seed=22), 4, seed=22),
    "flood": lambda: zipf(0.0, 4_000_000, seed=23),
    # No sketch was tuned to these.
    "lognormal": lambda: drawn(np.random.default_rng(31).lognormal(0, 2.5, 500_000), PACKETS // 2, 31),
    "churn": lambda: churn(600_000, 32),
    "scan": lambda: scan(33),
}
SKEWS = tuple(name for name in STREAMS if name.startswith("zipf"))
UNTUNED = ("lognormal", "churn", "scan")


def stream_file(name: str) -> Path:
    """A stream as little-endian 32-bit keys, for programs in other languages."""
    return kept(f"{name}.u32", lambda path: STREAMS[name]().tofile(path))


def stream(name: str) -> Stream:
    return np.fromfile(stream_file(name), np.uint32)


def packet_sizes(packets: int, seed: int = 0) -> NDArray[np.int64]:
    """IP lengths: bare acknowledgements, 576-byte datagrams and full frames, a third each."""
    return np.array([40, 576, 1500])[np.random.default_rng(seed).integers(3, size=packets, dtype=np.uint8)]


def five_tuples(keys: Stream) -> NDArray[np.void]:
    """One 5-tuple for each key. A quarter are IPv6, the others IPv4-mapped."""
    words = np.zeros((len(keys), FIVE_TUPLE.itemsize // 4), np.uint32)
    ipv6 = keys % 4 == 0
    for column, host in (0, keys), (4, scattered(keys, 1)):
        words[:, column] = np.where(ipv6, 0xB80D0120, 0)
        words[:, column + 2] = np.where(ipv6, host >> 8, 0xFFFF0000)
        words[:, column + 3] = host
    words[:, 8] = 443 << 16 | 1024 + keys % 60_000
    words[:, 9] = 6
    return words.view(FIVE_TUPLE)[:, 0]


def capture_file(name: str) -> Path:
    """A stream as a pcap file: see `write_capture`."""
    return kept(f"{name}.pcap", lambda path: write_capture(path, stream(name)))


def write_capture(path: Path, keys: Stream, rate: int = 200_000) -> None:
    """One IPv4 TCP flow for each key, with `packet_sizes`, at `rate` packets a second. Only headers are captured."""
    ethernet = bytes(12) + b"\x08\x00"
    ip = struct.pack(">BBHIBBH8x", 0x45, 0, 0, 0, 64, 6, 0)
    tcp = struct.pack(">HH8xBB6x", 0, 443, 5 << 4, 0x10)
    blank = np.frombuffer(struct.pack("<8xI4x", 54) + ethernet + ip + tcp, np.uint8)
    sizes = packet_sizes(len(keys))
    with path.open("wb") as file:
        file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1))
        for start in range(0, len(keys), 100_000):
            flow, size = keys[start : start + 100_000], sizes[start : start + 100_000]
            second, tick = np.divmod(np.arange(start, start + len(flow)), rate)
            records = np.tile(blank, (len(flow), 1))
            for offset, dtype, values in (
                (0, "<u4", 1_700_000_000 + second),
                (4, "<u4", tick * 1_000_000 // rate),
                (12, "<u4", size + len(ethernet)),
                (32, ">u2", size),
                (42, ">u4", flow),
                (46, ">u4", scattered(flow, 1)),
                (50, ">u2", 1024 + flow % 60_000),
            ):
                records[:, offset : offset + np.dtype(dtype).itemsize].view(dtype)[:, 0] = values
            file.write(records.data)


def kept(name: str, write: Callable[[Path], None]) -> Path:
    path = INPUTS / name
    if not path.exists():
        INPUTS.mkdir(parents=True, exist_ok=True)
        write(unfinished := INPUTS / f"{name}.part")
        unfinished.replace(path)
    return path
