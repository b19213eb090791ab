"""The `geoip` section of `flowcube.yaml`."""

from pydantic import Field

from flowcube_intents.model import Many, Model


class GeoipSettings(Model):
    databases: Many[str] = Field(
        default=(), description="MaxMind-format files with AS numbers or countries. The first that knows a field wins."
    )
