"""A job's filter as entries for the tables of flowcube/filter.p4."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from flowcube_intents.conditions import Condition


class FilterEntry(NamedTuple):
    """Values of `field` from `low` to `high` meet the conditions whose bits are set."""

    field: str
    low: int
    high: int
    conditions: int


def required_bits(conditions: Sequence[Condition]) -> int:
    """The conditions that a packet must meet. It must meet none of the others, which are negated."""
    return sum(1 << bit for bit, condition in enumerate(conditions) if not condition.negated)


def filter_entries(conditions: Sequence[Condition]) -> list[FilterEntry]:
    """No two entries overlap, since a table lets a packet match only one."""
    toggles: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for bit, condition in enumerate(conditions):
        for field in condition.fields:
            for low, high in condition.ranges:
                toggles[field][low] ^= 1 << bit
                toggles[field][high + 1] ^= 1 << bit
    entries = []
    for field, edges in toggles.items():
        met = 0
        for low, end in pairwise(sorted(edges)):
            met ^= edges[low]
            if met:
                entries.append(FilterEntry(field, low, end - 1, met))
    return entries
