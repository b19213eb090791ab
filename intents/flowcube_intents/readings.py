"""From a polled value to a figure. The poller and the recomputation of history share this, so they cannot differ."""

import re

from flowcube_intents.profiles import Binding, Fact
from flowcube_intents.units import conversion

_LARGEST = 1e50
"""In any unit, a value up to this still fits in a report."""
_FORMS = {
    "integer": re.compile(r"[+-]?[0-9]{1,20}"),
    "decimal": re.compile(r"[+-]?[0-9]{1,40}(\.[0-9]{0,40})?([eE][+-]?[0-9]{1,2})?"),
    "text": re.compile(r".*", re.DOTALL),
}


def parse(fact: Fact, raw: str) -> str | None:
    """The part of a raw value that the profile asks for, or None if it does not have that form."""
    if fact.pattern:
        found = re.search(fact.pattern, raw)
        if not found or found[1] is None:
            return None
        raw = found[1]
    return raw.strip() if _FORMS[fact.parser].fullmatch(raw.strip()) else None


def _number(binding: Binding, raw: str) -> float | None:
    """Integers stay integers: a float cannot hold a 64-bit counter."""
    text = parse(binding, raw)
    return None if text is None else int(text) if binding.parser == "integer" else float(text)


def figure(
    binding: Binding, raw: str, previous: str, seconds: float, *, unit: str, every: int
) -> tuple[float | None, str]:
    """A gauge's level, or a counter's increase per `every` seconds, in `unit`; or None and the reason."""
    now, factor = _number(binding, raw), conversion(binding.unit, unit)
    if now is None or abs(now) > _LARGEST:
        return None, "unparsable"
    if binding.kind == "gauge":
        return float(now * factor), ""
    before = _number(binding, previous)
    if before is None or seconds <= 0:
        return None, "first_poll"
    increase = now - before
    if increase < 0:
        increase += 2**binding.width
        # No link fills half of a 64-bit counter between two polls, so such a counter was cleared.
        if not 0 < increase < min(2**binding.width, 2**62):
            return None, "reset"
    return increase * factor * every / seconds, ""
