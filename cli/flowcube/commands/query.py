"""`flowcube query`."""

from typing import Annotated

import typer

from flowcube.output import Format, FormatOption
from flowcube.times import TIME_HELP, parse_time

app = typer.Typer()


@app.command()
def query(
    context: typer.Context,
    intent: Annotated[str, typer.Argument(metavar="INTENT", help="The intent's name.")],
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help=TIME_HELP)] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="The same. Not included.")] = None,
    limit: Annotated[int, typer.Option("-n", metavar="N", min=1, max=10_000, help="How many rows to show.")] = 20,
    device: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this device. Repeatable.")] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Only such keys: dst_port=80,443, src_ip!=10.0.0.0/8. Repeatable."),
    ] = None,
    per: Annotated[str, typer.Option(metavar="FIELDS", help="Group by only these fields of the key.")] = "",
    step: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Show a series with this step, such as 5m.")
    ] = None,
    meaning: Annotated[str | None, typer.Option(metavar="HASH", help="Read this side of a breaking change.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show an intent's results over a range of time. By default, that is all that is stored."""
    from flowcube import answers, gateway
    from flowcube.arguments import checked, names
    from flowcube_collector.query.models import Question
    from flowcube_dashboards.operations.traffic import traffic
    from flowcube_intents.quantities import parse_duration

    question = checked(
        Question,
        intent=intent,
        start=parse_time(start),
        end=parse_time(end),
        limit=limit,
        device=names(*device or []),
        where=where or [],
        per=names(per),
        meaning=meaning,
        step=None if step is None else parse_duration(step),
        series=min(limit, 100),
    )
    answers.show_answer(form, gateway.call(context.obj, traffic, question))
