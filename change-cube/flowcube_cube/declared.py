"""Changes that flowcube itself announces: applied changesets, schema migrations and its own upgrades."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import islice

from msgspec import Struct

from flowcube_collector.retention import declare_keep
from flowcube_collector.store import Store
from flowcube_collector.times import moment
from flowcube_cube.change import Change, Dependency, new_change
from flowcube_cube.detectors.findings import all_attributes
from flowcube_cube.fleet import Fleet
from flowcube_cube.memory import Memory
from flowcube_cube.record import record
from flowcube_cube.state import AppliedState, Changeset

_CHANGES_AT_ONCE = 50_000


def drain_outbox(store: Store, state: AppliedState) -> None:
    """Record the changesets that wait. After a crash they are recorded again, which adds nothing twice."""
    for changeset in state.outbox():
        fleet = Fleet(state.deployment(changeset.id))
        changes = _changes_of(changeset, fleet, all_attributes(store, fleet))
        while batch := list(islice(changes, _CHANGES_AT_ONCE)):
            record(store, batch)
        edited = {change.entity for change in changeset.changes if change.layer == "intent"} & fleet.intents.keys()
        declare_keep(store, {name: fleet.intents[name].intent.keep for name in edited}, changeset.time.timestamp())
        state.acknowledge(changeset.id)


def _changes_of(changeset: Changeset, fleet: Fleet, attributes: Mapping[str, Mapping[str, str]]) -> Iterator[Change]:
    """A plan groups like devices. Here each has its own changes to its inventory entry and its jobs.

    A collection model stays one change, so what it took from single devices' entries is passed on to their jobs.
    """
    sources: list[list[dict[str, Dependency]]] = []
    for planned in changeset.changes:
        parents = [links for position in planned.derived_from for links in sources[position]]
        shared = planned.layer == "collection_model"
        own: dict[str, Dependency] = {}
        sources.append([own, *(links for links in parents if shared and "" not in links)])
        for device in planned.devices if planned.devices and not shared else [""]:
            causes = {link.cause: link for links in parents if (link := links.get(device) or links.get(""))}
            template = fleet.template(planned.entity, device) if planned.layer == "job" else None
            change = new_change(
                changeset.time,
                planned.layer,
                device if planned.layer == "inventory" and device else planned.entity,
                planned.property,
                "declared" if planned.layer in ("intent", "profile", "inventory") else "compiled",
                class_=planned.change_class,
                before=planned.before,
                after=planned.after,
                changeset=str(changeset.id),
                actor=changeset.actor,
                reason=changeset.reason,
                intent=planned.intent or "",
                device=device,
                attributes=attributes.get(device, {}),
                version=fleet.deployment.job_hash(device, template) if template else "",
                dependencies=tuple(causes.values()),
            )
            if planned.layer != "job":
                own[device] = Dependency(cause=change.id, relation="derivation", evidence="compiler")
            yield change


class Software(Struct):
    version: str = ""
    migrations: list[int] = []


def own_changes(store: Store, memory: Memory, now: float) -> list[Change]:
    """What differs from the last time that the watcher started. A new installation has nothing to differ from."""
    known, running = memory.get(Software), version("flowcube")
    applied = store.rows("SELECT version, name, toUnixTimestamp(applied_at) FROM migrations FINAL ORDER BY version")
    changes = [
        new_change(moment(time), "schema", "store", "migration", "declared", after=f"{number:03}_{name}")
        for number, name, time in applied
        if known.version and number not in known.migrations
    ]
    if known.version not in ("", running):
        changes.append(
            new_change(moment(now), "software", "flowcube", "version", "declared", before=known.version, after=running)
        )
    known.version, known.migrations = running, [number for number, *_ in applied]
    return changes
