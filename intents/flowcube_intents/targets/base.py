"""What the compiler needs from every target."""

from collections.abc import Hashable

from flowcube_intents.model import Model


class Source(Model):
    """A device's entry for one target in the inventory."""

    @property
    def shape(self) -> Hashable:
        """All of this entry that its collection models depend on. Devices of one shape are compiled once."""
        return None


class Collection(Model):
    """How one target produces a data model."""

    @property
    def memory(self) -> int:
        """Bytes that a job takes on its device."""
        return 0
