"""Traffic described by a router's sFlow, NetFlow or IPFIX exports."""

from typing import Literal

from pydantic import Field, IPvAnyAddress

from flowcube_intents.data_model import Demand
from flowcube_intents.sketch_choice import Sketch, choose_sketch
from flowcube_intents.targets.base import Collection, Source


class ExportCollection(Collection):
    target: Literal["export"] = "export"
    sketch: Sketch

    @property
    def memory(self) -> int:
        return self.sketch.memory


class ExportSource(Source):
    address: IPvAnyAddress
    sampling_rate: int | None = Field(default=None, ge=1)

    def collect(self, demand: Demand) -> ExportCollection:
        """Raises `InputError`, saying what would do, for what exports cannot answer."""
        return ExportCollection(sketch=choose_sketch(demand))
