"""Several sketches read as one."""

import numpy as np
import pytest

from flowcube_sketches.hardware import HardwareSketch
from flowcube_sketches.hardware_shape import fit_shape
from flowcube_sketches.summed import SummedSketch


@pytest.mark.parametrize("count", [1, 2, 16])
@pytest.mark.parametrize("by_flow", [True, False])
def test_bounds_and_the_floor_hold(count, by_flow):
    random = np.random.default_rng(count)
    keys = (random.zipf(1.2, 50_000) % 5000).astype(np.uint32)
    owners = keys % count if by_flow else random.integers(count, size=len(keys))
    parts = [HardwareSketch(fit_shape(4096, 4, cell_bytes=8), np.uint32, seed=1) for _ in range(count)]
    for number, part in enumerate(parts):
        part.update(keys[owners == number])
    summed, truth = SummedSketch(parts), np.bincount(keys)
    top = summed.residents()
    assert ((top.lower <= truth[top.keys]) & (truth[top.keys] <= top.upper)).all()
    assert ((top.lower <= summed.query(top.keys)) & (summed.query(top.keys) <= top.upper)).all()
    assert np.delete(truth, top.keys).max() <= top.floor
    assert summed.top(5).keys.tolist() == [1, 2, 3, 4, 5]
