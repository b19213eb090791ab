"""Cold Filter and Pyramid Sketch

Each counts 4-byte keys in 600 KiB on one core, in turns with its authors' C++ (`FLOWCUBE_PEER_COLD_FILTER` and
`FLOWCUBE_PEER_PYRAMID` name the programs). Both Cold Filters stand before a Count-Min with conservative update; the
authors' runs with a front table of 1,000 and of 100 buckets, and gets the better of the two for each figure. Errors are
means over all flows. The targets are twice the speed, no more error and no under-count. Nothing was tuned to the last
three streams.
"""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Table, seconds
from benchmarks.peers import MEMORY, race, without_avx512
from benchmarks.streams import FIVE_TUPLE, UNTUNED, five_tuples, packet_sizes, stream, zipf
from flowcube import (
    CardinalitySketch,
    ColdFilter,
    CountMinSketch,
    DistinctSketch,
    ElasticSketch,
    PyramidSketch,
    TopKSketch,
)
from flowcube_sketches.counting_sizing import cold_elastic_options

NAMES = ("zipf-1.0", "zipf-1.2", "backbone", "bursts", "flood", *UNTUNED)


def beside_authors(kind: Any, variable: str, settings: tuple[str, ...]) -> Iterator[dict[str, object]]:
    for name in NAMES:
        ours, theirs = race(name, partial(kind, MEMORY, seed=1), variable, settings)
        row: dict[str, object] = {"stream": name, "M/s": ours.speed}
        if theirs is None:
            yield {**row, "relative error": ours.relative, "absolute error": ours.absolute, "under-counts": ours.under}
            continue
        exact_enough = ours.relative <= theirs.relative and ours.absolute <= theirs.absolute and not ours.under
        yield {
            **row,
            "authors'": theirs.speed,
            "ratio": ours.speed / theirs.speed,
            "relative error, ours / theirs": f"{ours.relative:.3g} / {theirs.relative:.3g}",
            "absolute error": f"{ours.absolute:.3g} / {theirs.absolute:.3g}",
            "under-counts": f"{ours.under:,} / {theirs.under:,}",
            "targets": "met" if exact_enough and ours.speed >= 2 * theirs.speed else "MISSED",
        }


def before_elastic() -> Iterator[dict[str, object]]:
    attacked = stream("flood")[:4_000_000]
    attacked[::10] = zipf(1.0, packets=400_000, seed=41)
    for name, numbers in ("backbone", stream("backbone")), ("churn", stream("churn")), ("flood over Zipf", attacked):
        keys, (flows, places) = five_tuples(numbers), np.unique(numbers, return_inverse=True)
        for unit, weights in ("packets", None), ("bytes", packet_sizes(len(keys))):
            largest = five_tuples(flows[np.argsort(-np.bincount(places, weights))[:100]])
            for memory in (256 * 1024, 1024 * 1024) if weights is None else (256 * 1024,):
                row: dict[str, object] = {"stream": name, "by": unit, "KiB": memory // 1024}
                filtered = ColdFilter(memory, FIVE_TUPLE, 1, **cold_elastic_options(memory))
                for label, sketch in ("alone", ElasticSketch(memory, FIVE_TUPLE, 1)), ("filtered", filtered):
                    sketch.update(keys[:1000])
                    sketch.clear()
                    speed = len(keys) / seconds(partial(sketch.update, keys, weights)) / 1e6
                    lower, upper = sketch.bounds(largest)
                    width = np.quantile(1 - lower / upper, 0.95)
                    row[label] = f"{width:.2%} / {sketch.top(10_000).floor:,} / {speed:.0f}"
                yield row


def fingerprints() -> dict[str, tuple[float, str]]:
    """Each sketch's speed on one stream, and a digest of its state afterwards."""
    keys, results = stream("zipf-1.0"), {}
    kinds: tuple[Any, ...] = ColdFilter, PyramidSketch, CountMinSketch, TopKSketch, DistinctSketch, CardinalitySketch
    for kind in kinds:
        arguments = (keys, np.roll(keys, 1)) if kind is DistinctSketch else (keys,)
        sketches = [kind(MEMORY, seed=1) for _ in range(2)]
        time = min(seconds(partial(sketch.update, *arguments)) for sketch in sketches)
        results[kind.__name__] = len(keys) / time / 1e6, hashlib.sha256(sketches[0].to_bytes()).hexdigest()
    return results


def run() -> Iterator[Table]:
    yield Table("Cold Filter:", list(beside_authors(ColdFilter, "FLOWCUBE_PEER_COLD_FILTER", ("0", "1"))))
    yield Table("Pyramid Sketch:", list(beside_authors(PyramidSketch, "FLOWCUBE_PEER_PYRAMID", ("",))))
    yield Table(
        "A Cold Filter before Elastic Sketch, in the same total memory, on 5-tuples. Cells are the width of the bounds "
        "that 95 of the top 100 keys stay within, as a share of the upper / the bound on keys without a seat / M/s.",
        list(before_elastic()),
    )
    if narrow := without_avx512(fingerprints):
        rows = [
            {"sketch": name, "M/s": speed, "with AVX2 only": narrow[name][0], "same bytes": digest == narrow[name][1]}
            for name, (speed, digest) in fingerprints().items()
        ]
        yield Table("With AVX-512 switched off, on zipf-1.0:", rows)
