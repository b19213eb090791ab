"""What P4 switches should run. The `p4` commands reach the switches themselves."""

from typing import Annotated

from pydantic import BaseModel, Field

from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation
from flowcube_p4.fleet import Desired, switches_of


class SwitchQuery(BaseModel):
    device: Annotated[list[str], Field(max_length=10_000, description="Default: every P4 switch.")] = []


class Switches(BaseModel):
    switches: list[Desired]


@operation("GET", "/api/switches", "agent")
def list_switches(installation: Installation, request: SwitchQuery) -> Switches:
    """The applied jobs of each P4 switch, with its entry in the inventory."""
    return Switches(switches=switches_of(installation.state.current(), request.device))
