"""The bearer token of each role."""

import os
import secrets
import tempfile
from contextlib import suppress

from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import Role
from flowcube_sketches.errors import InputError

SHORTEST = 16


def token(installation: Installation, role: Role) -> str:
    """The configured token, or else one that is drawn on first use and that only the workspace's owner can read."""
    if configured := installation.settings.server.tokens.get(role):
        value = configured.reveal(installation.directory)
        if len(value) < SHORTEST or not (value.isascii() and value.isprintable()):
            raise InputError(f"server.tokens.{role} must have at least {SHORTEST} characters, all printable ASCII")
        return value
    path = installation.private / f"{role}.token"
    if not path.exists():
        # Linking a finished file means that a process racing with this one never reads half a token.
        with tempfile.NamedTemporaryFile("w", dir=installation.private) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(24), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
