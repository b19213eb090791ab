"""Packets counted in user space, from capture files or from interfaces."""

from typing import Literal

from pydantic import Field

from flowcube_intents.data_model import Demand
from flowcube_intents.model import SetOf
from flowcube_intents.sketch_choice import Sketch, choose_sketch
from flowcube_intents.targets.base import Collection, Source


class SoftwareCollection(Collection):
    target: Literal["software"] = "software"
    sketch: Sketch

    @property
    def memory(self) -> int:
        return self.sketch.memory


class CaptureSource(Source):
    """With no interface, the device's traffic comes only from `flowcube ingest`, which needs no privilege."""

    interfaces: SetOf[str] = ()
    workers: int = Field(default=1, ge=1, le=256)

    def collect(self, demand: Demand) -> SoftwareCollection:
        return SoftwareCollection(sketch=choose_sketch(demand))
