"""Save what the current formats write: `python -m tests.formats.save`.

Run it when `wire.VERSION` is raised. The folder of a version that was released must never be made again.
"""

import json
import re
import shutil
import socket
import tarfile
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from flowcube.gateway import Gateway
from flowcube.ingesting import Ingestion
from flowcube_agent.process.spool import Spool
from flowcube_collector import payloads, stored, wire
from flowcube_collector.collector import Collector
from flowcube_collector.upkeep import Upkeep
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operations import agents, plans
from tests.formats.questions import CAPTURE, answers
from tests.support.reports import EVERY_KIND, report
from tests.support.traffic import capture_of, traffic

EXAMPLES = Path(__file__).parents[2] / "intents" / "examples"
DEVICE = "edge-1"


def fill(installation):
    """Two changesets, a capture under every kind of intent, device counters, a dead letter and rollups."""
    folder, store = installation.directory, installation.store
    (installation.private / "seed").write_text("1\n")
    plans.apply.run(installation, plans.ApplyRequest(actor="netops", reason="the examples"))
    text = (folder / "intents" / "top-talkers.yaml").read_text().replace("keep: 30d", "keep: 60d")
    edit = plans.FileEdit(file="intents/top-talkers.yaml", text=text)
    plans.apply.run(installation, plans.ApplyRequest(actor="netops", reason="keep longer", edits=[edit]))

    capture = capture_of(traffic(packets=300, flows=20, seconds=90), folder / CAPTURE)
    Ingestion(Gateway(installation), DEVICE).run([capture], lambda _: None)
    (job,) = (job for job in installation.state.current().jobs(["core-1"]) if job.intent == "cpu")
    counters = next(payload for payload in EVERY_KIND if isinstance(payload, payloads.Counters))
    terms = {name: getattr(job, name) for name in ("intent", "device", "every", "meaning", "unit")}
    collector = Collector(store)
    collector.publish([report(counters, job=job.hash, **terms)])
    collector.receive(b"not a report", "flowcube-reports/0/0")
    collector.flush()
    with patch("flowcube_collector.cover.CHEAP", 0), patch("flowcube_collector.rollups.WORTHWHILE", 0):
        Upkeep(store).step(time.time())
    installation.watcher.catch_up()


def leave_agent_state(installation):
    """Its jobs, and a spool with one stored report of each intent."""
    folder = installation.private / "agent"
    waiting = stored.select(installation.store, "1", {}, "ORDER BY intent, window LIMIT 1 BY intent")
    Spool(folder / "spool", 2**30, None).add(waiting)
    assignment = agents.agent_jobs.run(installation, agents.AgentRequest(agent=DEVICE))
    (folder / "jobs.json").write_text(assignment.model_dump_json(by_alias=True))


def archive(workspace, path):
    """It names no user, host or folder of this machine."""
    private = re.compile(b"|".join(re.escape(str(word).encode()) for word in (workspace.parent, EXAMPLES.parents[1])))
    host = re.compile(rb"\b%b\b" % re.escape(socket.gethostname().encode()))

    def anonymous(entry):
        file = workspace / entry.name
        content = file.read_bytes() if entry.isfile() else entry.linkname.encode()
        if private.search(content) or host.search(content):
            raise SystemExit(f"{entry.name} names this machine")
        return None if file.suffix == ".lock" else entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(path, "w:xz") as saved:
        saved.add(workspace, ".", filter=anonymous)


def main():
    destination = Path(__file__).with_name(str(wire.VERSION))
    destination.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = shutil.copytree(EXAMPLES, Path(scratch, "workspace"), ignore=shutil.ignore_patterns(".*"))
        with Installation(workspace) as installation:
            fill(installation)
            leave_agent_state(installation)
            (first, *_) = stored.reports(installation.store, "top-talkers")
            (destination / "report.bin").write_bytes(wire.encode(first))
            (destination / "answers.json").write_text(json.dumps(answers(installation), indent=1) + "\n")
        archive(workspace, destination / "workspace.tar.xz")


if __name__ == "__main__":
    main()
