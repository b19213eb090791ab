"""The example of a user's own pipeline, compiled as its comments say."""

import subprocess
from pathlib import Path

from finsy import P4Schema, P4TableAction, P4TableEntry, P4TableMatch
from finsy.proto import p4i
from google.protobuf import text_format

from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.build import Pipeline
from flowcube_p4.program import Program
from tests.p4.rig import tiny_job
from tests.support.bmv2 import THRIFT

EXAMPLES = Path(__file__).parents[2] / "p4" / "examples"
ATTACHED = P4Source(address=THRIFT, attach=True)


def compiled(example, include, folder):
    p4info, config = folder / "mine.p4info.txtpb", folder / "mine.json"
    if not config.exists():
        command = ["p4c-bm2-ss", "-I", include, "--p4runtime-files", p4info, "-o", config]
        subprocess.run([*command, EXAMPLES / example], check=True)
    return Pipeline(p4info=text_format.Parse(p4info.read_text(), p4i.P4Info()), p4_device_config=config.read_bytes())


def users_pipeline(rig):
    folder = rig.builder.build(Program.of(ATTACHED, [tiny_job(ATTACHED)]))
    return compiled("attach.p4", folder, folder)


def patch_panel(pipeline):
    """From port 1 to port 2."""
    entry = P4TableEntry("patch_panel", match=P4TableMatch(port=1), action=P4TableAction("send", port=2))
    return entry.encode(P4Schema(pipeline.p4info))
