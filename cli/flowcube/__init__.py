"""flowcube: network telemetry from sketches.

The sketches are also a library, described in docs/sketches.md. Each name is loaded on first use, so that importing
this package, as every command does, loads neither NumPy nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from flowcube_sketches.errors import FlowcubeError, InputError, LimitError

if TYPE_CHECKING:
    from flowcube_sketches.cardinality import CardinalitySketch
    from flowcube_sketches.cold_filter import ColdFilter
    from flowcube_sketches.count_min import CountMinSketch
    from flowcube_sketches.counting_sizing import cold_filter_memory, count_min_memory, pyramid_memory, top_k_memory
    from flowcube_sketches.distinct import DistinctSketch
    from flowcube_sketches.distinct_sizing import distinct_size, registers_for
    from flowcube_sketches.elastic import ElasticSketch
    from flowcube_sketches.pyramid import PyramidSketch
    from flowcube_sketches.registers import DistinctKeys, merge_keys
    from flowcube_sketches.sizing import elastic_memory
    from flowcube_sketches.top_k import TopKSketch

__all__ = [
    "CardinalitySketch",
    "ColdFilter",
    "CountMinSketch",
    "DistinctKeys",
    "DistinctSketch",
    "ElasticSketch",
    "FlowcubeError",
    "InputError",
    "LimitError",
    "PyramidSketch",
    "TopKSketch",
    "cold_filter_memory",
    "count_min_memory",
    "distinct_size",
    "elastic_memory",
    "merge_keys",
    "pyramid_memory",
    "registers_for",
    "top_k_memory",
]

_MODULES = {
    "CardinalitySketch": "cardinality",
    "ColdFilter": "cold_filter",
    "CountMinSketch": "count_min",
    "DistinctKeys": "registers",
    "DistinctSketch": "distinct",
    "ElasticSketch": "elastic",
    "PyramidSketch": "pyramid",
    "TopKSketch": "top_k",
    "cold_filter_memory": "counting_sizing",
    "count_min_memory": "counting_sizing",
    "distinct_size": "distinct_sizing",
    "elastic_memory": "sizing",
    "merge_keys": "registers",
    "pyramid_memory": "counting_sizing",
    "registers_for": "distinct_sizing",
    "top_k_memory": "counting_sizing",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"flowcube_sketches.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
