"""Reports like those of a fleet of devices, and a running server to send them to."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from benchmarks.harness import FLOWCUBE
from flowcube_collector.payloads import TopKeys
from flowcube_collector.report import Accuracy, Report
from tests.support.processes import Process, free_ports

INTENT = "top-talkers"
KEY = ("src_ip", "dst_ip", "protocol", "src_port", "dst_port")
ROWS = 1000
EVERY = 10
_FLOWS = 50_000


class Fleet:
    """Each device sees its own Zipf ranking of shared IPv4 5-tuples, and each window a noisy draw from it."""

    def __init__(self, seed: int = 1) -> None:
        self._random = np.random.default_rng(seed)
        self._keys = np.zeros((_FLOWS, 37), np.uint8)
        self._keys[:, [10, 11, 26, 27]] = 255
        self._keys[:, [*range(12, 16), *range(28, 32), 33, 34]] = self._random.integers(0, 256, (_FLOWS, 10))
        ports = self._random.choice([443, 443, 80, 53, 22, 8080], _FLOWS).astype(">u2")
        self._keys[:, 32], self._keys[:, 35:] = 6, ports.view(np.uint8).reshape(-1, 2)
        self._sizes = 1e8 / np.arange(1, 3 * ROWS + 1)

    def report(self, device: int, window: int) -> Report:
        sizes = (self._sizes * self._random.lognormal(0, 0.5, len(self._sizes))).astype(np.uint64)
        ranks = np.argsort(sizes)[::-1][:ROWS]
        lower = sizes[ranks]
        upper = lower + self._random.choice(np.array([0, 0, 40, 1500], np.uint64), ROWS)
        keys = self._keys[(ranks + 997 * device) % _FLOWS].tobytes()
        total = 2 * int(sizes.sum())
        return Report(
            intent=INTENT,
            device=f"edge-{device}",
            stream="benchmark",
            window=window,
            every=EVERY,
            job=f"{device:016x}",
            meaning="0" * 16,
            keep=2**32 - 1,
            key=KEY,
            packets=total // 700,
            bytes=total,
            live=True,
            accuracy=Accuracy(target=0.02, reached=0.001),
            payload=TopKeys(keys=keys, lower=lower, estimate=upper, upper=upper, floor=int(upper[-1])),
        )


@contextmanager
def serving(workspace: Path, settings: Mapping[str, object]) -> Iterator[tuple[httpx.Client, Process]]:
    """`flowcube serve` on a workspace, and a client of its API."""
    (workspace / "flowcube.yaml").write_text(json.dumps(settings))
    (port,) = free_ports(1)
    command = [FLOWCUBE, "-C", workspace, "serve", "--no-agent", "--port", port]
    with (
        Process(command, workspace / "serve.log", port) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        server.wait_until_listening()
        yield client, server
        server.stop()
