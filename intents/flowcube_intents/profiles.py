"""Vendor detail: where a device keeps each counter and fact, and in what form."""

import operator
import re
from collections.abc import Callable, Iterable
from functools import cached_property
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


def _check_oid(text: str) -> str:
    oid = text.strip().removeprefix(".")
    if not re.fullmatch(r"[0-2](\.[0-9]{1,10}){1,127}", oid) or max(map(int, oid.split("."))) >= 2**32:
        raise InputError(f"{text[:60]!r} is not a numeric OID, such as 1.3.6.1.2.1.1.1.0; `snmptranslate -On` gives it")
    return oid


def _check_pattern(text: str) -> str:
    try:
        groups = re.compile(text).groups
    except re.error as error:
        raise InputError(f"not a regular expression: {error}") from None
    if groups != 1:
        raise InputError(f"the pattern has {groups} groups; put one pair of parentheses around the value")
    return text


Oid = Annotated[str, AfterValidator(_check_oid)]


class Match(Model):
    """Which devices a profile is for. With neither field, all of them."""

    vendor: Annotated[str, AfterValidator(str.lower)] | None = None
    os_version: Annotated[str, AfterValidator(_check_versions)] | None = None
    """`4.10` also covers 4.10.2. Ranges are written `>=4.10, <5`."""

    @cached_property
    def limits(self) -> list[tuple[str, _Version]]:
        return [(sign, _version(text)) for sign, text in _CLAUSE.findall(self.os_version or "")]

    def covers_vendor(self, vendor: str | None) -> bool:
        return self.vendor in (None, (vendor or "").lower())

    def covers_version(self, os_version: str | None) -> bool:
        if not os_version:
            return not self.limits
        return all(_COMPARISONS[sign](_version(os_version)[: len(limit)], limit) for sign, limit in self.limits)


class Fact(Model):
    """How to read a value, or each value of a table's column."""

    oid: Oid
    parser: Literal["integer", "decimal", "text"] = "text"
    pattern: Annotated[str, AfterValidator(_check_pattern)] | None = Field(
        default=None, description="A regular expression whose one group cuts the value out of a longer text."
    )


class Binding(Fact):
    """How to read a counter."""

    parser: Literal["integer", "decimal"] = "integer"
    kind: Literal["counter", "gauge"] = "counter"
    width: Annotated[Literal[32, 64], BeforeValidator(int)] = 64
    unit: Unit
    names: Oid | None = Field(default=None, description="The column that names each row, such as ifName.")
    resets: Oid | None = Field(default=None, description="A column that changes whenever a row's counters restart.")


class Profile(Model):
    profile: Name
    match: Match = Match()
    counters: dict[Name, Binding] = Field(default_factory=dict)
    facts: dict[Name, Fact] = Field(default_factory=dict)

    @cached_property
    def precedence(self) -> tuple[object, ...]:
        """Of two profiles that define one name for a device, the one that is greater here is used."""
        first = max((limit for sign, limit in self.match.limits if "<" not in sign), default=[])
        ends = [limit for sign, limit in self.match.limits if ">" not in sign]
        ends_sooner = [(-number, word) for number, word in min(ends, default=[])]
        return bool(self.match.vendor), not self.profile.startswith("builtin-"), first, ends_sooner


def narrow(profiles: Iterable[Profile], counter: str, vendor: str | None) -> tuple[Profile, ...]:
    """What the profiles say of one counter and of the facts on a vendor's devices, by rising precedence."""
    kept: list[Profile] = []
    for whole in sorted(profiles, key=lambda profile: (profile.precedence, profile.profile)):
        counters = {name: binding for name, binding in whole.counters.items() if name == counter}
        if not whole.match.covers_vendor(vendor) or not (counters or whole.facts):
            continue
        for rival in kept:
            shared = (rival.counters.keys() & counters.keys()) | (rival.facts.keys() & whole.facts.keys())
            if shared and rival.precedence == whole.precedence:
                raise InputError(
                    f"the profiles {rival.profile} and {whole.profile} both define {min(shared)} for the same devices; "
                    "narrow the match of one"
                )
        kept.append(whole.replace(counters=counters))
    return tuple(kept)
