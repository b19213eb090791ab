"""What a P4 switch and an XDP program have in common: they see each packet's outer header once, and keep one sketch."""

from flowcube_intents.data_model import DataModel
from flowcube_intents.keys import FIELDS
from flowcube_sketches.errors import InputError

_MEASURES = ("top", "total", "changes", "flows")
_ELSEWHERE = "leave such devices out, with `scope: {source: [capture, export]}`"


def fields_used(model: DataModel) -> list[str]:
    return [field.name for field in model.key] + [name for condition in model.filter for name in condition.fields]


def check_within_reach(model: DataModel, target: str) -> None:
    """Raises `InputError`, saying what would do, for what a data plane cannot measure."""
    if model.measure not in _MEASURES:
        raise InputError(f"{target} measures {', '.join(_MEASURES)}, but not {model.measure}; {_ELSEWHERE}")
    if model.header == "inner":
        raise InputError(f"{target} reads only the outer header; {_ELSEWHERE}")
    if unknown := [name for name in fields_used(model) if FIELDS[name].enriched]:
        raise InputError(f"{target} cannot look up {unknown[0]}; use prefixes, or {_ELSEWHERE}")
