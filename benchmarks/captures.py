"""Capture files of any key stream, with IPv4 and IPv6 mixed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import streams
from flowcube_agent.batch import SECOND, Rows, empty_rows
from flowcube_agent.captures.writer import write_capture

RATE = 200_000
"""Packets a second."""


def rows_of(keys: streams.Stream, first: int = 0) -> Iterator[Rows]:
    """One TCP flow for each key, a quarter of them IPv6. `first` is the number of the first packet."""
    for start in range(0, len(keys), 100_000):
        flows = streams.five_tuples(keys[start : start + 100_000])
        rows = empty_rows(len(flows))
        for name in ("src_ip", "dst_ip"):
            rows[name] = flows[name].copy().view(np.uint8).reshape(-1, 16)
        for name in ("protocol", "src_port", "dst_port"):
            rows[name] = flows[name]
        rows["bytes"], rows["tcp_flags"] = np.maximum(streams.packet_sizes(len(rows), start), 60), 0x10
        rows["time"] = 1_700_000_000 * SECOND + (first + start + np.arange(len(rows))) * (SECOND // RATE)
        yield rows


def write(path: Path, keys: streams.Stream, first: int = 0, *, whole: bool = False) -> Path:
    with path.open("wb") as file:
        write_capture(file, rows_of(keys, first), pcapng=path.suffix == ".pcapng", whole=whole)
    return path
