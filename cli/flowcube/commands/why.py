"""`flowcube why` and `flowcube alerts`."""

from typing import Annotated, Literal

import typer

from flowcube.output import Format, FormatOption
from flowcube.times import TIME_HELP, parse_time, spell_time

app = typer.Typer()


@app.command()
def why(
    context: typer.Context,
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="SUBJECT", help="An alert's or a change's id, a rule or an intent. Default: the latest alert."
        ),
    ] = None,
    time: Annotated[
        str | None, typer.Option("--at", metavar="TIME", help=f"When the intent's series moved. {TIME_HELP}")
    ] = None,
    device: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this device. Repeatable.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=VALUE", help="Only such keys, as for `query`. Repeatable.")
    ] = None,
    step: Annotated[str | None, typer.Option(metavar="DURATION", help="Look at steps this long, such as 5m.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Say whether the network or the measurement is behind an alert, a change, or a move in a series."""
    import re

    from flowcube import change_output, gateway
    from flowcube.arguments import checked, names
    from flowcube_cube.change import ID_PATTERN
    from flowcube_cube.why import Question
    from flowcube_dashboards.operations import alerts, explanations
    from flowcube_intents.quantities import parse_duration
    from flowcube_sketches.errors import InputError

    with gateway.connect(context.obj) as connection:
        if subject and re.fullmatch(ID_PATTERN, subject):
            question = Question(id=subject)
        elif subject and time:
            seconds = parse_duration(step) if step else None
            series = {"intent": subject, "device": names(*device or []), "where": where or [], "step": seconds}
            question = checked(Question, **series, time=parse_time(time))
        elif time or where or step:
            raise InputError("to ask about a series, give both its intent and --at TIME")
        else:
            known = connection.call(alerts.list_alerts, alerts.AlertQuery(limit=1000)).alerts
            devices = names(*device or [])
            fitting = [a for a in known if subject in (None, a.rule, a.intent) and (a.device in devices or not devices)]
            if not fitting:
                none = f"no alert of {subject} has fired" if subject else "no alert has fired"
                raise InputError(f"{none}; to ask about a series, run `flowcube why {subject or 'INTENT'} --at now`")
            question = Question(id=fitting[0].id)
        change_output.show_explanation(form, connection.call(explanations.why, question))


@app.command()
def alerts(
    context: typer.Context,
    state: Annotated[Literal["firing", "resolved"] | None, typer.Option(help="Default: both.")] = None,
    intent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this intent's.")] = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="Only this device's.")] = None,
    limit: Annotated[int, typer.Option("-n", metavar="N", min=1, max=10_000, help="How many to show.")] = 50,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show alerts: those that are firing, then the newest."""
    from flowcube import gateway, output
    from flowcube.arguments import checked
    from flowcube_dashboards.operations.alerts import AlertQuery, list_alerts

    request = checked(AlertQuery, state=state, intent=intent, device=device, limit=limit)
    found = gateway.call(context.obj, list_alerts, request)
    rows = [
        {"id": each.id, "fired": spell_time(each.fired), "resolved": each.resolved and spell_time(each.resolved)}
        | {"severity": each.severity, "summary": each.summary}
        for each in found.alerts
    ]
    flags = [
        f"The rule {each.rule} reads suspect data: {each.change.summary()} ({each.change.id})" for each in found.flagged
    ]
    below = "\n".join(["There may be more; raise -n."] * (len(rows) == limit) + flags)
    output.show(form, found.model_dump(mode="json"), rows, above="" if rows else "No alerts.", below=below)
