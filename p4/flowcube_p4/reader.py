"""Whoever reads switches: an agent, or a deployment that drains them."""

import secrets
from collections.abc import Callable
from pathlib import Path

from flowcube_p4.job_archive import JobArchive
from flowcube_p4.window import Window
from flowcube_sketches.seeds import derived_seed


class Reader:
    """A bank is cleared once `hand_over` returns."""

    def __init__(
        self, workspace: Path, seed: int, hand_over: Callable[[Window], None], now: Callable[[], float]
    ) -> None:
        self.workspace, self.hand_over, self.now = workspace, hand_over, now
        self.jobs = JobArchive(workspace)
        self.stream = secrets.randbits(48)
        self.seed = derived_seed(seed, "p4")
