"""Whoever reads switches: an agent, or a deployment that drains them."""

import hashlib
import secrets
from collections.abc import Callable
from pathlib import Path

from flowcube_p4.job_archive import JobArchive
from flowcube_p4.window import Window


class Reader:
    """A bank is cleared once `hand_over` returns."""

    def __init__(
        self, workspace: Path, seed: int, hand_over: Callable[[Window], None], now: Callable[[], float]
    ) -> None:
        self.workspace, self.hand_over, self.now = workspace, hand_over, now
        self.jobs = JobArchive(workspace)
        self.stream = secrets.randbits(48)
        # Switches get a seed of their own, so that none can give away the workspace's.
        self.seed = int.from_bytes(hashlib.blake2b(seed.to_bytes(8), digest_size=6, person=b"p4").digest())
