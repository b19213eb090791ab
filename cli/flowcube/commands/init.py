"""`flowcube init`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flowcube.output import say

app = typer.Typer()


class Preset(StrEnum):
    DDOS = "ddos"


@app.command()
def init(
    context: typer.Context,
    directory: Annotated[Path | None, typer.Argument(metavar="DIR", help="Default: the workspace's folder.")] = None,
    preset: Annotated[Preset | None, typer.Option(help="Add intents and alerts for a purpose.")] = None,
) -> None:
    """Make a workspace, or add a preset to one."""
    import shlex

    from flowcube_dashboards.installation import Installation
    from flowcube_intents.starter import create_workspace

    directory = context.obj / (directory or "")
    files = create_workspace(directory, preset)
    with Installation(directory) as installation:
        _ = installation.seed
    command = "flowcube" if directory == Path() else f"flowcube -C {shlex.quote(str(directory))}"
    say("".join(f"wrote {directory / file}\n" for file in files))
    steps = ["apply", "ingest CAPTURE --device local", "alerts" if preset else "query top-talkers"]
    say("Next:" + "".join(f"\n  {command} {step}" for step in steps))
