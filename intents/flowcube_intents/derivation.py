"""Whether a derived measure can be computed from the intents that it reads."""

from collections import Counter
from collections.abc import Iterator, Mapping

from flowcube_intents.expressions import Expression, Number, Series, format_expression, parse_expression
from flowcube_intents.language import Intent
from flowcube_intents.quantities import format_duration
from flowcube_intents.units import UNITS
from flowcube_sketches.errors import InputError, LimitError

MAX_PARTS = 200
"""In an expression, with the derived measures that it reads written out."""
Dimension = dict[str, int] | None
"""The powers of base units in a result; None for a plain number, which goes with anything."""


def check_derived(intent: Intent, intents: Mapping[str, Intent]) -> None:
    """Raises `KeyError` with the name of an unknown intent, and `InputError` for any other fault."""
    _dimension(Series(intent=intent.intent), (), intents, iter(range(MAX_PARTS)))


def _dimension(
    expression: Expression, trail: tuple[str, ...], intents: Mapping[str, Intent], allowance: Iterator[int]
) -> Dimension:
    if next(allowance, None) is None:
        raise LimitError(f"with the derived measures that it reads, it has more than {MAX_PARTS} parts; shorten it")
    if isinstance(expression, Number):
        return None
    if isinstance(expression, Series):
        name, measure = expression.intent, intents[expression.intent].measure
        if name in trail:
            raise InputError(f"it depends on itself ({' -> '.join([*trail, name])}); break the circle")
        if measure.kind in ("distinct", "changes"):
            raise InputError(f"{name} is a `{measure.kind}` measure, which has no single value; use a total instead")
        if trail and measure.every != intents[trail[0]].measure.every:
            window = format_duration(measure.every)
            raise InputError(f"{name} has windows of {window}; give this intent and all that it reads one `every`")
        if measure.derive:
            return _dimension(parse_expression(measure.derive), (*trail, name), intents, allowance)
        return {"count" if measure.entropy or measure.distribution else UNITS[measure.value_unit].base: 1}
    first, *rest = [_dimension(argument, trail, intents, allowance) for argument in expression.arguments]
    if expression.function in ("*", "/", "rate"):
        powers = Counter(first)
        (powers.update if expression.function == "*" else powers.subtract)(rest[0] if rest else {"seconds": 1})
        return {base: power for base, power in powers.items() if power} or None
    if first and rest and rest[0] and first != rest[0]:
        raise InputError(f"{format_expression(expression)} mixes different units; combine intents of one unit")
    return first or (rest[0] if rest else None)
