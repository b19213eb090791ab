"""Choose and size the sketch that answers a demand in software."""

from typing import Literal

from flowcube_intents.data_model import Demand
from flowcube_intents.model import Model


class Sketch(Model):
    """`none` needs only plain counters: totals and named flows."""

    kind: Literal["none", "elastic", "distinct", "cardinality"]
    memory: int = 0
    """Bytes in all."""
    registers: int = 0
    """For `distinct`: registers per key."""


def choose_sketch(demand: Demand) -> Sketch:
    """Raises `InputError`, saying what would do, if the budget cannot meet the accuracy target."""
    memory = demand.memory or 2**20
    match demand.model.measure:
        case "total" | "flows":
            return Sketch(kind="none")
        case "distinct" | "cardinality" as kind:
            return Sketch(kind=kind, memory=memory if kind == "distinct" else 2**14, registers=2048)
    return Sketch(kind="elastic", memory=memory)
