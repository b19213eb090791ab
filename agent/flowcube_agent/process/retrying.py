"""Keeps one part of the agent going, whatever goes wrong in it."""

import logging
import time
from collections.abc import Callable
from threading import Event

from flowcube_agent import metrics
from flowcube_sketches.errors import FlowcubeError

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 15.0

log = logging.getLogger(__name__)


def keep_trying(part: str, work: Callable[[Event], object], stop: Event) -> None:
    """Call `work` until it returns. After a failure it starts again, with a pause that grows while it keeps failing."""
    pause = FIRST_PAUSE
    while not stop.is_set():
        started = time.monotonic()
        try:
            work(stop)
            return
        except Exception as error:
            pause = FIRST_PAUSE if time.monotonic() - started > LONGEST_PAUSE else min(2 * pause, LONGEST_PAUSE)
            metrics.FAILURES.labels(part).inc()
            expected = isinstance(error, FlowcubeError | OSError)
            log.error("%s failed, and starts again in %g s: %s", part, pause, error, exc_info=not expected)
            stop.wait(pause)
