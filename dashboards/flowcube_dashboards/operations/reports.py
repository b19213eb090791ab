"""Taking reports over HTTP, where there is no Kafka or the sender cannot reach it."""

from typing import Annotated

from pydantic import Base64Bytes, BaseModel, Field

from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation

MAX_REPORTS = 10_000


class Delivery(BaseModel):
    reports: Annotated[list[Base64Bytes], Field(max_length=MAX_REPORTS, description="Each is one encoded report.")]


class Receipt(BaseModel):
    stored: int
    set_aside: int


@operation("POST", "/api/reports", "agent")
def deliver(installation: Installation, request: Delivery) -> Receipt:
    """Store reports durably. Sending one again is harmless, and one that cannot be read is set aside."""
    from flowcube_collector.collector import Collector

    collector = Collector(installation.store)
    stored = sum(collector.receive(message, "http") for message in request.reports)
    collector.flush()
    return Receipt(stored=stored, set_aside=len(request.reports) - stored)
