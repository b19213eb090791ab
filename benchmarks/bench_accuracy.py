"""Accuracy against memory

Every sketch counts the packets of one stream of 4-byte keys, in 32 KiB to 8 MiB. The error of all flows is the mean
absolute error of a sample of 50,000; that of the largest 1,000 is their mean relative error. Rivals are called from
Python one key at a time, or in bulk where they can be, and `benchmarks/rivals.py` says how their memory is reckoned.
Sketches that list only top keys answer 0 for most flows: that is a small error on a tiny flow, but an under-count.

![Error against memory](images/accuracy.svg)
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import accuracy_plot
from benchmarks.harness import Table, seconds
from benchmarks.rivals import RIVALS, ExactTable
from benchmarks.streams import Stream, stream
from flowcube import ColdFilter, CountMinSketch, ElasticSketch, PyramidSketch, TopKSketch

SIZES = [32 * 1024 * 4**step for step in range(5)]
OURS = {
    "Elastic": ElasticSketch,
    "Cold Filter": ColdFilter,
    "Pyramid": PyramidSketch,
    "Count-Min": CountMinSketch,
    "top-k": TopKSketch,
}


class Point(NamedTuple):
    all_flows: float
    largest: float
    under_counted: float
    speed: float


def measure(keys: Stream) -> dict[str, list[Point]]:
    flows, true = np.unique(keys, return_counts=True)
    sample, largest = np.random.default_rng(0).choice(len(flows), 50_000), np.argsort(-true)[:1000]

    def point(sketch: Any, prepared: Any) -> Point:
        speed = len(keys) / seconds(partial(sketch.update, prepared)) / 1e6
        errors = sketch.query(flows[sample]) - true[sample]
        relative = np.abs(sketch.query(flows[largest]) / true[largest] - 1)
        return Point(np.abs(errors).mean(), 100 * relative.mean(), 100 * np.mean(errors < 0), speed)

    points = {}
    for name, kind in OURS.items():
        kind(SIZES[0]).update(keys[:100_000])
        points[name] = [point(kind(memory, seed=1), keys) for memory in SIZES]
    for name, rival in RIVALS.items():
        prepared = rival.prepare(keys)
        points[name] = [point(rival(memory), prepared) for memory in SIZES]
    return points


def rows(points: dict[str, list[Point]]) -> Iterator[dict[str, object]]:
    best_rival = max(points[name][2].speed for name in RIVALS)
    for name, series in points.items():
        errors = {
            accuracy_plot.size_label(memory): f"{point.all_flows:,.2f} / {point.largest:,.2f}%"
            for memory, point in zip(SIZES, series, strict=True)
        }
        _, _, under_counted, speed = series[2]
        ratio = {"ratio to the best rival (target 2)": speed / best_rival} if name in OURS else {}
        yield {"sketch": name, **errors, "under-counted": f"{under_counted:.0f}%", "M/s": speed, **ratio}


def run() -> Iterator[Table]:
    panels = []
    for name in "zipf-1.0", "churn":
        keys = stream(name)
        points, flows = measure(keys), len(np.unique(keys))
        ExactTable(10).update(keys[:10])
        exact = ExactTable(flows)
        speed = len(keys) / seconds(partial(exact.update, keys)) / 1e6
        yield Table(
            f"{name}, {len(keys):,} packets of {flows:,} flows: error of all flows, in packets / of the largest. "
            "Under-counts and speed are at 512 KiB.",
            [*rows(points), {"sketch": f"exact hash table, {exact.nbytes / 2**20:.1f} MiB", "M/s": speed}],
        )
        for field, title in ("all_flows", "all flows, error in packets"), ("largest", "largest 1,000, error in %"):
            errors = {sketch: [getattr(point, field) for point in series] for sketch, series in points.items()}
            panels.append(accuracy_plot.Panel(f"{name}: {title}", errors, exact.nbytes))
    if "--write" in sys.argv:
        accuracy_plot.draw(panels, SIZES, dashed=RIVALS)
