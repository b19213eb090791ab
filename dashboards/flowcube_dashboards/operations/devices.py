"""Devices: how their measurement is doing, and how they are linked."""

import time

from pydantic import AwareDatetime, BaseModel, Field

from flowcube_cube.health import Health, device_health
from flowcube_cube.topology import Link, derive
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation


class DeviceQuery(BaseModel):
    search: str = Field(default="", max_length=255, description="Part of a name or of an attribute's value.")
    seconds: int = Field(default=3600, ge=1, le=31 * 86400, description="How far back discards are summed.")
    limit: int = Field(default=200, ge=1, le=10_000)


class DeviceList(BaseModel):
    devices: list[Health] = Field(description="Those in trouble first.")
    total: int
    states: dict[str, int] = Field(description="How many of all are in each state.")


@operation("GET", "/api/devices")
def list_devices(installation: Installation, request: DeviceQuery) -> DeviceList:
    """Each device's state, its discards by reason, its desired and running job versions, and its facts."""
    cube = installation.watcher.catch_up()
    devices, states = device_health(
        cube.store, installation.watcher.fleet(), time.time(), request.seconds, request.search, request.limit
    )
    return DeviceList(devices=devices, total=sum(states.values()), states=states)


class TopologyQuery(BaseModel):
    at: AwareDatetime | None = Field(default=None, description="Default: now.")


class Node(BaseModel):
    name: str
    attributes: dict[str, str]
    known: bool = Field(description="It is in the inventory.")


class Topology(BaseModel):
    nodes: list[Node]
    links: list[Link]


@operation("GET", "/api/topology")
def topology(installation: Installation, request: TopologyQuery) -> Topology:
    """The links that LLDP shows, set against those that the inventory desires."""
    cube, fleet = installation.watcher.catch_up(), installation.watcher.fleet()
    links = derive(cube.slice(end=request.at), fleet.links)
    names = sorted({end.device for link in links for end in link.ends})
    nodes = [Node(name=name, attributes=fleet.attributes(name), known=name in fleet.devices) for name in names]
    return Topology(nodes=nodes, links=links)
