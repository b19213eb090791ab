"""Running roles side by side until a signal arrives."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Mapping

from flowcube_sketches.errors import FlowcubeError

Role = Callable[[threading.Event], object]
"""A function that works until the event is set."""

LONGEST_PAUSE = 30.0
log = logging.getLogger(__name__)


def until_signalled() -> threading.Event:
    """Log to stderr, and give the event that SIGINT or SIGTERM sets. A second signal ends the process at once."""
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    for package in ("flowcube", "flowcube_agent", "flowcube_collector", "flowcube_cube", "flowcube_p4"):
        logging.getLogger(package).setLevel(logging.INFO)
    stop = threading.Event()

    def wind_down(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, wind_down)
    return stop


def run_roles(roles: Mapping[str, Role], stop: threading.Event) -> None:
    """Give each role a thread, and return once all have finished after `stop`."""
    threads = [threading.Thread(target=_keep_running, args=(*role, stop), name=role[0]) for role in roles.items()]
    for thread in threads:
        thread.start()
    stop.wait()
    for thread in threads:
        thread.join()


def _keep_running(name: str, role: Role, stop: threading.Event) -> None:
    """One role's failure stops no other: it starts again, after a pause that grows while it keeps failing."""
    pause = 1.0
    while not stop.is_set():
        started = time.monotonic()
        try:
            role(stop)
            return
        except Exception as error:
            pause = 1.0 if time.monotonic() - started > LONGEST_PAUSE else min(2 * pause, LONGEST_PAUSE)
            expected = isinstance(error, FlowcubeError | OSError)
            log.error("%s failed, and starts again in %.0f s: %s", name, pause, error, exc_info=not expected)
            stop.wait(pause)
