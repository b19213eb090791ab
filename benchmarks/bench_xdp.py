"""XDP against our own AF_PACKET capture

Four veth pairs, each between two network namespaces, receive the same 5-tuples of lognormal sizes, IPv4 and IPv6
mixed. One has no listener, one has `flowcube agent` capturing, one has an XDP program that does nothing, and one has
`flowcube agent` with XDP. Both agents run the intent that `init` writes. `tcpreplay` sends at its top speed to each
pair in turn, for many short rounds.

The kernel receives a packet on the sender's time, so a path's cost in the kernel is the median of how much more CPU
the sender took than on the path's baseline in the same round. The agent's cost is the scheduler's time of all its
threads over the whole run, with closing windows and building reports.

Capture's baseline is the pair without a listener. XDP's is the program that does nothing: a card's driver runs XDP on
its own buffer, but veth has to copy and queue each packet for any program. The last row charges XDP for that too.
Needs root.
"""

import resource
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks import captures, streams
from benchmarks.bench_capture import agent, cpu_nanoseconds, running
from benchmarks.harness import Table
from flowcube_agent.xdp.program import compile_c
from tests.support.namespaces import Namespace

PACKETS, ROUNDS = 200_000, 30
IDLE_PROGRAM = '__attribute__((section("xdp.frags"))) int idle(void *frame) { return 2; }'
PATHS = {
    "AF_PACKET": ("capture", "plain"),
    "XDP": ("xdp", "idle"),
    "XDP, with veth's copy": ("xdp", "plain"),
}
"""Each one's veth pair, and that of its baseline."""


def sending_cost(sender: Namespace, capture: Path) -> float:
    """Nanoseconds of CPU a packet."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    sender.run(f"tcpreplay -q -i out --no-flow-stats --preload-pcap --topspeed {capture}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e9 / PACKETS


def run() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name, ExitStack() as cleanup:
        scratch, keys = Path(name), streams.stream("lognormal")
        pairs = {pair: (Namespace(cleanup), Namespace(cleanup)) for pair in ("plain", "capture", "idle", "xdp")}
        for host, sender in pairs.values():
            host.link("tap", sender, "out")
        (idle := scratch / "idle.o").write_bytes(compile_c(IDLE_PROGRAM))
        pairs["idle"][0].run(f"ip link set tap xdpdrv obj {idle} sec xdp.frags")
        files = [captures.write(scratch / f"{part}.pcap", keys[part * PACKETS :][:PACKETS]) for part in range(5)]
        agents = {"capture": agent(scratch / "capture"), "xdp": agent(scratch / "xdp", "xdp", "jobs on tap")}

        with ExitStack() as started:
            pids = {
                pair: started.enter_context(running(program, pairs[pair][0], scratch / f"{pair}.log"))
                for pair, program in agents.items()
            }
            before = {pair: cpu_nanoseconds(pid) for pair, pid in pids.items()}
            rounds = [
                {pair: sending_cost(sender, files[turn % len(files)]) for pair, (_, sender) in pairs.items()}
                for turn in range(ROUNDS)
            ]
            spent = {pair: cpu_nanoseconds(pid) - before[pair] for pair, pid in pids.items()}

        costs, rows = {}, []
        for path, (pair, baseline) in PATHS.items():
            counted = agents[pair].counted("")
            kernel, user = statistics.median(turn[pair] - turn[baseline] for turn in rounds), spent[pair] / counted
            costs[path] = kernel + user
            row = {"path": path, "counted": counted, "kernel, ns": kernel, "agent, ns": user}
            rows.append(row | {"ns a packet": costs[path], "of AF_PACKET": costs[path] / costs["AF_PACKET"]})
    yield Table(f"{PACKETS * ROUNDS:,} packets on each path. The target for XDP is at most 0.5 of AF_PACKET.", rows)
