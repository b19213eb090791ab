"""The commands that start small, and those that read captures."""

import shutil
from pathlib import Path

from benchmarks.bench_top import nfdump
from benchmarks.features import inputs
from benchmarks.harness import FLOWCUBE, Cost, Table, process_cost

SIZES = {"tiny": 2000, "usual": 200_000, "ten times": 2_000_000}
"""Packets."""
_PAIR = ["src_ip", "dst_ip"]
MEASURES: list[dict[str, object]] = [
    {"top": 100},
    {"top": 100, "per": ["src_ip/24"], "by": "packets"},
    {"total": "bytes"},
    {"changes": 20, "per": _PAIR},
    {"distinct": "src_ip", "per": ["dst_ip"]},
    {"cardinality": "src_ip"},
    {"entropy": "dst_ip"},
    {"distribution": _PAIR},
    {"flows": [{"dst_port": 443}]},
    {"any_flow": _PAIR},
]
ONE: inputs.Intents = {"top": {"measure": MEASURES[0]}}
TWENTY: inputs.Intents = {
    f"intent-{number}-{len(condition)}": {"measure": measure | {"every": "30s"}, **condition}
    for number, measure in enumerate(MEASURES)
    for condition in ({}, {"filter": {"src_port": "1024-30000"}})
}
INGESTS: dict[str, tuple[str, inputs.Intents]] = {
    "small files": ("small files", ONE),
    "20 intents of all measures, 30 s windows, 1,000 packets a second": ("slow link", TWENTY),
    "1 s windows, 1,000 packets a second": ("slow link", {"top": {"measure": MEASURES[0] | {"every": "1s"}}}),
    "time stamps in random order": ("shuffled", ONE),
}


def start_up(scratch: Path) -> Table:
    (capture,), folder = inputs.files("pcapng", SIZES["tiny"]), scratch / "first"
    # The target, if there is one, and the arguments.
    commands: dict[str, tuple[object, list[str | Path]]] = {
        "--help": (0.3, ["--help"]),
        "init": ("", ["init", folder]),
        "plan": (1, ["plan"]),
        "apply": ("", ["apply", "--yes"]),
        "top": (1, ["top", capture]),
        "ingest": ("", ["ingest", capture]),
        "query": ("", ["query", "top-talkers"]),
        "changes": ("", ["changes"]),
    }
    costs = {"top, compiling": process_cost("env", f"NUMBA_CACHE_DIR={scratch / 'kernels'}", FLOWCUBE, "top", capture)}
    process_cost(FLOWCUBE, "-C", inputs.workspace(scratch / "warm", TWENTY), "ingest", capture)
    process_cost(FLOWCUBE, "top", "--inner", capture)
    costs |= {name: process_cost(FLOWCUBE, "-C", folder, *words) for name, (_, words) in commands.items()}
    rows = [
        {"command": name, "s": cost.seconds, "MB": cost.peak_mb, "target, s": commands.get(name, [""])[0]}
        for name, cost in costs.items()
    ]
    return Table(f"A new user's first commands, with a capture of {SIZES['tiny']:,} packets.", rows)


def top(scratch: Path) -> Table:
    rows = []
    for kind in ("pcapng", "gzip", "IPv6 only", "VXLAN", "bursts", "flood", "one flow"):
        options = ["--inner"] * (kind == "VXLAN")
        costs = [process_cost(FLOWCUBE, "top", *options, *inputs.files(kind, size)) for size in SIZES.values()]
        copy = Path(shutil.copy(inputs.files(kind, SIZES["ten times"])[0], scratch))  # It may be unpacked in place.
        peer = nfdump(copy, scratch / kind, "gzip" * (kind == "gzip"))
        ratio = peer.seconds / costs[-1].seconds
        rows.append({"capture": kind, **_columns(costs), "nfdump, ten times, s": peer.seconds, "times as fast": ratio})
    return Table(f"`top`. {_SIZES_TEXT}", rows)


def ingest(scratch: Path) -> Table:
    rows = []
    for name, (kind, intents) in INGESTS.items():
        applied, costs = inputs.workspace(scratch / "applied", intents), []
        for size in SIZES.values():
            folder = shutil.copytree(applied, scratch / f"{name}-{size}")
            costs.append(process_cost(FLOWCUBE, "-C", folder, "ingest", *inputs.files(kind, size)))
        rows.append({"case": name, **_columns(costs)})
    return Table(f"`ingest`. {_SIZES_TEXT}", rows)


_SIZES_TEXT = "The sizes are {:,}, {:,} and {:,} packets.".format(*SIZES.values())


def _columns(costs: list[Cost]) -> dict[str, float]:
    named = dict(zip(SIZES, costs, strict=True))
    return {f"{size}, s": cost.seconds for size, cost in named.items()} | {
        f"{size}, MB": cost.peak_mb for size, cost in named.items()
    }
