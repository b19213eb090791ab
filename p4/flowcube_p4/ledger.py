"""The first cells of a bank: the data plane's totals, as in flowcube/job.p4, and the reader's notes.

With these notes on the switch, any reader can go on where another stopped, and reports a bank under the same identity.
"""

from typing import NamedTuple

COUNTING = 1 << 33
FILTERED = 1 << 32


class Ledger(NamedTuple):
    """One field for each cell, in order. Times are Unix milliseconds."""

    rule: int = 0
    """0 until all else is ready for counting, and again once the bank has been reported."""
    seed: int = 0
    packets: int = 0
    bytes: int = 0
    unsure_bytes: int = 0
    not_ip: int = 0
    malformed: int = 0
    cut_short: int = 0
    too_many_headers: int = 0

    job_high: int = 0
    job_low: int = 0
    stream: int = 0
    every: int = 0
    since: int = 0
    """From when on this job has been counted without a break, in this bank and those before it."""
    opened: int = 0
    closed: int = 0
    """Noted just before the other bank is told to take over. So it is 0 in a bank that has yet to count."""
    missed: int = 0
    """1 if traffic of this bank's window is known to have gone uncounted."""

    @classmethod
    def cell(cls, field: str) -> int:
        return cls._fields.index(field)

    @property
    def in_use(self) -> bool:
        """A pipeline that was pushed while the bank was made ready has wiped the first notes, and left the rule."""
        return bool(self.rule and self.every)

    @property
    def job(self) -> str:
        """The hash of the job that the bank counts for."""
        return f"{self.job_high:08x}{self.job_low:08x}"

    @property
    def window(self) -> int:
        """When its window starts."""
        return self.opened - self.opened % self.every

    @property
    def window_end(self) -> int:
        return self.window + self.every

    @property
    def skipped(self) -> dict[str, int]:
        """Frames without a key, by reason."""
        reasons = ("not_ip", "malformed", "cut_short", "too_many_headers")
        return {reason: count for reason in reasons if (count := getattr(self, reason))}
