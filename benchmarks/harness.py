"""What every benchmark shares: its result type, its scratch folder and its ways of timing."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

FLOWCUBE = str(Path(sys.executable).with_name("flowcube"))
INPUTS = Path(os.environ.get("FLOWCUBE_BENCH_INPUTS", Path(__file__).parents[1] / ".cache" / "bench"))
"""Generated inputs are kept here between runs."""


@dataclass(frozen=True)
class Table:
    """A benchmark's `run()` yields these. Each row maps column names to values; floats get three digits."""

    caption: str
    rows: Sequence[Mapping[str, object]]

    def markdown(self) -> str:
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        lines = [columns, ["---"] * len(columns)] + [[_cell(row.get(c, "")) for c in columns] for row in self.rows]
        return f"{self.caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)


def seconds(work: Callable[[], object]) -> float:
    """Wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_of(rounds: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Each contender's least time. They take turns, so that a slow moment of the machine hits all alike."""
    times = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in times) for name in contenders}


@dataclass(frozen=True)
class Cost:
    """What a whole process took, and what it printed."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def process_cost(*command: str | Path) -> Cost:
    """Run a command to its end. GNU time starts it, since a child of this process would inherit our peak memory."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        done = subprocess.run(["time", "-o", usage.name, "-f", "%U %S %M", *command], capture_output=True, text=True)
        elapsed = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{command[0]} exited with {done.returncode}: {done.stderr}")
        user, system, peak_kib = map(float, usage.read().split())
    return Cost(elapsed, user + system, peak_kib * 1024 / 1e6, done.stdout)
