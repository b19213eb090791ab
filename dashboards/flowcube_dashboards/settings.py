"""`flowcube.yaml`: the sections of the other packages, and those that concern the HTTP server."""

from typing import Annotated

from pydantic import Field, HttpUrl, IPvAnyNetwork, field_validator

from flowcube_agent.enrichment.settings import GeoipSettings
from flowcube_agent.settings import AgentSettings
from flowcube_collector.settings import KafkaSettings, StoreSettings
from flowcube_cube.settings import AlertSettings
from flowcube_dashboards.operation import Role
from flowcube_intents.model import Many, Model
from flowcube_intents.secret import Secret
from flowcube_p4.settings import P4Settings


class ServerTls(Model):
    cert_file: str
    key_file: str


class Proxy(Model):
    """A reverse proxy that signs users in. Everyone that it names may read."""

    addresses: Many[IPvAnyNetwork]
    header: str = "X-Forwarded-User"
    admins: Many[str] = ()


class ServerSettings(Model):
    """Where `serve` listens and whom it answers."""

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8470
    names: Many[str] = ()
    """Host names by which it is reached. Addresses and `localhost` always work."""
    tls: ServerTls | None = None
    tokens: dict[Role, Secret] = Field(default_factory=dict)
    """A role without one gets a random token, kept in the workspace."""
    proxy: Proxy | None = None
    notice: str = ""
    """Shown at the top of every page."""


class RemoteSettings(Model):
    """The server on another machine that this workspace's commands and agent work with."""

    url: HttpUrl
    token: Secret
    ca_file: str | None = None

    @field_validator("url")
    @classmethod
    def _holds_no_secret(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password or url.query:
            raise ValueError("url takes no user, password or query; write token: {env: VARIABLE} beside it")
        return url


class Settings(Model):
    store: StoreSettings = Field(default_factory=StoreSettings)
    kafka: KafkaSettings | None = None
    server: ServerSettings = Field(default_factory=ServerSettings)
    remote: RemoteSettings | None = None
    agent: AgentSettings = Field(default_factory=AgentSettings)
    geoip: GeoipSettings = Field(default_factory=GeoipSettings)
    p4: P4Settings = Field(default_factory=P4Settings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
