"""What was measured: results over a range, and what the store holds."""

import time
from typing import Annotated

from pydantic import AwareDatetime, Field

from flowcube_collector.query.models import Answer, DeadLetter, Described, Question, StoredIntent, Text
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation


class Typing(Described):
    intent: Text
    field: Text
    """A field of the intent's key, or `device`."""
    typed: Text = ""
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None
    device: list[Text] = Field([], max_length=1000)
    where: list[Text] = Field([], max_length=32)
    limit: Annotated[int, Field(ge=1, le=1000)] = 20


class Completions(Described):
    values: list[str]


class StoredRequest(Described):
    pass


class StoredIntents(Described):
    intents: list[StoredIntent]


class DeadLettersRequest(Described):
    limit: Annotated[int, Field(ge=1, le=1000)] = 20


class DeadLetters(Described):
    total: int
    latest: list[DeadLetter]


@operation("GET", "/api/traffic")
def traffic(installation: Installation, request: Question) -> Answer:
    """An intent's results over a range, with their bounds, and on request their series."""
    from flowcube_agent.enrichment.databases import open_databases
    from flowcube_agent.enrichment.names import Names
    from flowcube_collector.extents import extents
    from flowcube_collector.query.ask import applied_meaning, ask
    from flowcube_collector.query.derived import derive

    deployment = installation.state.current()
    applied = deployment.intents.get(request.intent)
    if applied and applied.expression:
        return derive(installation.store, request, deployment.intents, time.time())
    answer = ask(installation.store, request, time.time(), applied_meaning(applied))
    # An intent that was removed keeps its history.
    if not answer.meaning and not extents(installation.store, request.intent):
        deployment.intent(request.intent)
    if answer.flows:
        names = Names(
            deployment.inventory.prefixes, open_databases(installation.settings.geoip, installation.directory)
        )
        for flow in answer.flows:
            flow.names = names.describe(flow.key)
    return answer


@operation("GET", "/api/traffic/values")
def traffic_values(installation: Installation, request: Typing) -> Completions:
    """The largest values of a key field, or the devices, that contain the typed text."""
    from flowcube_collector.query.completion import complete

    question = Question(**request.model_dump(exclude={"field", "typed"}))
    return Completions(values=complete(installation.store, question, request.field, request.typed, time.time()))


@operation("GET", "/api/traffic/stored")
def stored_intents(installation: Installation, request: StoredRequest) -> StoredIntents:
    """Every intent that has reports: its extent, meanings, devices and latest accuracy."""
    from flowcube_collector import catalog

    return StoredIntents(intents=catalog.stored_intents(installation.store))


@operation("GET", "/api/reports/dead-letters")
def dead_letters(installation: Installation, request: DeadLettersRequest) -> DeadLetters:
    """Messages that collectors could not read and set aside."""
    from flowcube_collector import catalog

    total, latest = catalog.dead_letters(installation.store, request.limit)
    return DeadLetters(total=total, latest=latest)
