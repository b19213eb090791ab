"""What is asked of a saved workspace: once when it is saved, and again by the tests."""

from flowcube_dashboards.operations import changes, plans, traffic

CAPTURE = "traffic.pcap"
_FINDINGS = {"totals", "reports", "devices", "jobs", "value", "flows", "floor", "moves", "sizes", "gap"}


def answers(installation):
    """By subject, as JSON."""

    def ask(operation, **request):
        return operation.run(installation, operation.request(**request))

    found = {
        intent: ask(traffic.traffic, intent=intent, limit=3).model_dump(mode="json", include=_FINDINGS)
        for intent in installation.state.current().intents
    }
    recorded = ask(changes.list_changes, where=["origin=declared"], limit=10_000).changes
    return {
        "traffic": found,
        "changesets": ask(plans.changesets).model_dump(mode="json"),
        "changes": {change.id: f"{change.entity} {change.property}" for change in recorded},
        "dead letters": ask(traffic.dead_letters).model_dump(mode="json"),
    }
