"""Deleting what has been kept long enough. Age counts from arrival, so an old capture lasts as long as a new one."""

from collections.abc import Mapping

from flowcube_collector.extents import JOBS
from flowcube_collector.rollups import discard_rollups
from flowcube_collector.store import Store

HOUR, DAY = 3600, 86400
DEAD_LETTER_KEEP = 30 * DAY


def declare_keep(store: Store, keeps: Mapping[str, int], now: float) -> None:
    """Record the retention, in seconds, that someone has applied to each intent. Only this can shorten one."""
    store.insert("retention", [{"intent": name, "keep": keep, "declared_at": int(now)} for name, keep in keeps.items()])


def expire(store: Store, now: float) -> None:
    """An intent keeps all its reports for the longest `keep` that one of them names, or else as last declared.

    Agents take a while to switch, so what they name in the hour after a declaration does not override it.
    """
    intents = store.rows(
        f"""
        SELECT intent, min(oldest), greatest(any(declared.keep), maxIf(jobs.keep, newest > declared_at + {HOUR}))
        FROM ({JOBS.format(where="")}) AS jobs
        LEFT JOIN (SELECT intent, keep, declared_at FROM retention FINAL) AS declared USING (intent)
        GROUP BY intent
        """
    )
    for intent, oldest, keep in intents:
        # Deleting rewrites a day's parts, so it is done by whole days, unless that would be long beside `keep`.
        grain = DAY if keep >= 3 * DAY else HOUR
        cutoff = (int(now) - keep) // grain * grain
        if keep and oldest < cutoff:
            discard_rollups(store, intent, f"stored_at < {cutoff}")
            store.delete("reports", f"intent = {{intent:String}} AND stored_at < {cutoff}", {"intent": intent})
    old_letters = f"received_at < {(int(now) - DEAD_LETTER_KEEP) // DAY * DAY}"
    if store.rows(f"SELECT 1 FROM dead_letters WHERE {old_letters} LIMIT 1"):
        store.delete("dead_letters", old_letters)
