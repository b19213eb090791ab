"""Vendor detail: where a device keeps each counter, and in what form."""

import operator
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from flowcube_intents.model import Model, Name
from flowcube_intents.units import Unit
from flowcube_sketches.errors import InputError

BUILT_IN = Path(__file__).with_name("builtin_profiles")
"""Profiles that ship with flowcube. A workspace's own profile of the same name replaces one."""

_Version = list[tuple[int, str]]
_COMPARISONS: dict[str, Callable[[_Version, _Version], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "": operator.eq,
}
_CLAUSE = re.compile(r"(>=|<=|>|<|)\s*(\w[\w.()-]*)")


def _version(text: str) -> _Version:
    """Numbers compare as numbers, so 4.10 follows 4.9."""
    return [(int(digits or -1), word) for digits, word in re.findall(r"([0-9]{1,18})|([a-z]+)", text.lower())]


def _check_versions(text: str) -> str:
    clauses = [_CLAUSE.fullmatch(clause.strip()) for clause in text.split(",")]
    if not all(clauses):
        raise InputError(f"cannot read {text!r}; write a version such as 4.10, or a range such as '>=4.10, <5'")
    return ", ".join(sorted(clause[1] + clause[2] for clause in clauses if clause))


class Match(Model):
    """Which devices a profile is for. With neither field, all of them."""

    vendor: Annotated[str, AfterValidator(str.lower)] | None = None
    os_version: Annotated[str, AfterValidator(_check_versions)] | None = None
    """`4.10` also covers 4.10.2. Ranges are written `>=4.10, <5`."""

    def covers(self, vendor: str | None, os_version: str | None) -> bool:
        if self.vendor and self.vendor != (vendor or "").lower():
            return False
        if not self.os_version or not os_version:
            return not self.os_version
        wanted = [(sign, _version(text)) for sign, text in _CLAUSE.findall(self.os_version)]
        return all(_COMPARISONS[sign](_version(os_version)[: len(limit)], limit) for sign, limit in wanted)


class Reading(Model):
    """How to read one counter."""

    oid: str = Field(pattern=r"^[0-9]+(\.[0-9]+)+$")
    kind: Literal["counter", "gauge"] = "counter"
    width: Annotated[Literal[32, 64], BeforeValidator(int)] = 64
    parser: Literal["integer", "decimal"] = "integer"
    unit: Unit


class Profile(Model):
    profile: Name
    match: Match = Match()
    counters: dict[Name, Reading]


def find_reading(
    profiles: Iterable[Profile], counter: str, vendor: str | None, os_version: str | None
) -> tuple[str, Reading] | None:
    """The most specific profile that has the counter for such a device, and its entry."""
    ranked: dict[tuple[bool, bool], list[Profile]] = {}
    for profile in profiles:
        if counter in profile.counters and profile.match.covers(vendor, os_version):
            ranked.setdefault((bool(profile.match.vendor), bool(profile.match.os_version)), []).append(profile)
    if not ranked:
        return None
    best, *rivals = ranked[max(ranked)]
    if rivals:
        raise InputError(
            f"the profiles {best.profile} and {rivals[0].profile} both define {counter} for such a device; "
            "narrow the match of one"
        )
    return best.profile, best.counters[counter]
