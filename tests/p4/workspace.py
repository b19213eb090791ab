"""A workspace whose devices are P4 switches."""

import json

from tests.support.command import flowcube

INTENT = """
intent: talkers
measure: {{top: 100, by: bytes, per: {per}, every: {every}}}
filter: {filter}
budget: {{memory: 64KiB}}
"""


def apply_intent(workspace, per="[src_ip, dst_ip, protocol, src_port, dst_port]", every="1d", filter="{}"):
    (workspace / "intents" / "talkers.yaml").write_text(INTENT.format(per=per, every=every, filter=filter))
    flowcube("-C", workspace, "apply", "--yes")


def new_workspace(workspace, switches, settings=None, **intent):
    (workspace / "intents").mkdir(parents=True)
    (workspace / "flowcube.yaml").write_text(json.dumps(settings or {}))
    devices = {name: {"p4": entry} for name, entry in switches.items()}
    (workspace / "inventory.yaml").write_text(json.dumps({"devices": devices}))
    apply_intent(workspace, **intent)
    return workspace
