"""Fits an Elastic Sketch to its traffic, a few times in a window.

A review reads only the tables, never input that is still to come, so it cannot depend on how updates were split.
"""

import numpy as np

from flowcube_sketches import registers
from flowcube_sketches.elastic_tables import Tables
from flowcube_sketches.light import estimate_all
from flowcube_sketches.light_layouts import CONSERVATIVE
from flowcube_sketches.light_lines import Light, widen_spent_lines
from flowcube_sketches.sizing import SEATS

# Flows to a line.
_SPARSE = 4
"""Up to here, half of the lines would do as well."""
_BUSY = 50
"""From here on, an eighth of the lines show the distribution well enough, and the others need not keep sums."""
_FLOODED = 150
"""From here on, flat counters fill more slowly than towers."""

_MOUSE = 7
"""Mean packets to a flow, below which most flows are only starting."""
_ELEPHANT = 16
"""Packets that make a flow worth a seat."""
_PROBES = np.arange(1, 1025, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
"""Hashes of keys that were never seen: their estimates are pure error."""


def count_flows(tables: Tables) -> int:
    return int(registers.count(tables.registers).estimate)


def fit_light_part(tables: Tables, flows: int, updates: int) -> None:
    if tables.is_flat or flows <= _SPARSE * tables.lines:
        return
    light = tables.light
    if flows > _BUSY * tables.lines:
        light.layouts[tables.lines // 8 :] |= CONSERVATIVE
    if flows > _FLOODED * tables.lines:
        # A full counter becomes its line's highest value, so in skewed traffic the move has a price. It is worth it
        # if new flows still pour in, or if the towers have become nearly as loose.
        flat = tables.flattened()
        if updates < _MOUSE * flows or _error(flat) <= 2 * _error(light):
            tables.light = flat
            return
    widen_spent_lines(light)


def is_crowded(tables: Tables, flows: int, updates: int) -> bool:
    """Whether the flows without a seat are elephants, and few enough for a smaller light part."""
    seats = tables.buckets * SEATS
    if not seats < flows < seats + _SPARSE * tables.lines:
        return False
    counts = tables.residents().lower
    mean_unseated = (tables.total - int(counts.sum())) / (flows - len(counts))
    return mean_unseated > _ELEPHANT * tables.total / updates


def _error(light: Light) -> float:
    estimates = np.empty_like(_PROBES)
    estimate_all(light, _PROBES, estimates)
    return float(estimates.mean())
