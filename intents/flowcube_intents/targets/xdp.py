"""Packets counted in the Linux kernel, by an eBPF program on the receive path."""

from typing import Literal

from pydantic import Field

from flowcube_intents.data_model import Demand
from flowcube_intents.model import SetOf
from flowcube_intents.sketch_choice import Sketch, choose_sketch
from flowcube_intents.targets.base import Collection, Source


class XdpCollection(Collection):
    target: Literal["xdp"] = "xdp"
    sketch: Sketch

    @property
    def memory(self) -> int:
        return self.sketch.memory


class XdpSource(Source):
    interfaces: SetOf[str] = Field(min_length=1)

    def collect(self, demand: Demand) -> XdpCollection:
        return XdpCollection(sketch=choose_sketch(demand))
