"""What the detectors share during one step of the watcher."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from flowcube_collector.store import Store
from flowcube_cube.change import Change, Kind, moment, new_change
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Fleet
from flowcube_cube.memory import Memory, recall


class Identity(Struct):
    """What a device says that it is, which overrides the inventory."""

    attributes: dict[str, str] = {}


def all_attributes(store: Store, fleet: Fleet) -> dict[str, dict[str, str]]:
    """Each device's attributes, as far as the watcher has saved what it observed."""
    observed = recall(store, Identity)
    return {name: fleet.attributes(name) | observed.get(name, Identity()).attributes for name in fleet.devices}


@dataclass
class Findings:
    cube: Changes
    fleet: Fleet
    memory: Memory
    changes: list[Change] = field(default_factory=list)

    def attributes(self, device: str) -> dict[str, str]:
        return self.fleet.attributes(device) | self.memory.peek(Identity, device).attributes

    def add(self, time: float, kind: Kind, entity: str, property: str, device: str, **fields: Any) -> Change:
        """Note an observed change. Its time is the start of the first window that shows it."""
        attributes = self.attributes(device)
        change = new_change(
            moment(time), kind, entity, property, "observed", device=device, attributes=attributes, **fields
        )
        self.changes.append(change)
        return change
