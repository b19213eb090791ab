"""`flowcube collect`."""

import typer

from flowcube.commands.agent import MetricsHost, MetricsPort
from flowcube_sketches.errors import InputError

app = typer.Typer()


@app.command()
def collect(
    context: typer.Context,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Store the reports that arrive through Kafka. Run several to share the work."""
    from prometheus_client import start_http_server

    from flowcube.roles import Role, run_roles, until_signalled
    from flowcube_collector.consumer import GroupMember
    from flowcube_collector.upkeep import Upkeep
    from flowcube_dashboards.installation import Installation

    with Installation(context.obj) as installation:
        if not (kafka := installation.settings.kafka):
            raise InputError(
                "flowcube.yaml has no kafka section, so there is nothing to collect from; "
                "add `kafka: {brokers: HOST:9092}`, or use `flowcube serve`, which needs no Kafka"
            )
        stop = until_signalled()
        if metrics_port:
            start_http_server(metrics_port, metrics_host)
        installation.check_store()
        member = GroupMember(kafka, installation.directory)
        roles: dict[str, Role] = {
            "collector": lambda stop: member.run(installation.store, stop),
            "upkeep": lambda stop: Upkeep(installation.store).run(stop, in_charge=lambda: member.leads),
        }
        run_roles(roles, stop)
