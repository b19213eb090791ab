"""Packets counted in the Linux kernel, by an eBPF program on the receive path."""

from typing import Literal

from pydantic import Field, field_validator

from flowcube_intents.data_model import Accuracy, Demand
from flowcube_intents.keys import key_width
from flowcube_intents.model import SetOf
from flowcube_intents.quantities import format_size
from flowcube_intents.targets.base import Collection, Source
from flowcube_intents.targets.data_plane import check_within_reach, fields_used
from flowcube_sketches.errors import InputError
from flowcube_sketches.hardware_shape import HardwareShape, fit_shape, hardware_memory

CELL_BYTES = 8
_LEAST_BANK, _LARGEST_BANK = 8 * 1024, 128 * 2**20
_MARGIN = 2
"""As far as the budget allows, a sketch gets this many times what typical traffic needs."""


class XdpCollection(Collection):
    target: Literal["xdp"] = "xdp"
    shape: HardwareShape | None = None
    """Of one bank's sketch. Totals need none."""

    @property
    def memory(self) -> int:
        """Of one sketch, as in software. Each CPU has two."""
        return self.shape.nbytes if self.shape else 0


class XdpSource(Source):
    interfaces: SetOf[str] = Field(min_length=1)

    @field_validator("interfaces")
    @classmethod
    def _are_named(cls, interfaces: tuple[str, ...]) -> tuple[str, ...]:
        if "any" in interfaces:
            raise InputError("XDP cannot attach to `any`; name each interface")
        return interfaces

    def collect(self, demand: Demand) -> XdpCollection:
        """Raises `InputError`, saying what would do, for what the program cannot measure."""
        model = demand.model
        check_within_reach(model, "XDP")
        if "out_interface" in fields_used(model):
            raise InputError("XDP sees packets as they are received, so it knows no out_interface; use in_interface")
        if model.measure == "total":
            return XdpCollection()
        return XdpCollection(shape=fit_shape(_bank_memory(demand), key_width(model.key), cell_bytes=CELL_BYTES))


def _bank_memory(demand: Demand) -> int:
    accuracy, width = demand.accuracy or Accuracy(), key_width(demand.model.key)
    typical = hardware_memory(width, accuracy.for_flows_above, accuracy.error, top=demand.top, cell_bytes=CELL_BYTES)
    least = max(typical if demand.accuracy else _LEAST_BANK, demand.reserve)
    if least > _LARGEST_BANK:
        raise InputError(f"in XDP a sketch takes at most {format_size(_LARGEST_BANK)}, not {format_size(least)}")
    if demand.memory and least > demand.memory:
        raise InputError(f"in XDP this sketch needs a budget of {format_size(least)}, not {format_size(demand.memory)}")
    return min(max(least, _MARGIN * typical), demand.memory or _LARGEST_BANK, _LARGEST_BANK)
