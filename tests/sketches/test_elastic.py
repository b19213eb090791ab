"""What only the Elastic Sketch does. test_properties.py has what it shares with the other sketches."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from flowcube import ElasticSketch, InputError
from flowcube_sketches import sizing
from flowcube_sketches.arrays import key_words
from flowcube_sketches.hashing import hash_keys, secret_of
from tests.support.sketch_kinds import FIVE_TUPLE, KEY_DTYPES, KIB, keys_of, skewed

FLOWS = 40_000
STEPS = "add", "heavy_only", "light_again", "max", "sum", "merge", "merge_into", "reload", "read"


def sketch_of(flows, weights=None, memory=32 * KIB, dtype="u4", seed=1):
    sketch = ElasticSketch(memory, dtype, seed)
    sketch.update(keys_of(flows, dtype), weights)
    return sketch


def check_bounds(sketch, true):
    keys = keys_of(np.arange(len(true)), sketch.key_dtype)
    lower, upper = sketch.bounds(keys)
    assert np.all((lower >= 0) & (lower <= true) & (true <= upper))
    assert sketch.total == true.sum()
    assert sketch.nbytes <= sketch.memory
    residents = sketch.residents()
    assert len(residents.keys) == np.count_nonzero(lower)
    assert np.array_equal(sketch.bounds(residents.keys), (residents.lower, residents.upper))
    assert true[lower == 0].max(initial=0) <= residents.floor


@settings(max_examples=50)
@given(
    st.sampled_from([dtype for dtype in KEY_DTYPES if dtype.itemsize > 1]),
    st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 2**32)), max_size=8),
)
@example(np.dtype("u4"), [(step, number) for number, step in enumerate(STEPS * 2)])
def test_bounds_hold_after_any_merges_compressions_and_mode_switches(dtype, steps):
    sketch, true = ElasticSketch(16 * KIB, dtype, 1), np.zeros(FLOWS, np.int64)
    for step, number in steps:
        random = np.random.default_rng(number)
        # From a few elephants, which make the heavy part grow, to a flood, which flattens the light part.
        packets, spread = random.choice([0, 9, 3000, 50_000]), random.choice([3, 300, FLOWS])
        flows = (spread * random.random(packets) ** random.choice([1, 5])).astype(np.int64)
        weights = random.integers(0, random.choice([2, 20, 1500, 2**42]), packets)
        np.add.at(true, flows, weights)
        if step.startswith("merge"):
            other = sketch_of(flows, weights, random.choice([9, 16, 37]) * KIB, dtype)
            sketch = sketch.merge(other) if step == "merge" else other.merge(sketch)
            continue
        if step in ("heavy_only", "light_again"):
            sketch.heavy_only = step == "heavy_only"
        elif step in ("max", "sum"):
            sketch = sketch.compress(random.choice([1, 2, 3, 1000]), step)
        elif step == "reload":
            sketch = ElasticSketch.from_bytes(sketch.to_bytes())
        elif step == "read":
            check_statistics_are_sane(sketch)
        sketch.update(keys_of(flows, dtype), weights)
    check_bounds(sketch, true)


def check_statistics_are_sane(sketch):
    for lower, estimate, upper in sketch.cardinality_interval(), sketch.entropy_interval():
        assert 0 <= lower <= estimate <= upper < np.inf
    sizes, flows = sketch.distribution()
    assert np.all(np.diff(sizes, prepend=0) > 0)
    assert np.all(np.isfinite(flows) & (flows > 0))


@pytest.mark.parametrize("dtype", ["u4", FIVE_TUPLE], ids=["4-byte", "5-tuple"])
@pytest.mark.parametrize("skew", [0.9, 1.1, 1.3])
def test_bounds_are_tight_on_skewed_bytes(dtype, skew):
    flows = skewed(1_000_000, flows=300_000, skew=skew)
    weights = np.random.default_rng(0).choice([40, 576, 1500], len(flows))
    sketch, true = sketch_of(flows, weights, 1024 * KIB, dtype), np.bincount(flows, weights).astype(np.int64)
    check_bounds(sketch, true)
    top = sketch.top(100)
    assert np.all(top.upper - top.lower <= 0.02 * top.lower)
    assert top.upper[-1] == pytest.approx(np.sort(true)[-100], rel=0.02)
    assert sketch.residents().floor < 0.0002 * sketch.total


@pytest.mark.parametrize("dtype", ["u4", FIVE_TUPLE], ids=["4-byte", "5-tuple"])
def test_a_few_flows_are_counted_exactly(dtype):
    flows = skewed(20_000, flows=1500)
    sketch, true = sketch_of(flows, memory=1024 * KIB, dtype=dtype), np.bincount(flows)
    top, shares = sketch.top(2000), true[true > 0] / len(flows)
    assert top.lower.tolist() == top.upper.tolist() == sorted(true[true > 0], reverse=True)
    assert top.floor == 0
    assert sketch.cardinality_interval() == (len(shares),) * 3
    assert sketch.entropy_interval() == pytest.approx([-shares @ np.log2(shares)] * 3)
    assert np.array_equal(sketch.distribution(), np.unique(true[true > 0], return_counts=True))


def test_no_weights_count_like_weights_of_one():
    flows = skewed(200_000, skew=1.3)
    assert sketch_of(flows).to_bytes() == sketch_of(flows, np.ones_like(flows)).to_bytes()


def test_weight_zero_is_no_traffic():
    sketch = sketch_of(np.arange(5000), np.zeros(5000, int))
    assert (len(sketch.top(5).keys), sketch.cardinality(), sketch.entropy()) == (0, 0, 0)


def test_two_keys_with_one_tag_never_share_a_seat():
    keys = keys_of(np.arange(300_000), ">u8")
    hashes = hash_keys(key_words(keys, keys.dtype), secret_of(1))
    buckets, _ = sizing.elastic_shape(8 * KIB, 8)
    places = (hashes >> 32) * buckets >> 32 << 32 | hashes & 2**30 - 1
    order = np.argsort(places)
    pair = order[np.flatnonzero(np.diff(places[order]) == 0)[0] :][:2]
    sketch = sketch_of(np.repeat(pair, [1000, 70]), memory=8 * KIB, dtype=">u8")
    assert np.array_equal(sketch.bounds(keys[pair]), [[1000, 0], [1000, 70]])
    assert np.array_equal(sketch.merge(sketch).bounds(keys[pair]), [[2000, 0], [2000, 140]])


def test_one_large_record_among_small_ones_wins_a_seat():
    weights = np.ones(50_000, int)
    weights[1000::1000] = 10**6
    top = sketch_of(np.arange(len(weights)), weights).top(49)
    assert np.all(top.lower == 10**6)


def test_heavy_only_keeps_the_large_flows_tight_and_the_light_part_untouched():
    flows = skewed(500_000)
    sketch = ElasticSketch(256 * KIB, seed=1)
    sketch.heavy_only = True
    sketch.update(keys_of(flows))
    check_bounds(sketch, np.bincount(flows))
    top = sketch.top(20)
    assert np.all(top.upper - top.lower <= 0.01 * top.lower)
    assert not sketch._tables.light.words.any()
    assert sketch.cardinality() == pytest.approx(len(np.unique(flows)), rel=0.08)


def test_compression_by_maximum_is_tighter_than_by_sum_and_keeps_the_top():
    flows = skewed(300_000)
    sketch, keys = sketch_of(flows, memory=128 * KIB), keys_of(np.unique(flows))
    by_max, by_sum = sketch.compress(4), sketch.compress(4, "sum")
    assert len(by_max.to_bytes()) < 0.4 * len(sketch.to_bytes())
    assert sketch.query(keys).sum() < by_max.query(keys).sum() < by_sum.query(keys).sum()
    assert np.array_equal(by_max.top(50)[:3], sketch.top(50)[:3])
    with pytest.raises(InputError, match="'max' or 'sum'"):
        sketch.compress(2, "mean")


def test_sketches_of_different_sizes_merge_into_the_larger_with_tight_bounds():
    one, other = skewed(300_000, seed=1), skewed(300_000, seed=2)
    merged = sketch_of(one, memory=100 * KIB).merge(sketch_of(other, memory=256 * KIB))
    check_bounds(merged, np.bincount(np.concatenate([one, other])))
    top = merged.top(50)
    assert merged.memory == 256 * KIB
    assert np.all(top.upper - top.lower <= 0.02 * top.lower)


def test_disjoint_sketches_merge_more_tightly_and_others_are_refused():
    flows = skewed(300_000)
    even, odd = sketch_of(flows[flows % 2 == 0]), sketch_of(flows[flows % 2 == 1])
    merged, keys = even.merge(odd, disjoint=True), keys_of(np.unique(flows))
    check_bounds(merged, np.bincount(flows))
    assert merged.query(keys).sum() < even.merge(odd).query(keys).sum()
    with pytest.raises(InputError, match="not disjoint"):
        even.merge(even, disjoint=True)


@pytest.mark.parametrize("dtype", ["u4", FIVE_TUPLE], ids=["4-byte", "5-tuple"])
def test_the_heavy_part_grows_when_elephants_crowd_it(dtype):
    seats = ElasticSketch(256 * KIB, dtype).seats
    flows = np.random.default_rng(0).integers(seats * 5 // 4, size=1_000_000)
    sketch = sketch_of(flows, memory=256 * KIB, dtype=dtype)
    check_bounds(sketch, np.bincount(flows))
    assert len(sketch.residents().keys) > 1.1 * seats
    assert sketch_of(skewed(1_000_000), memory=256 * KIB, dtype=dtype).seats == seats
    sketch.clear()
    assert sketch.to_bytes() == ElasticSketch(256 * KIB, dtype, 1).to_bytes()


@pytest.mark.parametrize("weight", [1, 40])
def test_a_flood_is_no_worse_than_with_flat_counters(weight):
    flows = np.random.default_rng(0).integers(600_000, size=1_500_000)
    sketch, true = sketch_of(flows, np.full(len(flows), weight), 64 * KIB), np.bincount(flows) * weight
    _, lines = sizing.elastic_shape(64 * KIB, 4)
    flat_error = sketch.total / (lines * (64 if weight == 1 else 16))  # A byte for packets, four for bytes.
    assert np.mean(sketch.query(keys_of(np.arange(len(true)))) - true) < 1.05 * flat_error
    assert sketch.cardinality() == pytest.approx(np.count_nonzero(true), rel=0.15)


def test_heavy_changes_are_found_with_bounds():
    before, after = skewed(300_000, seed=1), skewed(300_000, seed=2)
    after[after == 3] = 99_999
    true = np.bincount(after, minlength=100_000) - np.bincount(before, minlength=100_000)
    now, previous = sketch_of(after, memory=256 * KIB), sketch_of(before, memory=128 * KIB, seed=2)
    keys, changes = now.heavy_changes(previous, 1000)
    assert sorted(keys.astype(">u4").view("u4")) == [3, 99_999]
    assert changes == pytest.approx(true[keys.astype(">u4").view("u4")], rel=0.01)
    bounded = now.change_bounds(previous, 50)
    listed = bounded.keys.astype(">u4").view("u4")
    assert np.all((bounded.lower <= true[listed]) & (true[listed] <= bounded.upper))
    assert np.abs(np.delete(true, listed)).max() <= bounded.floor < 500


@pytest.mark.parametrize("history", ["plain", "merged", "summed", "bytes"])
def test_statistics_are_close_to_the_truth(history):
    flows = skewed(1_000_000, flows=60_000, skew=1.0)
    weights = np.random.default_rng(0).choice([40, 576, 1500] if history == "bytes" else [1], len(flows))
    sketch = sketch_of(flows, weights, 600 * KIB)
    if history == "merged":
        sketch = sketch_of(flows[::2], memory=600 * KIB).merge(sketch_of(flows[1::2], memory=600 * KIB))
    elif history == "summed":
        sketch = sketch.compress(2, "sum")
    true = np.bincount(flows, weights).astype(np.int64)
    true = true[true > 0]
    entropy = -(true / true.sum()) @ np.log2(true / true.sum())
    for interval, right in (sketch.cardinality_interval(), len(true)), (sketch.entropy_interval(), entropy):
        assert interval.estimate == pytest.approx(right, rel=0.006)
        assert 0.95 * right < interval.lower <= 1.002 * right
        assert 0.998 * right <= interval.upper < 1.05 * right
    sizes, counted = sketch.distribution()
    octaves = 2 ** np.arange(30)
    misplaced = np.abs(np.histogram(sizes, octaves, weights=counted)[0] - np.histogram(true, octaves)[0]).sum()
    assert misplaced < {"bytes": 0.15, "summed": 0.08}.get(history, 0.03) * len(true)


@pytest.mark.parametrize("weight", [1, 1500])
@pytest.mark.parametrize("memory", [8 * KIB, 32 * KIB, 256 * KIB])
def test_statistics_hold_up_when_no_counter_is_empty(memory, weight):
    flows = skewed(600_000, flows=500_000, skew=0.8)
    sketch, shares = sketch_of(flows, np.full(len(flows), weight), memory), np.unique_counts(flows).counts / len(flows)
    flow_count, entropy = sketch.cardinality_interval(), sketch.entropy_interval()
    assert flow_count.lower <= len(shares) <= flow_count.upper < 2 * flow_count.lower
    assert entropy.lower <= -shares @ np.log2(shares) <= entropy.upper
    assert entropy.estimate == pytest.approx(-shares @ np.log2(shares), rel=0.07)


@pytest.mark.parametrize("key_bytes", [4, 16, 40])
@pytest.mark.parametrize(("share", "error"), [(0.01, 0.05), (0.001, 0.02), (0.0002, 0.01)])
def test_the_memory_for_a_wanted_error_reaches_it(key_bytes, share, error):
    memory, flows = sizing.elastic_memory(key_bytes, share, error), skewed(1_000_000, flows=500_000, skew=1.0)
    true = np.bincount(flows)
    large = np.flatnonzero(true > share * len(flows))
    lower, upper = sketch_of(flows, memory=memory, dtype=f"V{key_bytes}").bounds(keys_of(large, f"V{key_bytes}"))
    assert np.all(upper - lower <= error * lower)


@pytest.mark.parametrize("key_bytes", [1, 4, 5, 37, 256])
def test_all_state_fits_any_memory_that_is_accepted(key_bytes):
    least = sizing.least_memory(key_bytes)
    for memory in *range(least, least + 3000, 173), 600 * KIB:
        assert 0.85 * memory < ElasticSketch(memory, f"V{key_bytes}").nbytes <= memory
    with pytest.raises(InputError, match="memory must be from"):
        ElasticSketch(least - 1, f"V{key_bytes}")
