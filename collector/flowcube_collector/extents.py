"""What is stored, for which intent, meaning and device, and from when to when. Reads only a projection."""

from dataclasses import dataclass

from flowcube_collector.store import Store

JOBS = """
    SELECT
        intent, device, job, meaning, kind, key, unit, scale, every, keep, disjoint, live, partial,
        min(window) AS first, max(window) AS last, min(stored_at) AS oldest, max(stored_at) AS newest,
        max(cost) AS widest, sum(cost) AS work
    FROM reports {where}
    GROUP BY intent, device, job, meaning, kind, key, unit, scale, every, keep, disjoint, live, partial
"""
"""The projection `extents`, as a query."""


@dataclass(frozen=True)
class Extent:
    """One device's reports of one meaning. The unit is that of its latest."""

    intent: str
    meaning: str
    device: str
    kind: str
    key: tuple[str, ...]
    unit: str
    scale: float
    disjoint: bool
    every: int
    start: int
    end: int
    live_start: int
    live_end: int
    """Between these two, a live source should have reported every window whole. Equal if there was none."""
    widest: int
    """The cost of its largest report."""
    jobs: list[str]
    """The hashes of those that ran in the range that was asked for."""


def extents(store: Store, intent: str | None = None, start: int = 0, end: int = 0) -> list[Extent]:
    """The extents of one intent, or of all, with the jobs that ran in a range."""
    jobs = JOBS.format(where="" if intent is None else "WHERE intent = {intent:String}")
    found = store.rows(
        f"""
        SELECT
            intent, meaning, device, argMax((kind, key, unit, scale, disjoint, every), last),
            min(first), max(last + every),
            minIf(first + partial * every, live), maxIf(last + every - partial * every, live),
            max(widest), groupUniqArrayIf(job, first < {end} AND last + every > {start})
        FROM ({jobs})
        GROUP BY intent, meaning, device
        ORDER BY intent, meaning, device
        """,
        {"intent": intent or ""},
    )
    return [
        Extent(name, meaning, device, kind, tuple(filter(None, key.split(","))), *latest, *rest)
        for name, meaning, device, (kind, key, *latest), *rest in found
    ]
