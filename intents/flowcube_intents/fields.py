"""A model as flat `dotted.name: text` fields, which is how changes are found and shown."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from flowcube_intents.quantities import format_duration, format_size

_NAMING_KEYS = ("name", "against", "profile")
_NUMBERS = {"every": format_duration, "keep": format_duration, "memory": format_size}


def flatten(plain: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """What is empty is left out. An alert, check or profile in a list goes by its name."""
    fields: dict[str, str] = {}
    for key, value in plain.items():
        naming = isinstance(value, list) and value and isinstance(value[0], dict) and _naming_key(value[0])
        if naming:
            value = {item[naming]: {k: v for k, v in item.items() if k != naming} for item in value}
        if isinstance(value, dict):
            fields |= flatten(value, f"{prefix}{key}.")
        elif type(value) is int and key in _NUMBERS:
            fields[prefix + key] = _NUMBERS[key](value)
        elif value != []:
            fields[prefix + key] = _text(value)
    return fields


def _naming_key(item: Mapping[str, Any]) -> str | None:
    return next((key for key in _NAMING_KEYS if key in item), None)


def _text(value: object) -> str:
    if isinstance(value, list):
        return ("; " if value and isinstance(value[0], list | dict) else ", ").join(map(_text, value))
    if isinstance(value, dict):
        if "negated" in value:
            return f"{' or '.join(value['fields'])} {'not in' if value['negated'] else 'in'} {_text(value['values'])}"
        return " ".join(f"{key}={_text(item)}" for key, item in value.items())
    return str(value).lower() if isinstance(value, bool) else str(value)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, str | None, str | None]]:
    """Each field that differs, with its text before and after."""
    changed = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    before, after = (flatten({key: side[key] for key in changed if key in side}) for side in (old, new))
    for name in before | after:
        if before.get(name) != after.get(name):
            yield name, before.get(name), after.get(name)


class _WithoutAliases(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def as_yaml(plain: Mapping[str, Any]) -> str:
    """Text that loads as the same definition."""
    return yaml.dump(
        _pruned(plain), Dumper=_WithoutAliases, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def _pruned(plain: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in plain.items() if value not in ({}, [])}
