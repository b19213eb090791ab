"""Live capture against pmacctd, softflowd and nfpcapd

`tcpreplay` sends 5-tuples of lognormal sizes, IPv4 and IPv6 mixed, over a veth pair between two network namespaces, at
a rate that every program can follow. Each program in turn counts them by flow: `flowcube agent` with the intent that
`init` writes, and the peers with buffers and flow tables large enough to lose nothing. CPU is the scheduler's time of
all its threads and children while the traffic runs, divided by the packets that it says it counted. That leaves out
start-up, the peers' writing of their flows at the end, and for all of them the kernel's copy into the ring, which the
sender is charged for.

In the flood, every packet is a new flow. Memory is the agent's resident set, with its ring. Needs root.
"""

import csv
import mmap
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks import captures, streams
from benchmarks.harness import FLOWCUBE, Table, process_cost
from flowcube_collector import wire
from flowcube_collector.report import Report
from tests.support.namespaces import Namespace

PACKETS, RATE = 1_500_000, 300_000
FLOOD_FLOWS, FLOOD_ROUNDS = 1_000_000, 50


class Program(NamedTuple):
    command: Sequence[str | Path]
    ready: str
    """What it prints once it captures."""
    counted: Callable[[str], int]
    """The packets that it counted, once it has ended. It is given the output of `question`."""
    question: Sequence[str | Path] = ("true",)
    """A command to run while it still runs."""


def spooled(workspace: Path) -> list[Report]:
    """With no server to send them to, an agent's reports stay on disk."""
    files = (workspace / ".flowcube" / "agent" / "spool").iterdir()
    reports = (wire.decode(message) for file in files for message in msgspec.msgpack.decode(file.read_bytes()))
    return [report for report in reports if report.intent == "top-talkers"]


def agent(workspace: Path, entry: str = "capture", ready: str = "capturing tap") -> Program:
    process_cost(FLOWCUBE, "init", workspace)
    (workspace / "inventory.yaml").write_text(f"devices: {{local: {{{entry}: {{interfaces: tap}}}}}}")
    process_cost(FLOWCUBE, "-C", workspace, "apply", "--yes")
    command = [FLOWCUBE, "-C", str(workspace), "agent"]
    return Program(command, ready, lambda answer: sum(report.packets for report in spooled(workspace)))


def peers(scratch: Path) -> dict[str, Program]:
    (settings := scratch / "pmacctd.conf").write_text(
        "pcap_interface: tap\nsnaplen: 256\nplugins: print\naggregate: src_host, dst_host, proto, src_port, dst_port\n"
        "plugin_buffer_size: 102400\nplugin_pipe_size: 40960000\npmacctd_pipe_size: 33554432\n"
        "print_cache_entries: 32771\nprint_refresh_time: 3600\nprint_output: csv\nprint_output_file_append: true\n"
        f"print_output_file: {scratch / 'pmacct.csv'}\n"
    )
    (flows := scratch / "nfpcapd").mkdir()

    def pmacct(answer: str) -> int:
        return sum(int(row["PACKETS"]) for row in csv.DictReader((scratch / "pmacct.csv").read_text().splitlines()))

    def nfpcapd(answer: str) -> int:
        return int(re.findall(r"^Packets: (\d+)", process_cost("nfdump", "-R", flows, "-I").output, re.MULTILINE)[0])

    softflowd = ["softflowd", "-d", "-6", "-i", "tap", "-m", "1000000", "-B", str(32 << 20), "-C", "256"]
    control = scratch / "softflowd.socket"
    return {
        "pmacctd": Program(["pmacctd", "-f", settings], "link type is", pmacct),
        "softflowd": Program(
            [*softflowd, "-c", control],
            "starting data collection",
            lambda answer: int(re.findall(r"Packets processed: (\d+)", answer)[0]),
            ["softflowctl", "-c", control, "statistics"],
        ),
        "nfpcapd": Program(["nfpcapd", "-i", "tap", "-b", "32", "-s", "256", "-w", flows], "Startup", nfpcapd),
    }


def family(pid: int) -> list[Path]:
    """The /proc folders of a process and of its descendants."""
    children = " ".join(file.read_text() for file in Path(f"/proc/{pid}").glob("task/*/children")).split()
    return [Path(f"/proc/{pid}"), *(process for child in children for process in family(int(child)))]


def cpu_nanoseconds(pid: int) -> int:
    return sum(int(file.read_text().split()[0]) for each in family(pid) for file in each.glob("task/*/schedstat"))


def resident_mb(pid: int) -> float:
    return sum(int((each / "statm").read_text().split()[1]) for each in family(pid)) * mmap.PAGESIZE / 1e6


def is_busy(pid: int) -> bool:
    """Over the next half second."""
    before = cpu_nanoseconds(pid)
    time.sleep(0.5)
    return cpu_nanoseconds(pid) - before > 25_000_000


@contextmanager
def running(program: Program, host: Namespace, log: Path) -> Iterator[int]:
    with log.open("w") as file, subprocess.Popen([*host.prefix, *program.command], stdout=file, stderr=file) as process:
        try:
            while program.ready not in log.read_text():
                if process.poll() is not None:
                    raise RuntimeError(f"{program.command[0]} ended: {log.read_text()}")
                time.sleep(0.1)
            while is_busy(process.pid):
                pass
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)
            # softflowd can miss the signal while no packet comes.
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            process.kill()


def compare(host: Namespace, sender: Namespace, scratch: Path) -> Table:
    capture = captures.write(scratch / "traffic.pcap", streams.stream("lognormal")[:PACKETS])
    costs, rows = {}, []
    for name, program in {"flowcube": agent(scratch / "workspace"), **peers(scratch)}.items():
        with running(program, host, scratch / f"{name}.log") as pid:
            before = cpu_nanoseconds(pid)
            sender.run(f"tcpreplay -q -i out --preload-pcap --pps {RATE} --pps-multi 64 {capture}")
            time.sleep(1.2)
            spent, memory = cpu_nanoseconds(pid) - before, resident_mb(pid)
            answer = process_cost(*program.question).output
        counted = program.counted(answer)
        costs[name] = spent / counted
        ours = costs["flowcube"] / costs[name]
        rows.append({"program": name, "counted": counted, "ns a packet": costs[name], "ours / its": ours, "MB": memory})
    return Table(f"{PACKETS:,} packets at {RATE:,} a second. The target is at most 0.5 of the best peer's CPU.", rows)


def flood(host: Namespace, sender: Namespace, scratch: Path) -> Table:
    """tcpreplay shifts the addresses on every round."""
    streams.write_capture(capture := scratch / "flood.pcap", streams.scattered(np.arange(FLOOD_FLOWS), 1))
    program, memory = agent(workspace := scratch / "flooded"), []
    command = f"tcpreplay -q -i out --preload-pcap --topspeed --unique-ip --loop {FLOOD_ROUNDS} {capture}".split()
    with (
        running(program, host, scratch / "flood.log") as pid,
        subprocess.Popen([*sender.prefix, *command], stdout=subprocess.DEVNULL) as sending,
    ):
        while sending.poll() is None:
            time.sleep(0.25)
            memory.append(resident_mb(pid))
    reports = spooled(workspace)
    row = {
        "flows sent": FLOOD_FLOWS * FLOOD_ROUNDS,
        "counted": sum(report.packets for report in reports),
        "dropped": sum(report.lost.get("kernel_drops", 0) for report in reports),
        **{f"MB at {percent}%": memory[(len(memory) - 1) * percent // 100] for percent in (10, 50, 100)},
    }
    return Table("A flood. The target is flat memory.", [row])


def run() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name, ExitStack() as cleanup:
        host, sender = Namespace(cleanup), Namespace(cleanup)
        host.link("tap", sender, "out")
        yield compare(host, sender, Path(name))
        yield flood(host, sender, Path(name))
