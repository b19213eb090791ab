"""What a poll learns about a device apart from its counters: its version, its neighbours and its values' types."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from flowcube_agent.snmp.columns import Column, Columns
from flowcube_intents.profiles import Fact
from flowcube_intents.readings import parse

MAX_FACT_ROWS = 256
_LLDP = ("lldp_local_port", "lldp_remote_device", "lldp_remote_port")


def type_fact(column: Column, parsed: Collection[object]) -> str:
    """The type on the wire, marked if the profile's parser refused some values."""
    return column.kind if len(parsed) == len(column.raw) else f"unparsable {column.kind}"


def parsed(columns: Columns, fact: Fact) -> dict[str, str]:
    """The values that the profile's parser accepts, by index."""
    return {index: text for index, raw in columns[fact.oid].raw.items() if (text := parse(fact, raw)) is not None}


def _neighbours(local: Mapping[str, str], devices: Mapping[str, str], ports: Mapping[str, str]) -> dict[str, str]:
    found = defaultdict(list)
    for index, device in devices.items():
        # LLDP-MIB indexes a neighbour by time mark, local port and a serial number.
        number = "".join(index.split(".")[1:2])
        if device and number in local and index in ports:
            found[f"lldp.{local[number]}"].append(f"{device} {ports[index]}")
    return {name: "\n".join(sorted(set(ends))) for name, ends in found.items()}


def read_facts(columns: Columns, wanted: Mapping[str, Fact]) -> dict[str, str]:
    """The profiles' facts as the device's status spells them."""
    values = {name: parsed(columns, fact) for name, fact in wanted.items()}
    facts = {f"type.{name}": type_fact(columns[fact.oid], values[name]) for name, fact in wanted.items()}
    facts |= _neighbours(*(values.pop(name, {}) for name in _LLDP))
    values.pop("os_version", None)
    for name, rows in values.items():
        facts |= {f"{name}.{index}" if index else name: text for index, text in list(rows.items())[:MAX_FACT_ROWS]}
    return facts
