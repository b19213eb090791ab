"""What is particular to Count-Min, Pyramid, top-k and Cold Filter."""

import numpy as np
import pytest

import flowcube
from flowcube import ColdFilter, CountMinSketch, InputError, PyramidSketch, TopKSketch
from tests.support.sketch_kinds import KIB, skewed


def errors(sketch, keys, weights=None):
    sketch.update(keys, weights)
    true = np.bincount(keys, weights)
    seen = np.flatnonzero(true).astype(np.uint32)
    return sketch.query(seen) - true[seen]


@pytest.mark.parametrize("kind", [CountMinSketch, PyramidSketch, TopKSketch, ColdFilter])
def test_keys_with_room_to_spare_are_exact_at_every_carry(kind):
    sketch = kind(1024 * KIB, seed=1)
    counts = [0, 1, 15, 16, 17, 63, 64, 255, 256, 270, 271, 1024, 70_000]
    keys = np.arange(len(counts), dtype=np.uint32)
    for turn in range(300):
        sketch.update(keys, [count > turn for count in counts] * np.ones(1, int))
        sketch.query(keys)
    sketch.update(keys, [max(0, count - 300) for count in counts])
    assert sketch.query(keys).tolist() == counts


def test_count_min_widens_its_counters_in_the_same_memory():
    sketch = CountMinSketch(64 * KIB, seed=1)
    sketch.update([1, 2], [2**32 - 1, 5])
    assert sketch.merge(sketch).query([1, 2]).tolist() == [2**33 - 2, 10]
    sketch.update([1, 3])
    assert sketch.query([1, 2, 3]).tolist() == [2**32, 5, 1]
    assert sketch.nbytes <= 64 * KIB


@pytest.mark.parametrize("kind", [PyramidSketch, ColdFilter])
def test_small_counters_beat_plain_count_min(kind):
    keys = skewed(500_000)
    assert errors(kind(64 * KIB, seed=1), keys).mean() < errors(CountMinSketch(64 * KIB, seed=1), keys).mean() / 3


def test_a_cold_filter_keeps_a_flood_away_from_a_top_k():
    keys = np.arange(400_000, dtype=np.uint32) + 1000
    keys[200_000::10] = np.arange(20_000) % 50
    filtered, bare = ColdFilter(64 * KIB, seed=1, stage="top_k", stage_memory=4 * KIB), TopKSketch(4 * KIB, seed=1)
    filtered.update(keys)
    bare.update(keys)
    assert sorted(filtered.heavy_hitters(400)[0]) == list(range(50))
    assert bare.top(50).floor > 400


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda: ColdFilter(64 * KIB).top(10), "stores no keys"),
        (lambda: ColdFilter(64 * KIB, stage="top_k").heavy_hitters(100), "hides keys of up to 270"),
        (lambda: ColdFilter(64 * KIB, stage="bloom"), "stage must be one of"),
        (lambda: ColdFilter(64 * KIB, stage_memory=64 * KIB), "stage_memory"),
        (lambda: ColdFilter(8 * KIB, stage="elastic"), "stage_memory is too small"),
        (lambda: ColdFilter(64 * KIB, threshold=3), "threshold"),
        (lambda: ColdFilter(64 * KIB).merge(ColdFilter(64 * KIB, threshold=99)), "threshold: 270 and 99"),
        (lambda: TopKSketch(8 * KIB).merge(TopKSketch(4 * KIB)), "memory: 8192 and 4096"),
        (lambda: flowcube.count_min_memory(0), "error must be"),
    ],
)
def test_bad_input_is_named(wrong, cause):
    with pytest.raises(InputError, match=cause):
        wrong()


@pytest.mark.parametrize("weight", [1, 1500, 2**30])
@pytest.mark.parametrize("skew", [0, 0.7, 1.2])
@pytest.mark.parametrize("flows", [2000, 100_000])
def test_sizes_from_the_formulas_meet_their_error(flows, skew, weight):
    keys, error = skewed(200_000, flows=flows, skew=skew), 0.001
    for sketch in (
        CountMinSketch(flowcube.count_min_memory(error), seed=1),
        ColdFilter(flowcube.cold_filter_memory(error), seed=1),
        PyramidSketch(flowcube.pyramid_memory(error), seed=1),
        TopKSketch(flowcube.top_k_memory(4, error), seed=1),
    ):
        assert np.quantile(errors(sketch, keys, np.full(len(keys), weight)), 0.95) <= error * sketch.total, sketch
