"""Running roles side by side until a signal arrives."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Mapping

from flowcube_agent.process.retrying import keep_trying

Role = Callable[[threading.Event], object]
"""A function that works until the event is set."""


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
    """Give each role a thread, and return once all have finished after `stop`. One that fails starts again."""
    threads = [threading.Thread(target=keep_trying, args=(*role, stop), name=role[0]) for role in roles.items()]
    for thread in threads:
        thread.start()
    stop.wait()
    for thread in threads:
        thread.join()
