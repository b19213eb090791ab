"""What the server tells an agent to run."""

from pydantic import BaseModel, ConfigDict, Field

from flowcube_agent.settings import LOCAL
from flowcube_intents.inventory import Device
from flowcube_intents.jobs import Job


class Assignment(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    version: str = Field(description="Changes with every apply.")
    seed: str = Field(repr=False, description="The workspace's secret seed, in decimal: JSON numbers lose digits.")
    jobs: list[Job] | None = Field(description="Null if they are still those of the version that the agent named.")


def agent_of(name: str, device: Device, target: str) -> str:
    """The one agent that runs a device's jobs of some target."""
    return device.agent or (name if target in ("software", "xdp") else LOCAL)
