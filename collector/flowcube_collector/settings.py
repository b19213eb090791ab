"""The `store` and `kafka` sections of flowcube.yaml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from flowcube_intents.model import Many, Model
from flowcube_intents.secret import Secret

Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,127}$")]


class StoreSettings(Model):
    """Without a `url`, ClickHouse runs embedded, in the workspace."""

    url: str | None = None
    """A server's HTTP port: `http://HOST:8123` or `https://HOST:8443`."""
    database: Identifier = "flowcube"
    user: str = "default"
    password: Secret | None = None
    ca_file: str | None = None
    """The authority that signed the server's certificate, if the system does not trust it."""
    cluster: Identifier | None = None
    """Make tables replicated and distributed over this cluster."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.url is None:
            if self.cluster or self.password or self.ca_file:
                raise ValueError("cluster, password and ca_file are for a ClickHouse server; give its url")
        elif "@" in self.url or "?" in self.url:
            raise ValueError("url takes only a host and a port; write user and password: {env: VARIABLE} beside it")
        elif not self.url.startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://, and name ClickHouse's HTTP port (8123 or 8443)")
        elif self.ca_file and not self.url.startswith("https://"):
            raise ValueError("ca_file has no effect without TLS; start the url with https://")
        return self


class Tls(Model):
    """Without a `ca_file`, the system's authorities are trusted. The other two identify this client."""

    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class Sasl(Model):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    user: str
    password: Secret


class KafkaSettings(Model):
    """With this section, reports travel through Kafka to the collectors of `group`."""

    brokers: Annotated[Many[str], Field(min_length=1)]
    topic: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")] = "flowcube-reports"
    group: str = "flowcube-collectors"
    partitions: Annotated[int, Field(ge=1, le=10_000)] = 12
    """Used when flowcube creates the topic. It is the most collectors that can share the work."""
    tls: Tls | None = None
    sasl: Sasl | None = None
