"""Why parts of a source do not work: logged once, and shown in the device's status for as long as it lasts."""

import logging

from flowcube_agent.source import Sink

log = logging.getLogger(__name__)


class Problems(dict[tuple[str, str], str]):
    """By device and part, such as an interface."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    def explain(self, place: tuple[str, str], problem: str, unexpected: bool = False) -> None:
        """An empty `problem` means that the part works."""
        if problem != self.get(place, ""):
            device, part = place
            self._sink.observe(device, {f"problem.{part}": problem or None})
            if problem:
                self[place] = problem
                log.error("%s: %s", device, problem, exc_info=unexpected)
            else:
                del self[place]
