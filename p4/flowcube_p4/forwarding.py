"""The entries that make a switch forward: those that the inventory declares, and those that others wrote."""

import ipaddress
from collections.abc import Iterable
from typing import NamedTuple

from finsy import P4MulticastGroupEntry, P4Schema, P4TableAction, P4TableEntry, P4TableMatch
from finsy.proto import p4i, p4r
from google.protobuf.json_format import ParseDict

from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.connection import Connection

_TABLES = ("ipv4_routes", "ipv6_routes", "macs")
_FLOOD_GROUP = 1
_DECLARED = b"flowcube"
"""Marks an entry as the inventory's, so that it is deleted once the inventory drops it."""
_REPLICATION: list[dict[str, object]] = [
    {"packet_replication_engine_entry": {kind: {}}} for kind in ("multicast_group_entry", "clone_session_entry")
]


class Edits(NamedTuple):
    delete: list[p4r.Entity]
    modify: list[p4r.Entity]
    insert: list[p4r.Entity]

    def write(self, connection: Connection) -> None:
        for kind, entities in zip((p4r.Update.DELETE, p4r.Update.MODIFY, p4r.Update.INSERT), self, strict=True):
            connection.write(kind, entities)


def read_forwarding(connection: Connection, p4info: p4i.P4Info) -> list[p4r.Entity]:
    """What our own pipeline forwards by now."""
    schema = P4Schema(p4info)
    patterns = [*(P4TableEntry(table) for table in _TABLES), P4MulticastGroupEntry()]
    return connection.read(pattern.encode(schema) for pattern in patterns)


def read_everything(connection: Connection, p4info: p4i.P4Info) -> list[list[p4r.Entity]]:
    """What it takes to put any pipeline back, in batches of which each may refer to the ones before."""
    profiles = [profile.preamble.id for profile in p4info.action_profiles]
    tables = [table.preamble.id for table in p4info.tables if not table.is_const_table]
    open_defaults = [t.preamble.id for t in p4info.tables if not (t.const_default_action_id or t.implementation_id)]
    batches: list[list[dict[str, object]]] = [
        [{"action_profile_member": {"action_profile_id": profile}} for profile in profiles],
        [{"action_profile_group": {"action_profile_id": profile}} for profile in profiles],
        _REPLICATION,
        [{"table_entry": {"table_id": table}} for table in tables],
        [{"table_entry": {"table_id": table, "is_default_action": True}} for table in open_defaults],
    ]
    return [_read(connection, batch) for batch in batches]


def write_everything(connection: Connection, batches: Iterable[list[p4r.Entity]]) -> None:
    """The inverse of `read_everything`, on a pipeline that was just pushed."""
    for batch in batches:
        defaults = any(entity.table_entry.is_default_action for entity in batch)
        connection.write(p4r.Update.MODIFY if defaults else p4r.Update.INSERT, batch)


def delete_replication(connection: Connection) -> None:
    """bmv2 keeps multicast groups over a push but no longer lists them, so one written again would send twice."""
    connection.write(p4r.Update.DELETE, _read(connection, _REPLICATION))


def edits(source: P4Source, p4info: p4i.P4Info, present: list[p4r.Entity], carried: Iterable[p4r.Entity] = ()) -> Edits:
    """From the `present` entries to the inventory's. Others' stay, and are `carried` over from an old pipeline."""
    wanted = {_identity(entity): entity for entity in (*carried, *present) if not _is_declared(entity)}
    wanted |= {_identity(entity): entity for entity in _declared(source, P4Schema(p4info))}
    running = {_identity(entity): entity for entity in present}
    changed = [key for key in wanted.keys() & running.keys() if _content(wanted[key]) != _content(running[key])]
    return Edits(
        delete=[entity for identity, entity in running.items() if identity not in wanted],
        modify=[wanted[identity] for identity in changed],
        insert=[entity for identity, entity in wanted.items() if identity not in running],
    )


def _read(connection: Connection, patterns: list[dict[str, object]]) -> list[p4r.Entity]:
    return connection.read(ParseDict(pattern, p4r.Entity()) for pattern in patterns)


def _declared(source: P4Source, schema: P4Schema) -> list[p4r.Entity]:
    def entry(table: str, destination: object, action: P4TableAction) -> p4r.Entity:
        match = P4TableMatch(destination=destination)
        return P4TableEntry(table, match=match, action=action, metadata=_DECLARED).encode(schema)

    entities = [entry("macs", mac, P4TableAction("send", port=port)) for mac, port in source.macs.items()]
    for prefix, route in source.routes.items():
        network = ipaddress.ip_network(prefix)
        action = P4TableAction("route", port=route.port, next_hop=route.next_hop)
        entities.append(entry(f"ipv{network.version}_routes", network, action))
    if source.flood:
        entities.append(P4MulticastGroupEntry(_FLOOD_GROUP, replicas=source.flood).encode(schema))
    return entities


def _group(entity: p4r.Entity) -> p4r.MulticastGroupEntry:
    return entity.packet_replication_engine_entry.multicast_group_entry


def _is_declared(entity: p4r.Entity) -> bool:
    return entity.table_entry.metadata == _DECLARED or _group(entity).multicast_group_id == _FLOOD_GROUP


def _identity(entity: p4r.Entity) -> tuple[object, ...]:
    entry = entity.table_entry
    return _group(entity).multicast_group_id, entry.table_id, *(field.SerializeToString() for field in entry.match)


def _content(entity: p4r.Entity) -> tuple[object, ...]:
    """A switch may list a group's ports in any order, and in either of two spellings."""
    ports = {replica.egress_port or int.from_bytes(replica.port) for replica in _group(entity).replicas}
    return entity.table_entry.action, entity.table_entry.metadata, ports
