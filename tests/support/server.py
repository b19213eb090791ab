"""A real `flowcube serve`, or `demo`, on a free port."""

import re
from contextlib import contextmanager

from tests.support.command import FLOWCUBE
from tests.support.processes import Process, eventually


@contextmanager
def running(log, *arguments):
    """Run the command until it says where it listens. Yields the process, with that address as `url`."""
    log.write_text("")
    with Process([FLOWCUBE, *arguments, "--port", 0], log) as server:

        def address():
            assert server.process.poll() is None, log.read_text()
            return re.search(r"flowcube is at (\S+)\n", log.read_text())

        server.url = eventually(address, 240)[1]
        yield server


def serve(workspace, *options):
    return running(workspace / "serve.log", "-C", workspace, "serve", *options)


def bearer(workspace, role="admin"):
    return {"Authorization": f"Bearer {(workspace / '.flowcube' / f'{role}.token').read_text().strip()}"}
