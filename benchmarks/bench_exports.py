"""Flow exports

Each collector runs as a process of its own, and gets the same datagrams over loopback in bursts of 32, no faster
than it takes them. The figure is flow records (for sFlow, samples) per second of its CPU time, user and system,
from after a warm-up until it has exited. Sources and sizes are Zipf, and flows last up to 60 s.

flowcube scales each record, spreads it over its 10 s windows, updates a 1 MiB Elastic Sketch per window and encodes
the reports. nfcapd (sfcapd for sFlow) writes uncompressed files. goflow2 writes protobuf to /dev/null. Set `GOFLOW2`
to its path, from `go install github.com/netsampler/goflow2/v2/cmd/goflow2@v2.2.7`; without it, it is left out.
Only flowcube has the top talkers at the end: the peers leave that to a later query, which is not charged here.

nfcapd's rate can differ by a factor of two or more between runs, so read a ratio as rough.
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.export_traffic import FORMATS
from benchmarks.harness import Table

DATAGRAMS = 140_000
WARM_UP = 0.3
BURST = 32
BURST_SECONDS = 0.001
BACKLOG = 3_000_000
"""Bytes that may wait in a collector's socket. flowcube and nfcapd ask for a larger buffer than that."""
DEFAULT_BACKLOG = 30_000
"""The same for goflow2, which keeps Linux's default buffer."""


def _free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _socket_state(port: int) -> tuple[int, int] | None:
    """The bytes that wait at a port and the datagrams dropped there, if anyone listens."""
    for line in Path("/proc/net/udp").read_text().splitlines():
        if (fields := line.split())[1].endswith(f":{port:04X}"):
            return int(fields[4].partition(":")[2], 16), int(fields[-1])
    return None


def _wait(port: int, backlog: int) -> None:
    deadline = time.monotonic() + 120
    while not (state := _socket_state(port)) or state[0] > backlog:
        if time.monotonic() > deadline:
            raise RuntimeError("the collector does not take its datagrams")
        time.sleep(BURST_SECONDS)
    if state[1]:
        raise RuntimeError(f"{state[1]} datagrams were dropped")


def _send(sender: socket.socket, port: int, datagrams: list[bytes], backlog: int) -> None:
    for first in range(0, len(datagrams), BURST):
        _wait(port, backlog)
        for datagram in datagrams[first : first + BURST]:
            sender.sendto(datagram, ("127.0.0.1", port))
        time.sleep(BURST_SECONDS)
    _wait(port, 0)


def _cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # The kernel's id for a process's CPU clock.


def _rate(command: list[str], port: int, datagrams: list[bytes], records: int, backlog: int = BACKLOG) -> float:
    warm_up = int(len(datagrams) * WARM_UP)
    collector = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            _send(sender, port, datagrams[:warm_up], backlog)
            before = -1.0
            while (now := _cpu_seconds(collector.pid)) - before > 0.05:
                before = now
                time.sleep(1.3)
            _send(sender, port, datagrams[warm_up:], backlog)
    finally:
        collector.terminate()
        usage = os.wait4(collector.pid, 0)[2]
        collector.wait()
    return (len(datagrams) - warm_up) * records / (usage.ru_utime + usage.ru_stime - now)


def _compare(name: str, folder: Path) -> dict[str, object]:
    (datagrams, records), port = FORMATS[name](DATAGRAMS), _free_port()
    ours = _rate([sys.executable, "-m", "benchmarks.export_agent", str(port), str(folder)], port, datagrams, records)
    (files := folder / "nfdump").mkdir()
    capture = ["sfcapd" if name == "sFlow" else "nfcapd", "-b", "127.0.0.1", "-p", str(port), "-w", str(files)]
    capture += ["-B", "4000000"]
    peers = {"nfcapd": _rate(capture, port, datagrams, records)}
    if goflow2 := os.environ.get("GOFLOW2"):
        listen = f"{'sflow' if name == 'sFlow' else 'netflow'}://127.0.0.1:{port}"
        command = [goflow2, "-listen", listen, "-addr", "", "-format", "bin", "-transport.file", "/dev/null"]
        peers["goflow2"] = _rate(command, port, datagrams[: DATAGRAMS // 5], records, DEFAULT_BACKLOG)
    summary = subprocess.run(["nfdump", "-I", "-R", files], capture_output=True, text=True, check=True).stdout
    theirs = dict(re.findall(r"(\w+): (\d+)", summary))
    if int(theirs["Flows"]) != DATAGRAMS * records or int((folder / "packets").read_text()) % int(theirs["Packets"]):
        raise RuntimeError(f"flowcube and nfcapd counted differently on {name}")
    return {"format": name, "flowcube": ours, **peers, "ratio": ours / max(peers.values()), "target": "2"}


def run() -> Iterator[Table]:
    if int(Path("/proc/sys/net/core/rmem_max").read_text()) < BACKLOG:
        raise RuntimeError("the collectors need larger socket buffers: sysctl net.core.rmem_max=4194304")
    rows = []
    for name in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(_compare(name, Path(folder)))
    yield Table("Records per CPU-second, and flowcube's ratio to the better peer", rows)
