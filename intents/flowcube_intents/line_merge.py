"""Undo an edit to a text that has been edited since."""

from difflib import SequenceMatcher

_MAX_LINES = 5000
"""Matching lines can take quadratic time."""


def undo_edit(before: str, after: str, current: str) -> str | None:
    """`current` without the step from `before` to `after`; None if the same lines were edited again."""
    if current == after:
        return before
    old, new, now = (text.splitlines(keepends=True) for text in (before, after, current))
    if max(map(len, (old, new, now))) > _MAX_LINES:
        return None
    undoing, later = _hunks(new, old), _hunks(new, now)
    if any(a[:2] == b[:2] or (a[0] < b[1] and b[0] < a[1]) for a in undoing for b in later):
        return None
    for start, end, lines in sorted(undoing + later, reverse=True):
        new[start:end] = lines
    return "".join(new)


def _hunks(base: list[str], other: list[str]) -> list[tuple[int, int, list[str]]]:
    """The ranges of `base` that `other` replaces, and with what."""
    steps = SequenceMatcher(None, base, other).get_opcodes()
    return [(start, end, other[first:last]) for step, start, end, first, last in steps if step != "equal"]
