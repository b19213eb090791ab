"""Device counters, polled by SNMP."""

from typing import Literal

from pydantic import Field

from flowcube_intents.data_model import Demand
from flowcube_intents.profiles import Reading
from flowcube_intents.secret import Secret
from flowcube_intents.targets.base import Collection, Source
from flowcube_intents.units import conversion


class PollCollection(Collection):
    target: Literal["poll"] = "poll"
    profile: str
    reading: Reading
    scale: float
    """From the device's unit to the intent's."""


class SnmpSource(Source):
    address: str
    port: int = Field(default=161, ge=1, le=65535)
    community: Secret

    def collect(self, demand: Demand, profile: str, reading: Reading) -> PollCollection:
        return PollCollection(profile=profile, reading=reading, scale=conversion(reading.unit, demand.model.unit))
