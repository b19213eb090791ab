"""The network's links, derived from the changes that LLDP brought and set against the inventory's."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from flowcube_cube.change import id_time
from flowcube_cube.explore import Changes

_JOINT = " -- "


class End(BaseModel):
    device: str
    port: str


class Link(BaseModel):
    """`one_sided`: one end lost it and the other still sees it. `missing`: desired, and never seen."""

    name: str
    ends: list[End]
    state: Literal["up", "one_sided", "down", "missing"]
    desired: bool = Field(description="The inventory lists it.")
    since: datetime | None
    change: str | None = Field(description="The id of its latest change.")


def link_name(one: str, other: str) -> str:
    """The same from either end. Each is `DEVICE:PORT`."""
    return _JOINT.join(sorted(end.replace(_JOINT, " - ").strip() for end in (one, other)))


def link_ends(name: str) -> list[End]:
    return [End(device=end.partition(":")[0], port=end.partition(":")[2]) for end in name.split(_JOINT, 1)]


def derive(changes: Changes, desired: Collection[tuple[str, str]]) -> list[Link]:
    """The links after `changes`. One that is down and not desired is gone."""
    latest = changes.slice(kind="link").select(
        "entity, argMax((id, after), (time, sequence))", "GROUP BY entity, device"
    )
    sightings: dict[str, dict[str, bool]] = defaultdict(dict)
    for name, (change_id, after) in latest:
        sightings[name][change_id] = after == "seen"
    wanted = {link_name(*ends) for ends in desired}
    links = []
    for name in sorted(wanted | sightings.keys()):
        seen, last = sightings[name].values(), max(sightings[name], default=None)
        if name in wanted or any(seen):
            links.append(
                Link(
                    name=name,
                    ends=link_ends(name),
                    state="missing" if not seen else "up" if all(seen) else "one_sided" if any(seen) else "down",
                    desired=name in wanted,
                    since=id_time(last) if last else None,
                    change=last,
                )
            )
    return links
