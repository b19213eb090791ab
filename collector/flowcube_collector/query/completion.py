"""Values to offer while someone types a filter."""

from flowcube_collector.query.ask import ask, locate
from flowcube_collector.query.models import Question
from flowcube_collector.store import Store

SEARCHED = 500
"""Values are taken from this many of the largest keys."""


def complete(store: Store, question: Question, field: str, typed: str, now: float) -> list[str]:
    """Values of a key field, or of `device`, that contain what was typed. The largest come first."""
    frame, _ = locate(store, question)
    if frame is None:
        return []
    if field == "device":
        values = [extent.device for extent in frame.extents]
    else:
        per = [field] if frame.meaning.kind in ("top", "flows") else []
        answer = ask(store, question.model_copy(update={"per": per, "limit": SEARCHED}), now)
        keys = [row.key for row in answer.flows] + [move.key for move in answer.moves]
        values = [str(key[field]) for key in keys if field in key]
    return [value for value in dict.fromkeys(values) if typed.lower() in value.lower()][: question.limit]
