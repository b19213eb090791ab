"""What the affected devices have in common that the others lack."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from pydantic import BaseModel, Field

_MAX_ATTRIBUTES = 16


class Trait(BaseModel):
    """Attributes that go with a symptom."""

    attributes: dict[str, str]
    affected: int = Field(description="How many of the affected devices have them.")
    matching: int = Field(description="How many devices have them in all.")
    chance: float = Field(description="The probability of so large an overlap among devices picked at random.")


def overlap_chance(population: int, matching: int, affected: int, both: int) -> float:
    """The upper tail of the hypergeometric distribution (Fisher's exact test, one-sided)."""

    def log_choices(total: int, chosen: int) -> float:
        return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)

    possible = range(max(both, matching + affected - population), min(matching, affected) + 1)
    all_ways = log_choices(population, affected)
    ways = (log_choices(matching, n) + log_choices(population - matching, affected - n) for n in possible)
    return min(1.0, sum(math.exp(way - all_ways) for way in ways))


def shared_traits(devices: Mapping[str, Mapping[str, str]], affected: Collection[str], limit: int = 5) -> list[Trait]:
    """Attributes and pairs of them, least likely to be chance first. `devices` holds the affected ones too."""
    holders: dict[tuple[str, str], set[str]] = defaultdict(set)
    for device, attributes in devices.items():
        for pair in attributes.items():
            holders[pair].add(device)
    hit = set(affected)
    common = [pair for pair, names in holders.items() if len(names & hit) >= 2 and len(names) < len(devices)]
    common = sorted(common, key=lambda pair: (-len(holders[pair] & hit), pair))[:_MAX_ATTRIBUTES]
    groups = {frozenset(holders[a] & holders[b]) for a, b in itertools.combinations_with_replacement(common, 2)}
    traits = [
        # A group is named by all that its members share, so a version that only one vendor has names the vendor too.
        Trait(
            attributes=dict(sorted(pair for pair in common if group <= holders[pair])),
            affected=len(group & hit),
            matching=len(group),
            chance=overlap_chance(len(devices), len(group), len(hit), len(group & hit)),
        )
        for group in groups
        if len(group & hit) >= 2
    ]
    traits.sort(key=lambda trait: (trait.chance, sorted(trait.attributes.items())))
    return [trait for trait in traits if trait.chance < 0.05][:limit]
