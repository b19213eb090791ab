"""A staged rollout: new definitions reach some devices, and the others keep the jobs that they have."""

from collections.abc import Iterable, Sequence

from flowcube_intents.deployment import Deployment, JobGroup
from flowcube_intents.fleet import Fleet
from flowcube_sketches.errors import InputError


def stage(before: Deployment, after: Deployment, only: Sequence[str]) -> Deployment:
    """`only` holds device names and `attribute=value` pairs. A device that matches any of them moves to `after`."""
    old, new = before.inventory, after.inventory
    chosen = _choose(Fleet(new.replace(devices=old.devices | new.devices)), only)
    devices = {name: device for name, device in old.devices.items() if name not in chosen}
    devices |= {name: device for name, device in new.devices.items() if name in chosen}
    resourced = {
        name
        for name in devices.keys() & new.devices.keys()
        if (devices[name].traffic, devices[name].snmp) != (new.devices[name].traffic, new.devices[name].snmp)
    }
    intents = {}
    for name, latest in sorted({**before.intents, **after.intents}.items()):
        had = before.intents[name].groups if name in before.intents else ()
        wanted = after.intents[name].groups if name in after.intents else ()
        parts = [(group, group.members - chosen) for group in had] + [
            (group, group.members & chosen) for group in wanted
        ]
        groups = _regrouped(parts)
        if groups or name in after.intents:
            pending = {device for _, device in _placements(groups) ^ _placements(wanted)}
            intents[name] = latest.replace(groups=groups, pending=sorted(pending | (resourced & latest.devices)))
    # A link waits for both of its devices.
    links = [link for link in new.links if all(end.partition(":")[0] in devices for end in link)]
    return Deployment(new.replace(devices=devices, links=links), intents, after.profiles)


def _choose(fleet: Fleet, only: Sequence[str]) -> set[str]:
    chosen: set[str] = set()
    for selector in only:
        attribute, _, value = selector.partition("=") if "=" in selector else ("device", "", selector)
        scope = {attribute.strip(): (value.strip(),)}
        if not (devices := fleet.matching(scope)):
            raise InputError(fleet.unmatched(scope)[0])
        chosen |= devices
    return chosen


def _regrouped(parts: Iterable[tuple[JobGroup, frozenset[str]]]) -> tuple[JobGroup, ...]:
    groups: dict[str, JobGroup] = {}
    for group, devices in parts:
        if devices:
            earlier = groups.get(group.template.hash)
            groups[group.template.hash] = group.replace(
                devices=sorted(devices.union(earlier.devices if earlier else ()))
            )
    return tuple(groups[key] for key in sorted(groups))


def _placements(groups: Iterable[JobGroup]) -> set[tuple[str, str]]:
    return {(group.template.hash, device) for group in groups for device in group.devices}
