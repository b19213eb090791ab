import numpy as np
import pytest

from flowcube import CardinalitySketch, DistinctSketch, InputError, LimitError, distinct_size, merge_keys, registers_for
from flowcube_sketches import registers
from tests.support.sketch_kinds import FIVE_TUPLE, KIB, keys_of

TOP = np.arange(100, dtype=np.uint32)


@pytest.fixture(scope="module")
def pairs():
    """200,000 keys with Zipf's law, in random order. Every pair is distinct."""
    true = np.maximum(1, 100_000 // np.arange(1, 200_001))
    keys = np.random.default_rng(0).permutation(np.repeat(np.arange(len(true), dtype=np.uint32), true))
    return keys, np.arange(len(keys), dtype=np.uint32), true


def sketch_of(keys, values, memory=1024 * KIB, **options):
    sketch = DistinctSketch(memory, keys.dtype, seed=1, value_dtype=values.dtype, **options)
    sketch.update(keys, values)
    return sketch


def within(error, estimates, true):
    return np.mean(np.abs(estimates / true - 1) <= error)


def test_a_few_values_are_counted_exactly():
    sketch = sketch_of(keys_of([0, 0, 0, 5, 5, 5, 5], FIVE_TUPLE), keys_of([0, 1, 1, 0, 1, 2, 2], "V16"))
    top = sketch.top(10)
    assert np.array_equal(top.keys, keys_of([5, 0], FIVE_TUPLE))
    assert [counts.tolist() for counts in top.counts()] == [[3, 2]] * 3
    assert top.floor == 0
    assert sketch.query(keys_of([0, 5, 6], FIVE_TUPLE)).tolist() == [2, 3, 0]
    assert sketch.heavy_hitters(3)[1].tolist() == [3]


def test_an_empty_sketch_lists_nothing():
    empty = DistinctSketch(64 * KIB, FIVE_TUPLE)
    assert len(merge_keys([empty.top(5), empty.merge(empty).top(5)], 5).keys) == 0


def test_the_size_from_the_formula_finds_the_top_keys_and_meets_its_error(pairs):
    keys, values, true = pairs
    size = distinct_size(top=100, error=0.05, key_bytes=4)
    sketch = sketch_of(keys, values, size.memory, registers=size.registers)
    top = sketch.top(100)
    lower, estimate, upper = top.counts()
    assert sketch.nbytes <= size.memory <= 1024 * KIB
    assert len(np.intersect1d(top.keys, TOP)) >= 97
    assert within(0.05, estimate, true[top.keys]) >= 0.95
    assert np.mean((lower <= true[top.keys]) & (true[top.keys] <= upper)) >= 0.92
    assert np.delete(true, top.keys).max() <= top.floor <= 3 * true[99]


def test_intervals_hold_for_keys_that_are_not_tracked(pairs):
    keys, values, true = pairs
    lower, upper = sketch_of(keys, values).bounds(np.arange(400, 20_000, dtype=np.uint32))
    assert np.mean((lower <= true[400:20_000]) & (true[400:20_000] <= upper)) >= 0.95


def test_repeats_do_not_push_out_a_key_with_many_values():
    chatter = np.tile(np.arange(50_000, dtype=np.uint32), 20)
    keys = chatter // 10 + 1
    keys[::1000] = 0
    values = np.where(keys == 0, np.arange(len(keys), dtype=np.uint32), chatter)
    top = sketch_of(keys, values, 256 * KIB).top(1)
    assert top.keys == [0]
    lower, _, upper = top.counts()
    assert 850 <= lower[0] <= 1000 <= upper[0] <= 1150


def test_an_attack_that_starts_late_is_counted_from_its_start(pairs):
    keys, values, _ = pairs
    keys = keys.copy()
    keys[-300_000::100] = 999_999
    assert within(0.05, sketch_of(keys, values).query([999_999]), 3000)


@pytest.mark.parametrize(
    "merge", [lambda a, b: a.merge(b).top(100), lambda a, b: merge_keys([a.top(200), b.top(200)], 100)]
)
def test_a_value_that_two_devices_saw_counts_once(pairs, merge):
    keys, values, true = pairs
    third = len(keys) // 3
    top = merge(sketch_of(keys[:-third], values[:-third]), sketch_of(keys[third:], values[third:]))
    assert within(0.05, top.counts().estimate, true[top.keys]) >= 0.95


def test_a_key_that_one_report_does_not_list_gets_its_floor():
    one = sketch_of(np.uint32([1] * 9 + [2] * 4), np.arange(13, dtype=np.uint32)).top(1)
    other = sketch_of(np.uint32([2] * 7), np.arange(20, 27, dtype=np.uint32), registers=4096).top(1)
    merged = merge_keys([one, other], 2)
    assert (merged.keys.tolist(), merged.floor) == ([1, 2], 4)
    assert (merged.counts().estimate.tolist(), merged.counts().upper[1]) == ([9, 7], 11)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda: DistinctSketch(64 * KIB).update([1, 2], [1]), "2 keys, but 1 values"),
        (lambda: DistinctSketch(64 * KIB).update([1], np.ones(1)), "values have dtype float64"),
        (lambda: DistinctSketch(64 * KIB, registers=1000), "power of two"),
        (lambda: DistinctSketch(4 * KIB), "memory must be at least"),
        (lambda: DistinctSketch(64 * KIB).top(-1), "rows must be"),
        (lambda: merge_keys([], 5), "one or more tables"),
        (lambda: merge_keys([DistinctSketch(64 * KIB, dtype).top(1) for dtype in ("u4", "u8")], 5), "uint64"),
        (lambda: registers.count(np.full(64, 99, np.uint8)), "highest rank"),
        (lambda: registers.count(np.zeros(100, np.uint8)), "power of two"),
    ],
)
def test_bad_input_is_named(wrong, cause):
    with pytest.raises(InputError, match=cause):
        wrong()


def test_an_error_out_of_reach_says_what_would_do():
    with pytest.raises(LimitError, match="at best"):
        distinct_size(10, 0.001, 4)


@pytest.mark.parametrize("true", [0, 1, 40, 1000, 6000, 100_000])
def test_cardinality_has_no_bias_and_its_interval_holds(true):
    sketches = [CardinalitySketch(registers_for(0.05), seed=seed) for seed in range(100)]
    for sketch in sketches:
        sketch.update(np.arange(true, dtype=np.uint32))
    assert np.mean([sketch.cardinality() for sketch in sketches]) == pytest.approx(true, rel=0.012)
    assert (
        sum(lower <= true <= upper for lower, _, upper in (sketch.cardinality_interval() for sketch in sketches)) >= 90
    )


def test_merged_registers_are_those_of_the_union_even_across_sizes():
    whole, left, right, larger = (CardinalitySketch(memory, seed=1) for memory in (1024, 1024, 1024, 4096))
    keys = np.arange(30_000, dtype=np.uint32)
    for sketch, part in (whole, keys), (left, keys[:20_000]), (right, keys[10_000:]), (larger, keys[10_000:]):
        sketch.update(part)
    assert np.array_equal(left.merge(right).registers, whole.registers)
    assert np.array_equal(registers.union([left.registers, larger.registers]), whole.registers)
