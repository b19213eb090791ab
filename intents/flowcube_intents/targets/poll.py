"""Device counters, polled by SNMP."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from flowcube_intents.data_model import Demand
from flowcube_intents.profiles import Binding, Fact, Profile, narrow
from flowcube_intents.secret import Secret
from flowcube_intents.targets.base import Collection, Source
from flowcube_intents.units import conversion
from flowcube_sketches.errors import InputError


class PollCollection(Collection):
    """It holds the profiles for every OS version, so that the poller follows an upgrade without an apply."""

    target: Literal["poll"] = "poll"
    vendor: str | None = None
    os_version: str | None = None
    """The inventory's, which counts only while the device does not tell its own."""
    profiles: tuple[Profile, ...]
    """By rising precedence, and cut to one counter."""

    def _covering(self, os_version: str | None) -> list[Profile]:
        return [profile for profile in self.profiles if profile.match.covers_version(os_version or self.os_version)]

    def binding(self, os_version: str | None) -> tuple[str, Binding] | None:
        """The name of the profile that has the counter under that version, and its entry."""
        found = [(each.profile, entry) for each in self._covering(os_version) for entry in each.counters.values()]
        return found[-1] if found else None

    def facts(self, os_version: str | None) -> dict[str, Fact]:
        return {name: fact for profile in self._covering(os_version) for name, fact in profile.facts.items()}


class SnmpSource(Source):
    """Version 2c takes a `community`. Version 3 takes a `user`, and its passwords."""

    address: str = Field(pattern=r"^[A-Za-z0-9_.:%-]+$", max_length=253, description="An IP address or a host name.")
    port: int = Field(default=161, ge=1, le=65535)
    community: Secret | None = None
    user: str | None = Field(default=None, min_length=1, max_length=32)
    auth: Literal["md5", "sha1", "sha224", "sha256", "sha384", "sha512"] = "sha256"
    auth_password: Secret | None = None
    privacy: Literal["des", "aes128", "aes192", "aes256", "aes192-cisco", "aes256-cisco"] = "aes128"
    privacy_password: Secret | None = None
    timeout: float = Field(default=2, ge=0.05, le=30, description="Seconds to wait for each answer.")

    @model_validator(mode="after")
    def _has_one_version(self) -> Self:
        if bool(self.community) == bool(self.user):
            raise ValueError("give either community (SNMP v2c) or user (SNMP v3)")
        if self.auth_password and not self.user:
            raise ValueError("auth_password is for SNMP v3; replace community with user")
        if self.privacy_password and not self.auth_password:
            raise ValueError("SNMP v3 has no privacy without authentication; add auth_password")
        return self

    def collect(
        self, demand: Demand, profiles: Sequence[Profile], vendor: str | None, os_version: str | None
    ) -> PollCollection | None:
        """None if no profile has the counter for this vendor."""
        narrowed = narrow(profiles, demand.model.counter or "", vendor)
        for profile in narrowed:
            for name, binding in profile.counters.items():
                try:
                    conversion(binding.unit, demand.model.unit)
                except InputError as error:
                    raise InputError(f"{name} in the profile {profile.profile}: {error}") from None
        collection = PollCollection(vendor=vendor, os_version=os_version, profiles=narrowed)
        covered = collection.binding(os_version) if os_version else any(profile.counters for profile in narrowed)
        return collection if covered else None
