"""One changed field in one layer, as a plan shows it and a changeset records it."""

from typing import Literal, get_args

from pydantic import ConfigDict, Field

from flowcube_intents.model import Model

Layer = Literal["inventory", "profile", "intent", "data_model", "collection_model", "job"]
ChangeClass = Literal["additive", "operational", "accuracy", "convertible", "breaking"]
CLASSES: tuple[ChangeClass, ...] = get_args(ChangeClass)
"""From the mildest to the gravest."""
WHOLE = "definition"
"""The property of a change that adds or removes its entity."""


class PlannedChange(Model):
    """A change that is the same on many devices is one of these."""

    model_config = ConfigDict(
        validate_by_name=True, serialize_by_alias=True, json_schema_serialization_defaults_required=True
    )

    layer: Layer
    entity: str
    """A profile's or an intent's name. In the inventory: `devices`, `links` or `prefixes`."""
    property: str
    """As the user spells it, such as `measure.every`."""
    before: str | None
    after: str | None
    change_class: ChangeClass = Field(alias="class")
    intent: str | None = None
    devices: tuple[str, ...] = ()
    """The devices whose entry, collection model or job it changes."""
    derived_from: tuple[int, ...] = ()
    """The positions, in the same list and before this one, of the changes that it was compiled from."""
