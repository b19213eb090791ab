import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.streams import packet_sizes, trains, zipf
from flowcube_sketches.errors import InputError, LimitError
from flowcube_sketches.hardware import HardwareSketch
from flowcube_sketches.hardware_shape import HardwareShape, fit_shape, hardware_memory

shapes = st.builds(
    HardwareShape,
    key_bytes=st.sampled_from([1, 4, 6, 7, 37, 53]),
    stages=st.integers(1, 6),
    buckets=st.integers(1, 4),
    light_rows=st.integers(1, 3),
    light_width=st.integers(1, 8),
    cold_width=st.integers(0, 2),
    cold_bits=st.sampled_from([(2, 3), (4, 8), (12, 16)]),
    cell_bytes=st.sampled_from([6, 8]),
)
packets = st.lists(st.tuples(st.integers(0, 39), st.sampled_from([0, 1, 1, 40, 1500, 2**33])), max_size=300)


def pool_of_keys(width):
    """Forty keys, the first all zeros."""
    rows = np.random.default_rng(width).integers(256, size=(40, width), dtype=np.uint8)
    rows[:, -1], rows[0] = np.arange(40), 0
    return rows.view(f"V{width}")[:, 0]


@given(shapes, packets, st.integers(0, 2**48 - 1))
def test_bounds_hold_for_every_key_and_no_weight_is_lost(shape, packets, seed):
    pool, (flows, weights) = pool_of_keys(shape.key_bytes), np.array(packets, np.int64).reshape(-1, 2).T
    truth = np.bincount(flows, weights, len(pool))
    sketch = HardwareSketch(shape, pool.dtype, seed)
    sketch.update(pool[flows], weights)

    (lower, upper), estimate, residents = sketch.bounds(pool), sketch.query(pool), sketch.residents()
    assert ((lower <= truth) & (truth <= upper) & (lower <= estimate) & (estimate <= upper)).all()
    assert sorted(residents.keys.tolist()) == sorted(pool[lower > 0].tolist())
    assert truth[lower == 0].max(initial=0) <= residents.floor
    assert sketch.adds_up_to(weights.sum())
    assert int(sketch.cells.max()) < 256**shape.cell_bytes


def test_few_flows_are_exact_and_an_absent_one_is_zero():
    sketch = HardwareSketch(fit_shape(65536, 4), np.uint32, seed=1)
    sketch.update([0, 1, 2, 1], [5, 6, 7, 8])
    assert [bound.tolist() for bound in sketch.bounds([0, 1, 2, 3])] == [[5, 14, 7, 0]] * 2
    assert sketch.residents().floor == 0


@pytest.mark.parametrize("stream", [zipf(1.0, 100_000, 500_000, 41), trains(zipf(1.1, 200_000, 500_000, 42), 4)])
def test_the_sizing_formula_meets_its_target(stream):
    weights, (keys, flows) = packet_sizes(len(stream)), np.unique(stream, return_inverse=True)
    sketch = HardwareSketch(fit_shape(hardware_memory(4, share=0.001, error=0.02), 4), np.uint32, seed=1)
    sketch.update(stream, weights)
    lower, upper = sketch.bounds(keys[np.bincount(flows, weights) >= 0.001 * weights.sum()])
    assert len(lower) > 50
    assert (upper - lower <= 0.02 * lower).all()
    assert sketch.residents().floor < 0.0003 * weights.sum()


@given(st.integers(2000, 10**7), st.integers(1, 53), st.sampled_from([0, 0.1, 0.5]))
def test_a_shape_fills_its_memory_and_no_more(memory, key_bytes, cold_share):
    assert memory - 18 <= fit_shape(memory, key_bytes, cold_share=cold_share).nbytes <= memory


def test_a_total_that_could_wrap_a_cell_is_refused():
    sketch = HardwareSketch(fit_shape(4096, 4), np.uint32, seed=1)
    sketch.update([1], [2**47 - 1])
    with pytest.raises(LimitError):
        sketch.update([2])


def test_cells_of_another_shape_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        HardwareSketch(fit_shape(4096, 4), np.uint32, 1, np.zeros(5, np.uint64))
