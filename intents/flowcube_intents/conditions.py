"""A compiled traffic filter: conditions on key fields, all of which a packet must meet."""

import ipaddress
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator

from flowcube_intents.addresses import IPV4_MAPPED
from flowcube_intents.keys import FIELDS
from flowcube_intents.model import Model
from flowcube_sketches.errors import InputError

Range = tuple[int, int]


def parse_prefix(text: str) -> str:
    """The canonical spelling of a prefix, or of an address as the prefix that holds only it."""
    try:
        interface = ipaddress.ip_interface(text.strip())
    except ValueError:
        raise InputError(f"{text[:60]!r} is not a prefix; write one such as 192.0.2.0/24 or 2001:db8::/32") from None
    if int(interface.ip) != int(interface.network.network_address):
        raise InputError(f"{text} has host bits set; write {interface.network} for the network, or {interface.ip}")
    return str(interface.network)


Prefix = Annotated[str, AfterValidator(parse_prefix)]


def merge_ranges(ranges: Iterable[Range]) -> tuple[Range, ...]:
    """Sorted, with those that touch or overlap joined."""
    merged: list[Range] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return tuple(merged)


def _ranges_of(field: str, value: str) -> list[Range]:
    if FIELDS[field].kind == "country":
        return [(int.from_bytes(value.encode()),) * 2]
    if FIELDS[field].kind == "number":
        ends = value.split("-")
        return [(int(ends[0]), int(ends[-1]))]
    network = ipaddress.ip_network(value)
    low, high = int(network.network_address), int(network.broadcast_address)
    if network.version == 4:
        return [(IPV4_MAPPED + low, IPV4_MAPPED + high)]
    if low < IPV4_MAPPED <= high:  # ::/0 means all of IPv6, not IPv4 as well
        return [part for part in [(low, IPV4_MAPPED - 1), (IPV4_MAPPED + 2**32, high)] if part[0] <= part[1]]
    return [(low, high)]


class Condition(Model):
    """Holds if any of `fields` has any of `values`; if `negated`, holds if none has."""

    fields: tuple[str, ...]
    values: tuple[str, ...]
    """Prefixes, numbers, ranges such as `1024-2047`, or country codes."""
    negated: bool = False

    @cached_property
    def ranges(self) -> tuple[Range, ...]:
        """The values as sorted, disjoint, inclusive ranges of the field read as one big-endian number."""
        return merge_ranges(part for value in self.values for part in _ranges_of(self.fields[0], value))

    def __str__(self) -> str:
        return f"{' or '.join(self.fields)} {'not in' if self.negated else 'in'} {', '.join(self.values)}"
