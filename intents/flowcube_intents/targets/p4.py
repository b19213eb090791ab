"""Packets counted in a P4 switch's pipeline."""

from collections.abc import Hashable
from typing import Literal

from flowcube_intents.data_model import Demand
from flowcube_intents.quantities import Size
from flowcube_intents.sketch_choice import Sketch, choose_sketch
from flowcube_intents.targets.base import Collection, Source


class P4Collection(Collection):
    target: Literal["p4"] = "p4"
    sketch: Sketch

    @property
    def memory(self) -> int:
        return self.sketch.memory


class P4Source(Source):
    address: str
    device_id: int = 0
    memory: Size | None = None
    """Register memory for all of the switch's jobs together. The compiler refuses jobs that pass it."""

    @property
    def shape(self) -> Hashable:
        return self.memory

    def collect(self, demand: Demand) -> P4Collection:
        """Raises `InputError`, saying what would do, for what the switch cannot measure."""
        return P4Collection(sketch=choose_sketch(demand))
