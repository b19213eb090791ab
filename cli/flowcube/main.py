"""The `flowcube` command."""

import importlib
import pkgutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from flowcube import commands, output
from flowcube_sketches.errors import FlowcubeError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


@app.callback()
def choose_workspace(
    context: typer.Context,
    directory: Annotated[
        Path, typer.Option("-C", "--workspace", metavar="DIR", envvar="FLOWCUBE_WORKSPACE", help="The workspace.")
    ] = Path(),
) -> None:
    """Who is using the network, from every packet and in fixed memory."""
    context.obj = directory


def run() -> None:
    """Run the command line, and turn an expected failure into a message and exit code 1."""
    try:
        app(prog_name="flowcube")
    except (FlowcubeError, OSError) as error:
        output.fail(str(error))
        sys.exit(1)
