"""The `agent` section of `flowcube.yaml`."""

from typing import Annotated

from pydantic import Field

from flowcube_intents.model import Many, Model, Name
from flowcube_intents.quantities import Size

LOCAL = "local"
"""The agent beside the server."""


class AgentSettings(Model):
    name: Name | None = Field(
        default=None, description="Decides which jobs it gets. Default: the host's name with `remote`, else local."
    )
    spool: Annotated[Size, Field(ge=2**20)] = Field(
        default=2**30, description="Disk for reports that wait to be published. Past it, the oldest are dropped."
    )
    exports_listen: Many[str] = Field(
        default=(), description="Where to receive sFlow, NetFlow and IPFIX, each as HOST:PORT. Default: nowhere."
    )
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Field(ge=0, le=65535)] = Field(
        default=8471, description="Where `flowcube agent` answers /metrics. Under `serve`, the server does."
    )
