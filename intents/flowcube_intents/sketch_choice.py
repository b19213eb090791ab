"""Choose and size the sketch that answers a demand in software."""

import math
from typing import Literal

from flowcube_intents.data_model import Accuracy, Demand
from flowcube_intents.keys import key_width
from flowcube_intents.model import Model
from flowcube_intents.quantities import format_share, format_size
from flowcube_sketches import sizing
from flowcube_sketches.errors import InputError

_CHURN_BYTES = 128
_MOST_FOR_CHURN = 64 * 2**20
_UNTARGETED_MEMORY = 2**20
_UNTARGETED_ERRORS = (0.05, 0.1, 0.2)
"""For distinct counts without a target: the first of these that the budget allows."""
_ERRORS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5)


class Sketch(Model):
    """`none` needs only plain counters: totals and named flows."""

    kind: Literal["none", "elastic", "cold_elastic", "distinct", "cardinality"]
    memory: int = 0
    """Bytes in all."""
    registers: int = 0
    """For `distinct`: registers per key."""


def choose_sketch(demand: Demand) -> Sketch:
    """Raises `InputError`, saying what would do, if the budget cannot meet the accuracy target."""
    if demand.model.measure in ("total", "flows"):
        return Sketch(kind="none")
    limit = min(demand.memory or sizing.MAX_MEMORY, sizing.MAX_MEMORY)
    sketch = _sized_for(demand, demand.accuracy) if demand.accuracy else _untargeted(demand, limit)
    if sketch.memory > limit:
        raise InputError(_refusal(demand, sketch.memory, limit))
    if demand.reserve > limit:
        raise InputError(f"a sketch can take at most {format_size(limit)}; reserve no more than that")
    if demand.accuracy and sketch.kind in ("elastic", "cold_elastic"):
        sketch = sketch.replace(memory=min(limit, _with_headroom(sketch.memory, demand.accuracy)))
    if sketch.kind == "distinct":
        # Where no key stands out, many compete for the top, and each needs a seat for its count to be tight.
        sketch = sketch.replace(memory=min(limit, max(sketch.memory, _UNTARGETED_MEMORY)))
    if demand.reserve <= sketch.memory:
        return sketch
    if sketch.kind == "cardinality":
        from flowcube_sketches.distinct_sizing import MAX_REGISTERS

        return sketch.replace(memory=min(MAX_REGISTERS, 1 << demand.reserve.bit_length() - 1))
    return sketch.replace(memory=demand.reserve)


def _sized_for(demand: Demand, accuracy: Accuracy) -> Sketch:
    width = key_width(demand.model.key)
    if demand.model.measure not in ("distinct", "cardinality"):
        memory = sizing.elastic_memory(width, accuracy.for_flows_above, accuracy.error, top=demand.top)
        # Only here does a Cold Filter tighten bounds: by bytes or on ordinary traffic, it widens them.
        if accuracy.under_flood and (demand.model.measure, demand.model.weight) == ("top", "packets"):
            return Sketch(kind="cold_elastic", memory=2 * memory)
        return Sketch(kind="elastic", memory=memory)
    from flowcube_sketches import distinct_sizing  # it loads NumPy, which most plans can do without

    if demand.model.measure == "cardinality":
        return Sketch(kind="cardinality", memory=distinct_sizing.registers_for(accuracy.error))
    memory, registers = distinct_sizing.distinct_size(demand.top, accuracy.error, width)
    return Sketch(kind="distinct", memory=memory, registers=registers)


def _with_headroom(typical: int, accuracy: Accuracy) -> int:
    """What an Elastic Sketch gets if its budget allows, given what `typical` traffic needs.

    A flow that starts late in a window inherits the noise of the light part, which is about a hundred times the
    window's total divided by the memory.
    """
    churn = math.ceil(_CHURN_BYTES / (accuracy.for_flows_above * accuracy.error) / 1024) * 1024
    return max(2 * typical, min(churn, _MOST_FOR_CHURN))


def _untargeted(demand: Demand, limit: int) -> Sketch:
    """With no target to size it from, an Elastic Sketch takes its whole budget."""
    if demand.model.measure in ("distinct", "cardinality"):
        errors = (0.01, 0.02) * (demand.model.measure == "cardinality") + _UNTARGETED_ERRORS
        sketches = [_sized_for(demand, Accuracy(error=error)) for error in errors]
        return next((sketch for sketch in sketches if sketch.memory <= limit), sketches[-1])
    if demand.memory:
        return Sketch(kind="elastic", memory=max(limit, sizing.least_memory(key_width(demand.model.key))))
    return Sketch(kind="elastic", memory=max(_UNTARGETED_MEMORY, _sized_for(demand, Accuracy()).memory))


def _refusal(demand: Demand, needed: int, limit: int) -> str:
    size = format_size(math.ceil(needed / 1024) * 1024)
    remedies = [f"set budget.memory to {size}"] * (needed <= sizing.MAX_MEMORY)
    if target := demand.accuracy:
        for field in ("error", "for_flows_above"):
            looser = (value for value in _ERRORS if value > getattr(target, field))
            fitting = (v for v in looser if _sized_for(demand, target.replace(**{field: v})).memory <= limit)
            if value := next(fitting, None):
                remedies.append(f"set accuracy.{field} to {format_share(value)}")
    cause = "the accuracy target" if demand.accuracy else "the smallest sketch for this measure"
    return (
        f"{cause} needs {size}, but {'the budget' if limit == demand.memory else 'the largest sketch'} "
        f"is {format_size(limit)}; {', or '.join(remedies) or 'ask for less accuracy'}"
    )
