"""The work behind `flowcube demo`: a throwaway workspace, filled and served."""

import json
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flowcube import output
from flowcube.capture_progress import reading
from flowcube.gateway import Gateway
from flowcube.ingesting import Ingestion
from flowcube.roles import Role
from flowcube.service import run_service, standing_roles
from flowcube.simulation.demo import build_demo, keep_running
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operations.plans import ApplyRequest, apply
from flowcube_dashboards.server import listen
from flowcube_intents.starter import create_workspace

SIMULATED = "This is a simulated network. Its devices, traffic and incidents are made up; the pipeline is the real one."


def demonstrate(captures: Sequence[Path], port: int | None, browser: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="flowcube-demo-") as name:
        directory = Path(name)
        if captures:
            create_workspace(directory, "ddos")
        notice = f"Showing {', '.join(path.name for path in captures)}." if captures else SIMULATED
        (directory / "flowcube.yaml").write_text(json.dumps({"server": {"notice": notice}}, ensure_ascii=False))
        with Installation(directory) as installation, listen(installation, port=port) as listener:
            roles = _read(installation, captures) if captures else _simulate(installation)
            print(f"Other commands work beside it: flowcube -C {directory} changes", file=sys.stderr)
            run_service(
                installation, listener, standing_roles(installation, agent=False) | roles, _open if browser else None
            )


def _read(installation: Installation, captures: Sequence[Path]) -> dict[str, Role]:
    apply.run(installation, ApplyRequest(actor="demo", reason="Start measuring"))
    ingestion = Ingestion(Gateway(installation), "local")
    with reading(captures, passes=2) as progress:
        ingestion.run(captures, progress)
    for note in ingestion.notes:
        output.warn(note)
    return {}


def _simulate(installation: Installation) -> dict[str, Role]:
    print("Simulating a day of a small network...", file=sys.stderr)
    return {"simulation": partial(keep_running, build_demo(installation, time.time()))}


def _open(url: str) -> None:
    """Some browsers do not return until they are closed."""
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
