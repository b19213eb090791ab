"""What `serve` runs: the HTTP server and the roles beside it."""

import socket
import sys
from collections.abc import Callable, Mapping

from flowcube.roles import Role, run_roles, until_signalled
from flowcube_collector.upkeep import Upkeep
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.server import serving
from flowcube_dashboards.tokens import token


def standing_roles(installation: Installation, *, collector: bool = True, agent: bool = True) -> dict[str, Role]:
    """The roles of a server."""
    installation.check_store()
    kafka = installation.settings.kafka
    roles: dict[str, Role] = {
        "upkeep": lambda stop: Upkeep(installation.store).run(stop),
        "watcher": lambda stop: installation.watcher.run(stop),
    }
    if collector and kafka:
        from flowcube_collector.consumer import GroupMember

        roles["collector"] = lambda stop: GroupMember(kafka, installation.directory).run(installation.store, stop)
    if agent:
        from flowcube.local_agent import agent_role

        roles["agent"] = agent_role(installation)
    return roles


def run_service(
    installation: Installation,
    listener: socket.socket,
    roles: Mapping[str, Role],
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Serve until a signal arrives. `on_ready` gets the address that signs an admin in."""
    stop = until_signalled()
    with serving(installation, listener) as url:
        sign_in = f"{url}/#token={token(installation, 'admin')}"
        # A log file is no place for the token.
        print(f"flowcube is at {sign_in if sys.stderr.isatty() else url}", file=sys.stderr, flush=True)
        if on_ready:
            on_ready(sign_in)
        run_roles(roles, stop)
