"""What holds for every sketch, on any traffic."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowcube import LimitError
from tests.support.sketch_kinds import ALL, COUNTING, KEY_DTYPES, KEYED, KIB, feed, filled, keys_of, skewed

quick = settings(max_examples=30)
dtypes = st.sampled_from(KEY_DTYPES)


@st.composite
def traffic(draw, heaviest=(1, 3, 20, 300, 1500, 2**16, 2**33, 2**46)):
    """Flow numbers and weights. Only the shape is drawn, so that streams can be long enough to fill a sketch."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    packets, flows = draw(st.sampled_from([0, 1, 7, 300, 2500])), draw(st.sampled_from([1, 5, 60, 3000]))
    numbers = (flows * random.random(packets) ** draw(st.sampled_from([1, 4]))).astype(np.int64)
    numbers = np.repeat(numbers, draw(st.sampled_from([1, 1, 5])))[:packets]
    return numbers, random.integers(0, draw(st.sampled_from(heaviest)), packets, endpoint=True)


steps = st.lists(st.tuples(st.sampled_from(["add", "count", "merge", "read", "reload"]), traffic()), max_size=6)


@pytest.mark.parametrize("kind", COUNTING)
@quick
@given(dtypes, steps)
def test_bounds_hold_after_any_updates_merges_and_reloads(kind, dtype, steps):
    sketch, truth = COUNTING[kind](key_dtype=dtype, seed=1), Counter()
    asked = keys_of(np.arange(3010), dtype)
    for step, (flows, weights) in steps:
        keys = keys_of(flows, dtype)
        if step == "count":
            sketch.update(keys)
            weights = np.ones_like(weights)
        elif step == "merge":
            sketch = sketch.merge(feed(COUNTING[kind](key_dtype=dtype, seed=1), keys, weights))
        else:
            sketch.update(keys, weights)
        if step == "read":
            sketch.query(keys)
        elif step == "reload":
            sketch = type(sketch).from_bytes(sketch.to_bytes())
        for flow, weight in zip(flows.tolist(), weights.tolist(), strict=True):
            truth[flow % 256**dtype.itemsize] += weight
    true = np.array([truth[flow % 256**dtype.itemsize] for flow in range(len(asked))])
    lower, upper = sketch.bounds(asked)
    assert np.all(lower >= 0)
    assert np.all(lower <= true)
    assert np.all(true <= upper)
    assert np.array_equal(sketch.query(asked), upper)
    assert sketch.total == truth.total()
    if kind in KEYED:
        top = sketch.top(5)
        assert true[~np.isin(asked, top.keys)].max() <= top.floor
    assert sketch.nbytes <= COUNTING[kind].keywords["memory"]


@pytest.mark.parametrize("kind", ALL)
@quick
@given(dtypes, traffic(heaviest=(1, 300, 2**32 - 1)), st.lists(st.integers(0, 2500), max_size=6))
def test_the_state_does_not_depend_on_how_updates_are_split(kind, dtype, traffic, cuts):
    keys, numbers = keys_of(traffic[0], dtype), traffic[1].astype(np.uint32)
    whole, split = feed(ALL[kind](key_dtype=dtype, seed=1), keys, numbers), ALL[kind](key_dtype=dtype, seed=1)
    for part in zip(np.split(keys, sorted(cuts)), np.split(numbers, sorted(cuts)), strict=True):
        feed(split, *part)
    assert split.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("kind", ALL)
def test_a_long_stream_can_be_split_anywhere(kind):
    keys = skewed(300_000)
    whole, split = feed(ALL[kind](seed=1), keys, keys % 7), ALL[kind](seed=1)
    for part in np.array_split(keys, 37):
        feed(split, part, part % 7)
    assert split.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=lambda dtype: f"{dtype.itemsize}-byte")
def test_copies_go_on_as_the_original_does(kind, dtype):
    sketch, flows = filled(kind, dtype), skewed(2000, flows=1000)
    copies = [type(sketch).from_bytes(sketch.to_bytes()), pickle.loads(pickle.dumps(sketch)), copy.deepcopy(sketch)]
    states = {feed(each, keys_of(flows, dtype), flows + 1).to_bytes() for each in [sketch, *copies]}
    assert len(states) == 1
    assert all(each.key_dtype == dtype for each in copies)


@pytest.mark.parametrize("kind", ALL)
def test_a_cleared_sketch_is_like_a_new_one(kind):
    used, keys = filled(kind), skewed(2000)
    used.clear()
    assert feed(used, keys, keys).to_bytes() == feed(ALL[kind](seed=1), keys, keys).to_bytes()


@pytest.mark.parametrize("kind", ALL)
def test_merging_changes_neither_side(kind):
    one, other = filled(kind), filled(kind, packets=500)
    before = one.to_bytes(), other.to_bytes()
    merged = one.merge(other)
    assert merged.total == one.total + other.total
    feed(merged, keys_of([1, 2]), np.uint32([5, 5]))
    assert (one.to_bytes(), other.to_bytes()) == before


@pytest.mark.parametrize("kind", ALL)
def test_strided_and_read_only_arrays_count_like_plain_ones(kind):
    table = np.stack([skewed(1000), skewed(1000, seed=1)], axis=1)[::-1]
    table.flags.writeable = False
    strided = feed(ALL[kind](seed=1), table[:, 0], table[:, 1])
    assert strided.to_bytes() == feed(ALL[kind](seed=1), table[:, 0].copy(), table[:, 1].copy()).to_bytes()


@pytest.mark.parametrize("kind", COUNTING)
def test_counts_reach_the_limit_of_64_bits_and_stop_there(kind):
    sketch = COUNTING[kind](seed=1)
    sketch.update([7, 8, 7], [2**62, 2**61, 2**60])
    sketch = sketch.merge(feed(COUNTING[kind](seed=1), [7], [2**60 - 1]))
    for too_much in lambda: sketch.update([9]), lambda: sketch.merge(sketch):
        with pytest.raises(LimitError, match=r"2\^63"):
            too_much()
    lower, upper = sketch.bounds([7, 8])
    assert lower[0] <= 2**62 + 2**61 - 1 <= upper[0]
    assert lower[1] <= 2**61 <= upper[1]


@pytest.fixture(scope="module")
def zipf():
    flows = skewed(1_000_000)
    return flows, np.bincount(flows)


@pytest.mark.parametrize("kind", COUNTING)
def test_estimates_of_heavy_keys_are_tight(kind, zipf):
    flows, true = zipf
    sketch = COUNTING[kind](memory=256 * KIB, seed=1)
    sketch.update(flows)
    error = sketch.query(np.arange(100, dtype=np.uint32)) / true[:100] - 1
    assert np.quantile(error, 0.9) < 0.03


@pytest.mark.parametrize("kind", KEYED)
def test_heavy_hitters_are_found_with_tight_bounds(kind, zipf):
    flows, true = zipf
    sketch = COUNTING[kind](memory=256 * KIB, seed=1)
    sketch.update(flows)
    keys, counts = sketch.heavy_hitters(1000)
    assert set(np.flatnonzero(true >= 1000)) <= set(keys) <= set(np.flatnonzero(true >= 950))
    assert np.array_equal(counts, sketch.query(keys))
    assert np.all(np.diff(counts) <= 0)
    lower, upper = sketch.bounds(keys)
    assert np.all(upper - lower <= 0.02 * lower + getattr(sketch, "threshold", 0))
