"""Runs a sketch beside its authors' C++, whose programs are named by environment variables.

A program is called as `PROGRAM STREAM.u32 QUERIES.u32 ESTIMATES.i64 [SETTING]`. It counts the stream in 600 KiB, prints
the seconds that this took, and writes an estimate for each query.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import best_of, seconds
from benchmarks.streams import Stream, stream, stream_file

MEMORY = 600 * 1024


class Score(NamedTuple):
    speed: float
    """Million packets a second."""
    relative: float
    absolute: float
    under: int
    """Flows that were under-counted."""


class Race(NamedTuple):
    ours: Score
    theirs: Score | None
    """For each figure, the best of the program's settings. None if no program is named."""


@cache
def truth(name: str) -> tuple[Stream, NDArray[np.int64]]:
    """A stream's flows and their sizes."""
    return np.unique(stream(name), return_counts=True)


def race(name: str, make: Callable[[], Any], variable: str, settings: Sequence[str] = ("",), rounds: int = 3) -> Race:
    """Count one stream with a new sketch and with the program that `variable` names, in turns."""
    keys, (flows, true) = stream(name), truth(name)
    program = os.environ.get(variable)
    sketches: list[Any] = []

    def ours() -> float:
        sketches[:] = [sketch := make()]
        return seconds(lambda: (sketch.update(keys), sketch.query(keys[:1])))  # A read applies what was held back.

    def score(time: float, estimates: NDArray[np.int64]) -> Score:
        errors = estimates - true
        means = float(np.mean(abs(errors) / true)), float(np.mean(abs(errors)))
        return Score(len(keys) / time / 1e6, *means, int(np.sum(errors < 0)))

    with tempfile.TemporaryDirectory() as folder:
        flows.tofile(queries := Path(folder, "queries"))
        outputs = {setting: Path(folder, f"estimates{setting}") for setting in settings if program}

        def theirs(setting: str) -> float:
            command = [str(program), str(stream_file(name)), str(queries), str(outputs[setting]), *setting.split()]
            return float(subprocess.check_output(command).split()[0])

        times = best_of(rounds, {"ours": ours, **{setting: partial(theirs, setting) for setting in outputs}})
        scores = [score(times[setting], np.fromfile(output, np.int64)) for setting, output in outputs.items()]
    best = None
    if scores:
        speeds, relatives, absolutes, unders = zip(*scores, strict=True)
        best = Score(max(speeds), min(relatives), min(absolutes), min(unders))
    return Race(score(times["ours"], sketches[0].query(flows)), best)


def without_avx512(function: Callable[[], Any]) -> Any:
    """What a module's function returns, as JSON, in a process whose kernels are compiled for AVX2. None if not x86."""
    if platform.machine() != "x86_64":
        return None
    program = f"import json, {function.__module__} as module; print(json.dumps(module.{function.__name__}()))"
    environment = {**os.environ, "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    return json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))
