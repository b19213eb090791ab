"""How a command finds the `serve` that is running in its workspace.

The server holds a lock on the file that names its address. The lock ends with the process, so a file left by a
killed server misleads no one.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowcube_sketches.errors import ConflictError

_ADDRESS = "server.url"


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Be the workspace's only server."""
    with (folder / "server.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConflictError(
                f"flowcube serve already runs in this workspace: {locate(folder) or 'starting'}"
            ) from None
        yield


@contextmanager
def announce(folder: Path, url: str) -> Iterator[None]:
    with (folder / _ADDRESS).open("w") as address:
        print(url, file=address, flush=True)
        fcntl.flock(address, fcntl.LOCK_EX)
        yield


def locate(folder: Path) -> str | None:
    """The address of the running server, if there is one."""
    try:
        with (folder / _ADDRESS).open() as address:
            try:
                fcntl.flock(address, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return address.read().strip()
    except FileNotFoundError:
        pass
    return None
