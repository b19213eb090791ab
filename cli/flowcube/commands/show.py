"""`flowcube show` and `changesets`: what is applied, and what was."""

from datetime import datetime
from typing import Annotated

import typer

from flowcube.output import Format, FormatOption, say
from flowcube.output import show as print_result
from flowcube.times import TIME_HELP, parse_time, spell_time

app = typer.Typer()


@app.command()
def show(
    context: typer.Context,
    intent: Annotated[str | None, typer.Argument(metavar="INTENT", help="Default: list them all.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help=TIME_HELP)] = None,
    changeset: Annotated[int | None, typer.Option(metavar="N", min=0, help="As that changeset left it.")] = None,
    layers: Annotated[bool, typer.Option("--layers", help="Also the data model, collection models and jobs.")] = False,
    inventory: Annotated[bool, typer.Option("--inventory", help="The inventory instead.")] = False,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="That profile instead.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show the applied definitions, now or at any past time."""
    from flowcube.arguments import checked
    from flowcube.gateway import call
    from flowcube_dashboards.operations import intents
    from flowcube_intents.fleet import name_some

    when = {"at": parse_time(at), "changeset": changeset}
    if inventory or profile:
        request = checked(intents.DefinitionRequest, **when, profile=profile)
        found = call(context.obj, intents.definition, request)
        return say(found.text.rstrip()) if form is Format.TABLE else print_result(form, found.plain, [found.plain])
    if not intent:
        listed = call(context.obj, intents.intents, checked(intents.AsOf, **when)).model_dump(mode="json")
        columns = ["intent", "owner", "summary", "devices", "uncovered", "pending"]
        above = "" if listed["intents"] else "No intent is applied."
        return print_result(form, listed, listed["intents"], columns=columns, above=above)
    one = call(context.obj, intents.layers, checked(intents.IntentRequest, **when, intent=intent))
    artefacts = [("intent", one.intent, ""), *([("data_model", one.data_model, "")] if one.data_model else [])]
    for group in one.groups:
        devices = name_some(group.devices)
        artefacts += [("collection_model", group.collection_model, devices), ("job", group.job, devices)]
    rows = [
        {"layer": layer, "hash": artefact.hash, "field": field, "value": value, "devices": devices}
        for layer, artefact, devices in artefacts
        for field, value in artefact.fields.items()
    ]
    shown = rows if layers or form is Format.CSV else []
    above = f"# as of changeset {one.changeset}\n{one.definition.rstrip()}"
    return print_result(form, one.model_dump(mode="json"), shown, above=above)


@app.command()
def changesets(
    context: typer.Context,
    limit: Annotated[int, typer.Option("-n", metavar="N", min=1, max=200, help="How many to show.")] = 20,
    form: FormatOption = Format.TABLE,
) -> None:
    """List applies and reverts, the latest first."""
    from flowcube.gateway import call
    from flowcube_dashboards.operations import plans

    found = call(context.obj, plans.changesets, plans.ChangesetsRequest(limit=limit)).model_dump(mode="json")
    cells = {"time": lambda time: spell_time(datetime.fromisoformat(time)), "intents": ", ".join}
    columns = ["id", "time", "actor", "gravest", "changes", "intents", "reason", "git_commit"]
    above = "" if found["changesets"] else "Nothing has been applied."
    print_result(form, found, found["changesets"], columns=columns, cells=cells, above=above)
