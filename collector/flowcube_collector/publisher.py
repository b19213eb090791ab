"""The one interface through which reports leave an agent."""

from collections.abc import Iterable
from typing import Protocol

from flowcube_collector.report import Report


class Publisher(Protocol):
    """Delivers reports at least once. Sending one again is always safe: the store keeps it once."""

    def publish(self, reports: Iterable[Report]) -> None:
        """Hand reports over. They may wait in a bounded buffer until the next `flush`."""

    def flush(self) -> None:
        """Return once all that was published is durable.

        On `UnavailableError`, from either method, the publisher has forgotten what it held: publish everything since
        the last good flush again.
        """
