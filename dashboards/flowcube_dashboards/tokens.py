"""The bearer token of each role."""

import secrets

from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import Role
from flowcube_sketches.errors import InputError

SHORTEST = 16


def token(installation: Installation, role: Role) -> str:
    """The configured token, or else one that is drawn on first use."""
    if configured := installation.settings.server.tokens.get(role):
        value = configured.reveal(installation.directory)
        if len(value) < SHORTEST or not (value.isascii() and value.isprintable()):
            raise InputError(f"server.tokens.{role} must have at least {SHORTEST} characters, all printable ASCII")
        return value
    return installation.drawn(f"{role}.token", lambda: secrets.token_urlsafe(24))
