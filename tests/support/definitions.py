"""Deployments from YAML text."""

from pathlib import Path

import pytest

from flowcube_intents.loading import ProblemsError
from flowcube_intents.workspace import Workspace

EXAMPLES = Path(__file__).parents[2] / "intents" / "examples"
INVENTORY = """
devices:
  edge-1: {role: edge, site: ams}
  edge-2: {role: edge, site: fra}
  core-1: {role: core, vendor: acme, os_version: 4.10, snmp: {address: 192.0.2.1, community: {env: COMMUNITY}}}
  core-2: {role: core, vendor: other, snmp: {address: 192.0.2.2, community: {env: COMMUNITY}}}
prefixes:
  internal: 192.0.2.0/24
"""
TALKERS = """
intent: talkers
owner: netops
scope: {role: edge}
measure: {top: 100, by: bytes, per: [src_ip, dst_ip], every: 10s}
accuracy: {for_flows_above: 0.1%, error: 2%}
budget: {memory: 8MiB}
keep: 30d
alerts:
  - {name: flood, above: 1 Gbit/s}
"""
OCTETS = "intent: octets\nscope: {role: core}\nmeasure: {counter: octets, unit: bytes, every: 30s}\n"
ACME = "profile: acme\nmatch: {vendor: acme}\ncounters:\n  octets: {oid: 1.3.6.1.4.1.32473.1, unit: bytes}\n"
FILES = {
    "inventory.yaml": INVENTORY,
    "intents/talkers.yaml": TALKERS,
    "intents/octets.yaml": OCTETS,
    "profiles/acme.yaml": ACME,
}


def edited(*pairs, files=FILES):
    """The files with each (old, new) pair of texts replaced."""
    for old, new in pairs:
        assert any(old in text for text in files.values()), old
        files = {file: text.replace(old, new) for file, text in files.items()}
    return files


def deployed(files=FILES, **intents):
    """Each keyword is the text of one more intent, without its name."""
    more = {f"intents/{name}.yaml": f"intent: {name}\n{text}" for name, text in intents.items()}
    return Workspace(files | more).compile()


def problems(files=FILES, **intents):
    with pytest.raises(ProblemsError) as caught:
        deployed(files, **intents)
    return [str(problem) for problem in caught.value.problems]


def write_files(directory, files):
    for file, text in ({"flowcube.yaml": ""} | files).items():
        (directory / file).parent.mkdir(parents=True, exist_ok=True)
        (directory / file).write_text(text)
    return directory
