"""Elastic Sketch

One core. Beside the authors' C++ (BlockLiu/ElasticSketchCode, `g++ -O3 -march=native`, 150 KiB of it heavy), both count
4-byte keys in 600 KiB and take turns. Errors are means over all flows. `lognormal`, `churn` and `scan` were not used
for tuning with 4-byte keys; `lognormal` and `churn` did help to choose the seats and votes of long keys.

`FLOWCUBE_PEER_ELASTIC` names the authors' code wrapped as `benchmarks/peers.py` describes. With the setting
`statistics` it also prints its cardinality, its entropy, the seconds that its distribution took, and that distribution
as pairs of size and flows. Without the program, only our figures are shown.
"""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Table, seconds
from benchmarks.peers import MEMORY, Race, race, truth, without_avx512
from benchmarks.streams import (
    FIVE_TUPLE,
    SKEWS,
    UNTUNED,
    Stream,
    five_tuples,
    packet_sizes,
    scattered,
    stream,
    stream_file,
)
from flowcube import ElasticSketch

PEER = "FLOWCUBE_PEER_ELASTIC"
NO_PEER = f"not run: set {PEER}"
Row = dict[str, object]


def run() -> Iterator[Table]:
    counted(stream("backbone"))  # Loads the kernels.
    races = {name: race(name, new_sketch, PEER, rounds=5) for name in (*SKEWS, "backbone", "bursts", "flood", *UNTUNED)}
    rows = [_speed_row(name, result) for name, result in races.items()]
    ratios = [ours.speed / theirs.speed for ours, theirs in map(races.__getitem__, SKEWS) if theirs]
    if ratios:
        rows.insert(len(SKEWS), {"stream": "geometric mean of these", "speed ratio": geometric_mean(ratios)})
    yield Table(
        "Million inserts a second and errors, as ours / the authors'. Targets: on Zipf, a mean speed ratio of 2 and "
        "error ratios of at most 0.5; on bursts and flood, ratios no worse than 1; no under-count.",
        rows,
    )
    yield Table(
        "The other tasks, as ours / the authors'. Hitters and changes are those above 0.02% of the packets. Targets: "
        "half their entropy error and WMRE, cardinality within 0.3%, F1 of 0.99, the distribution in under a second.",
        [_tasks_row(name) for name in ("zipf-1.0", "zipf-1.2", "backbone")],
    )
    yield Table(
        "40-byte 5-tuples (IPv4 and IPv6) weighted by bytes, in 1 MiB. Large flows have more than 0.01% of the bytes; "
        "late ones start in the middle of a second run. Targets: 100 million packets a second or 0.7 of the authors' "
        "4-byte speed, every large flow found, 95% of them with bounds within 1%.",
        [_five_tuple_row(name, races[name]) for name in ("zipf-1.0", "zipf-1.2", "lognormal", "churn")],
    )
    if narrow := without_avx512(samples):
        yield Table(
            "With AVX-512 switched off, in million packets a second. Target: the same bytes.",
            [
                {
                    "keys": keys,
                    "as compiled here": speed,
                    "AVX2": narrow[keys][0],
                    "same bytes": digest == narrow[keys][1],
                }
                for keys, (speed, digest) in samples().items()
            ],
        )


def new_sketch() -> ElasticSketch:
    return ElasticSketch(MEMORY, np.uint32, seed=1)


def counted(keys: Stream) -> ElasticSketch:
    sketch = new_sketch()
    sketch.update(keys)
    return sketch


def samples() -> dict[str, tuple[float, str]]:
    """Speeds, and digests of the resulting sketches."""
    keys = stream("zipf-1.0")
    runs = {"4-byte": _timed(MEMORY, keys, None), "5-tuple": _timed(2**20, five_tuples(keys), packet_sizes(len(keys)))}
    return {name: (speed, hashlib.sha256(sketch.to_bytes()).hexdigest()) for name, (speed, sketch) in runs.items()}


def _timed(memory: int, keys: NDArray[Any], weights: NDArray[np.int64] | None) -> tuple[float, ElasticSketch]:
    sketches = [ElasticSketch(memory, keys.dtype, seed=1) for _ in range(4)]
    best = min(seconds(partial(sketch.update, keys, weights)) for sketch in sketches)
    return len(keys) / best / 1e6, sketches[0]


def _speed_row(name: str, result: Race) -> Row:
    ours, theirs = result
    row: Row = {"stream": name}
    for title, figure in ("speed", 0), ("relative error", 1), ("absolute error", 2):
        row[title] = f"{ours[figure]:.3g} / {theirs[figure]:.3g}" if theirs else ours[figure]
        row[f"{title} ratio"] = ours[figure] / theirs[figure] if theirs else NO_PEER
    return row | {"under-counts": f"{ours.under:,} / {theirs.under:,}" if theirs else ours.under}


def _tasks_row(name: str) -> Row:
    keys, (flows, true) = stream(name), truth(name)
    sketch, threshold = counted(keys), 0.0002 * len(keys)
    results = [(sketch.cardinality(), sketch.entropy(), seconds(sketch.distribution), *sketch.distribution())]
    if program := os.environ.get(PEER):
        output = subprocess.check_output([program, stream_file(name), os.devnull, os.devnull, "statistics"])
        figures = np.array(output.split(), float)
        results.append((figures[1], figures[2], figures[3], figures[4::2].astype(np.int64), figures[5::2]))
    entropy = -(true / len(keys)) @ np.log2(true / len(keys))

    later = _renamed(keys[::-1])
    both, places = np.unique(np.concatenate([keys, later]), return_inverse=True)
    changes = np.bincount(places, np.repeat([-1, 1], len(keys)))
    return {
        "stream": name,
        "cardinality error": " / ".join(f"{abs(result[0] / len(flows) - 1):.2%}" for result in results),
        "entropy error": " / ".join(f"{abs(result[1] / entropy - 1):.3%}" for result in results),
        "distribution WMRE": " / ".join(f"{_wmre(true, *result[3:]):.4f}" for result in results),
        "its seconds": " / ".join(f"{result[2]:.2f}" for result in results),
        "heavy-hitter F1": _f1(sketch.heavy_hitters(threshold)[0], flows[true >= threshold]),
        "heavy-change F1": _f1(counted(later).heavy_changes(sketch, threshold)[0], both[abs(changes) >= threshold]),
    }


def _five_tuple_row(name: str, short_keys: Race) -> Row:
    keys = stream(name)
    sizes = packet_sizes(len(keys))
    speed, sketch = _timed(2**20, five_tuples(keys), sizes)
    found, tight = _large_flows(sketch, keys, sizes, keys[:0])

    earlier, later = np.array_split(keys, 2)
    keys = np.concatenate([earlier, _renamed(later)])
    sketch = ElasticSketch(2**20, FIVE_TUPLE, seed=1)
    sketch.update(five_tuples(keys), sizes)
    late_found, late_tight = _large_flows(sketch, keys, sizes, earlier)
    return {
        "stream": name,
        "speed": speed,
        "to the authors' 4-byte speed": speed / short_keys.theirs.speed if short_keys.theirs else NO_PEER,
        "large flows found": found,
        "within 1%": tight,
        "late ones found": late_found,
        "late ones within 1%": late_tight,
    }


def _large_flows(sketch: ElasticSketch, keys: Stream, sizes: NDArray[np.int64], but: Stream) -> tuple[str, str]:
    flows, places = np.unique(keys, return_inverse=True)
    large = flows[np.bincount(places, sizes) > 0.0001 * sketch.total]
    lower, upper = sketch.bounds(five_tuples(large[~np.isin(large, but)]))
    return f"{np.count_nonzero(lower)} of {len(lower)}", f"{np.mean(upper - lower <= 0.01 * lower):.1%}"


def _renamed(keys: Stream) -> Stream:
    """A fifth of the flows end, and new ones of the same sizes take their place."""
    return np.where(keys % 5 == 0, scattered(keys, 99), keys)


def _f1(found: NDArray[Any], wanted: NDArray[Any]) -> float:
    return 2 * len(np.intersect1d(found, wanted)) / (len(found) + len(wanted))


def _wmre(true_sizes: NDArray[np.int64], sizes: NDArray[np.int64], flows: NDArray[np.float64]) -> float:
    """Weighted mean relative error: the flows that have a wrong size, over the mean of both numbers of flows."""
    length = max(true_sizes.max(), sizes.max()) + 1
    true, estimated = np.bincount(true_sizes, minlength=length), np.bincount(sizes, flows, length)
    return float(np.abs(true - estimated).sum() / (true + estimated).sum() * 2)
