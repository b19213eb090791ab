"""Wires an agent to its workspace: where its jobs come from, which sources it has and where its reports go."""

import socket
import time
from collections.abc import Callable
from threading import Event

from flowcube.gateway import Gateway
from flowcube.roles import Role
from flowcube_agent.enrich import enricher
from flowcube_agent.enrichment.databases import open_databases
from flowcube_agent.process.assignment import Assignment
from flowcube_agent.settings import LOCAL, endpoint
from flowcube_agent.source import Sink, Source
from flowcube_collector.publisher import Publisher
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operations.agents import AgentRequest, agent_jobs
from flowcube_sketches.errors import FlowcubeError, UnavailableError


def agent_role(installation: Installation) -> Role:
    """This machine's jobs, inside `serve`."""
    name = installation.settings.agent.name or LOCAL

    def fetch(version: str) -> Assignment:
        return agent_jobs.run(installation, AgentRequest(agent=name, version=version))

    return lambda stop: _run(installation, fetch, installation.publisher, stop)


def run_alone(installation: Installation, name: str | None, stop: Event) -> None:
    """The agent as a process of its own. The server may come and go, and be at another port when it is back."""
    settings = installation.settings
    agent = name or settings.agent.name or (socket.gethostname() if settings.remote else LOCAL)
    gateway = Gateway(installation)

    def fetch(version: str) -> Assignment:
        nonlocal gateway
        try:
            return gateway.call(agent_jobs, AgentRequest(agent=agent, version=version))
        except FlowcubeError:
            gateway = Gateway(installation)
            raise

    def publisher() -> Publisher:
        way = Gateway(installation)
        if not (way.client or settings.kafka):  # To open the embedded store here would lock the server out.
            raise UnavailableError("there is no Kafka and no `flowcube serve` to send reports to; they wait on disk")
        return way.publisher()

    _run(installation, fetch, publisher, stop)


def _run(
    installation: Installation, fetch: Callable[[str], Assignment], publisher: Callable[[], Publisher], stop: Event
) -> None:
    """Each source is imported only once a job needs it."""
    from flowcube_agent.process.agent import Agent

    settings, directory, folder = installation.settings, installation.directory, installation.private / "agent"

    def interfaces(sink: Sink, seed: int) -> Source:
        from flowcube_agent.sources.interfaces import InterfaceCapture

        return InterfaceCapture(sink)

    def kernel(sink: Sink, seed: int) -> Source:
        from flowcube_agent.xdp.source import XdpInterfaces

        return XdpInterfaces(sink, seed)

    def exports(sink: Sink, seed: int) -> Source:
        from flowcube_agent.exports.source import ExportListener

        return ExportListener(sink, [endpoint(text) for text in settings.agent.exports], folder / "exports")

    def polls(sink: Sink, seed: int) -> Source:
        from flowcube_agent.snmp.source import PollSource

        return PollSource(sink, directory, since=time.time())

    def switches(sink: Sink, seed: int) -> Source:
        from flowcube_agent.sources.p4 import P4Switches

        return P4Switches(sink, seed, directory, settings.p4)

    sources = {"software": interfaces, "xdp": kernel, "export": exports, "poll": polls, "p4": switches}
    # Without a job, the listener still names the exporters that the inventory lacks.
    standing = {"export"} if settings.agent.exports else set()
    enrich = enricher(open_databases(settings.geoip, directory))
    Agent(folder, fetch, publisher, sources, settings.agent.spool, enrich=enrich, standing=standing).run(stop)
