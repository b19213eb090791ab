"""The `alerts` section of `flowcube.yaml`: who is told when an alert fires or resolves."""

from pydantic import Field, HttpUrl

from flowcube_intents.model import Model
from flowcube_intents.secret import Secret


class Receiver(Model):
    url: HttpUrl | Secret = Field(description="The address, or a secret that holds it.")
    token: Secret | None = Field(default=None, description="Sent as a bearer token.")


class AlertSettings(Model):
    webhook: Receiver | None = None
    alertmanager: Receiver | None = Field(default=None, description="Its base address, without /api/v2/alerts.")
