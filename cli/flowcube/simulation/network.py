"""Simulated devices, their links and traffic, and the workspace files that describe them."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowcube.simulation.switch import CONFIG_REVISION, IF_NAME, IN_OCTETS, LLDP_LOCAL_PORT, Switch
from flowcube.simulation.traffic import Traffic
from flowcube_intents.fields import as_yaml
from flowcube_intents.keys import FIVE_TUPLE, key_width
from flowcube_intents.quantities import format_size
from flowcube_sketches.sizing import elastic_memory

Document = dict[str, Any]
VERSIONS = {"acme": "4.2.0", "borealis": "4.1.0"}
"""The made-up vendors, and the release that each starts on."""

KIBIBYTE_PROFILE: Document = {
    "profile": "acme-5",
    "match": {"vendor": "acme", "os_version": ">=5"},
    "counters": {"in_bytes": {"oid": IN_OCTETS, "unit": "KiB", "names": IF_NAME}},
}
"""The fix for a release that counts KiB."""
_SITE_PROFILE: Document = {
    "profile": "site",
    "facts": {
        "config_revision": {"oid": CONFIG_REVISION, "parser": "integer"},
        "lldp_local_port": {"oid": LLDP_LOCAL_PORT, "parser": "integer"},
    },
}


TARGET: Document = {"for_flows_above": "0.5%", "error": "3%"}


def tight_budget(spare: int = 0) -> Document:
    """The least that the compiler accepts for the top ten flows at `TARGET`."""
    return {"memory": format_size(elastic_memory(key_width(FIVE_TUPLE), 0.005, 0.03, top=10) + spare)}


class Network:
    """`intents` and `profiles` are plain YAML documents by name, to be edited and applied as an operator would."""

    def __init__(self, seed: int, start: int, prefixes: Document | None = None) -> None:
        self.seed, self.start, self.prefixes = seed, start, prefixes or {}
        self.random = random.Random(seed)
        self.switches: dict[str, Switch] = {}
        self.traffic: dict[str, Traffic] = {}
        self.links: list[tuple[tuple[str, int], tuple[str, int]]] = []
        self.intents: dict[str, Document] = {}
        self.profiles: dict[str, Document] = {"site": _SITE_PROFILE}

    def add(self, name: str, role: str, site: str, vendor: str) -> Switch:
        booted = self.start - self.random.randrange(86400, 90 * 86400)
        switch = Switch(
            name, role, site, vendor, VERSIONS[vendor], random.Random(self.random.random()), booted, self.start
        )
        self.switches[name] = switch
        return switch

    def carry(self, name: str, bits_per_second: float, flows: int, visitors: int) -> None:
        """Make a device count traffic of its own."""
        self.traffic[name] = Traffic(
            np.random.default_rng(self.random.getrandbits(64)), bits_per_second, flows, visitors
        )

    def wire(self, lower: Sequence[Switch], upper: Sequence[Switch]) -> None:
        """Link each of one tier to each of the next."""
        for one in lower:
            for other in upper:
                near, far = (one.name, len(one.neighbours) + 1), (other.name, len(other.neighbours) + 1)
                one.neighbours[near[1]], other.neighbours[far[1]] = far, near
                self.links.append((near, far))

    def plug(self, link: int, plugged: bool) -> None:
        for name, port in self.links[link]:
            unplugged = self.switches[name].unplugged
            (unplugged.discard if plugged else unplugged.add)(port)

    def declare(self, name: str, measure: Document, **fields: Any) -> None:
        self.intents[name] = {"intent": name, "owner": "netops", "measure": measure, **fields}

    def inventory(self) -> str:
        """No real agent takes these devices' jobs, and their addresses are ones that never resolve."""
        devices = {
            name: {"role": switch.role, "site": switch.site, "vendor": switch.vendor, "agent": "simulation"}
            | {"snmp": {"address": f"{name}.invalid", "community": {"env": "SIMULATED_COMMUNITY"}}}
            | ({"capture": {"interfaces": ["simulated"]}} if name in self.traffic else {})
            for name, switch in self.switches.items()
        }
        links = [[f"{name}:{port}" for name, port in ends] for ends in self.links]
        return as_yaml({"devices": devices, "links": links, "prefixes": self.prefixes})

    def definitions(self) -> dict[str, str]:
        """The text of each intent and profile, by its path in the workspace."""
        folders = {"intents": self.intents, "profiles": self.profiles}
        return {
            f"{folder}/{name}.yaml": as_yaml(each) for folder, found in folders.items() for name, each in found.items()
        }
