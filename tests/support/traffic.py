"""Seeded traffic as rows and as capture files, with its true counts."""

from collections import Counter

import numpy as np

from flowcube_agent.batch import SECOND, empty_rows, map_ipv4
from flowcube_agent.captures.writer import write_capture
from tests.support.packets import START


def traffic(packets=20_000, flows=2000, seconds=30, start=START, skew=1.1, seed=1):
    """Zipf-distributed TCP and UDP flows in time order. A quarter of them are IPv6."""
    random = np.random.default_rng(seed)
    shares = np.arange(1.0, flows + 1) ** -skew
    flow = random.choice(flows, packets, p=shares / shares.sum()).astype(np.uint32)
    rows = empty_rows(packets)
    rows["src_ip"], rows["dst_ip"] = map_ipv4(0x0A000000 + flow), map_ipv4(0xC0000200 + flow % 50)
    for column in ("src_ip", "dst_ip"):
        rows[column][flow % 4 == 3, :12] = np.frombuffer(bytes.fromhex("20010db8").ljust(12, b"\0"), np.uint8)
    rows["protocol"] = np.where(flow % 3, 6, 17)
    rows["src_port"], rows["dst_port"] = 1024 + flow % 60_000, np.where(flow % 3, 443, 53)
    rows["packets"] = 1
    rows["bytes"] = rows["packet_size"] = random.choice([60, 576, 1500], packets)
    rows["time"] = int(start * SECOND) + np.arange(packets) * int(seconds * SECOND) // packets
    return rows


def capture_of(rows, path, **options):
    with path.open("wb") as file:
        write_capture(file, [rows], **options)
    return path


def packed(rows, *fields):
    """Each row's key as a report spells it."""
    columns = [rows[name].astype(rows[name].dtype.newbyteorder(">")).reshape(len(rows), -1) for name in fields]
    return [key.tobytes() for key in np.hstack([column.view(np.uint8) for column in columns])]


def true_counts(rows, *fields, by="bytes"):
    """By packed key, which defaults to the 5-tuple."""
    counts = Counter()
    keys = packed(rows, *(fields or ("src_ip", "dst_ip", "protocol", "src_port", "dst_port")))
    for key, weight in zip(keys, rows[by].tolist(), strict=True):
        counts[key] += weight
    return counts
