"""Conditions on packed keys. Fields are big-endian, so each condition is a set of ranges of bytes."""

import ipaddress
import itertools
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from flowcube_collector.layout import Layout
from flowcube_intents.addresses import IPV4_MAPPED
from flowcube_intents.conditions import Condition
from flowcube_intents.keys import KeyField
from flowcube_intents.values import parse_flags, parse_value
from flowcube_sketches.errors import InputError, LimitError

MAX_LOOKUPS = 1000

Ranges = list[tuple[int, int]]


def split_condition(text: str) -> tuple[str, bool, str]:
    """The field, whether it is negated, and the values of `dst_port!=80,443`."""
    found = re.fullmatch(r"\s*(\w+)\s*(!=|==?)\s*(\S.*)", text, re.DOTALL)
    if not found:
        raise InputError(
            f"cannot read the condition {text[:60]!r}; write FIELD=VALUE or FIELD!=VALUE, as in dst_port=443"
        )
    return found[1], found[2] == "!=", found[3].strip()


class KeyFilter:
    """For each field that a condition names, the values that pass."""

    def __init__(self, layout: Layout, conditions: Sequence[str]) -> None:
        self._layout = layout
        self._allowed: dict[str, Ranges] = {}
        for name, negated, values in map(split_condition, conditions):
            field = layout.field(name)
            ranges = _ranges(field, values)
            passing = _complement(ranges, field) if negated else ranges
            self._allowed[name] = [
                (max(low, start), min(high, end))
                for (low, high), (start, end) in itertools.product(self._passing(name), passing)
                if low <= end and start <= high
            ]

    def __bool__(self) -> bool:
        return bool(self._allowed)

    def sql(self, key: str) -> str:
        """The condition on the String named `key`."""
        fields = []
        for name in self._allowed:
            field = substring(key, self._layout, name)
            ranges = (f"{field} BETWEEN {literal(low)} AND {literal(high)}" for low, high in self._bytes(name))
            fields.append(f"({' OR '.join(ranges) or 0})")
        return " AND ".join(fields) or "1"

    def passes(self, keys: NDArray[np.void]) -> NDArray[np.bool_]:
        table = np.ascontiguousarray(keys).view(np.uint8).reshape(len(keys), self._layout.width)
        passing = np.ones(len(keys), bool)
        for name in self._allowed:
            field = table[:, self._layout.places[name]].copy().view(f"S{self._layout.fields[name].width}").ravel()
            passing &= np.any([(field >= low) & (field <= high) for low, high in self._bytes(name)], axis=0)
        return passing

    def count(self, fields: Iterable[str]) -> int:
        """How many combinations of values of these fields can pass."""
        return math.prod(self._count(name) for name in fields)

    def keys(self) -> list[bytes]:
        """All keys that pass, which must be few."""
        if free := [name for name in self._layout.fields if name not in self._allowed]:
            raise InputError(f"a flow is looked up by its whole key; add a condition on {', '.join(free)}")
        if self.count(self._layout.fields) > MAX_LOOKUPS:
            raise LimitError(f"the conditions name more than {MAX_LOOKUPS} flows, the most that one query looks up")
        values = (
            [
                v.to_bytes(field.width)
                for low, high in self._allowed[name]
                for v in range(low, high + 1, _stride(field, low, high))
            ]
            for name, field in self._layout.fields.items()
        )
        return [b"".join(parts) for parts in itertools.product(*values)] if all(self._allowed.values()) else []

    def _count(self, name: str) -> int:
        field = self._layout.fields[name]
        if name not in self._allowed:
            return int(256**field.width)
        return sum((high - low) // _stride(field, low, high) + 1 for low, high in self._allowed[name])

    def _passing(self, name: str) -> Ranges:
        return self._allowed.get(name, _complement([], self._layout.fields[name]))

    def _bytes(self, name: str) -> list[tuple[bytes, bytes]]:
        width = self._layout.fields[name].width
        return [(low.to_bytes(width), high.to_bytes(width)) for low, high in self._allowed[name]]


def literal(value: bytes) -> str:
    return f"x'{value.hex()}'"


def substring(key: str, layout: Layout, name: str) -> str:
    return f"substring({key}, {layout.places[name].start + 1}, {layout.fields[name].width})"


def _ranges(field: KeyField, text: str) -> Ranges:
    if field.name == "tcp_flags":
        values = tuple(value for flags in text.split(",") for value in parse_flags(flags))
    else:
        values = tuple(parse_value(field.name, value) for value in text.split(","))
    for network in map(ipaddress.ip_network, values if field.masked else ()):
        kept = field.ipv4_prefix if network.version == 4 else field.ipv6_prefix
        if network.prefixlen > kept:
            raise InputError(
                f"this intent keeps only the first {kept} bits of {field.name}; "
                f"ask for {network.supernet(new_prefix=kept)} instead of {network}"
            )
    return list(Condition(fields=(field.name,), values=values).ranges)


def _complement(ranges: Ranges, field: KeyField) -> Ranges:
    starts, ends = [0, *(high + 1 for _, high in ranges)], [*(low - 1 for low, _ in ranges), 256**field.width - 1]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if start <= end]


def _stride(field: KeyField, low: int, high: int) -> int:
    """The distance between the values that a masked address can have in a range; 1 if it holds both families."""
    first, last = IPV4_MAPPED, IPV4_MAPPED + 2**32 - 1
    if first <= low and high <= last:
        return int(2 ** (32 - field.ipv4_prefix))
    return int(2 ** (128 - field.ipv6_prefix)) if high < first or low > last else 1
