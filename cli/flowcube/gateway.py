"""Where a command's work happens: in the running server if there is one, else in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from flowcube_dashboards import presence
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import Operation, Reply, Request

if TYPE_CHECKING:
    from flowcube_collector.publisher import Publisher
    from flowcube_dashboards.client import Client


class Gateway:
    """For a command that makes several calls or sends reports. `client` is None when the work happens here."""

    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.client: Client | None = None
        url = presence.locate(installation.private)
        if url or installation.settings.remote:
            from flowcube_dashboards import client

            self.client = client.Client.local(installation, url) if url else client.Client.remote(installation)

    def call(self, operation: Operation[Request, Reply], request: Request) -> Reply:
        return self.client.call(operation, request) if self.client else operation.run(self.installation, request)

    def publisher(self) -> "Publisher":
        if self.client and not self.installation.settings.kafka:
            from flowcube_dashboards.client import HttpPublisher

            return HttpPublisher(self.client)
        return self.installation.publisher()


@contextmanager
def connect(directory: Path) -> Iterator[Gateway]:
    with Installation(directory) as installation:
        yield Gateway(installation)


def call(directory: Path, operation: Operation[Request, Reply], request: Request) -> Reply:
    with connect(directory) as gateway:
        return gateway.call(operation, request)
