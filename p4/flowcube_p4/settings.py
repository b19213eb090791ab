"""The `p4` section of flowcube.yaml."""

from pydantic import Field

from flowcube_intents.model import Model


class P4Settings(Model):
    image: str = Field(
        default="p4lang/p4c:1.2.5.16",
        pattern=r"^\w\S*$",
        description="The container image that compiles where p4c-bm2-ss is not on PATH.",
    )
