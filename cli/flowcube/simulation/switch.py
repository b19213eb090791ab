"""A switch as SNMP shows it, with the faults that a release of its software may bring."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from flowcube_agent.snmp.columns import Value
from flowcube_agent.snmp.poller import SYS_DESCR, SYS_UPTIME

IF_NAME = "1.3.6.1.2.1.31.1.1.1.1"
IN_OCTETS = "1.3.6.1.2.1.31.1.1.1.6"
IN_ERRORS = "1.3.6.1.2.1.2.2.1.14"
CPU = "1.3.6.1.2.1.25.3.3.1.2"
LLDP_LOCAL_PORT = "1.0.8802.1.1.2.1.3.7.1.3"
LLDP_REMOTE_DEVICE = "1.0.8802.1.1.2.1.4.1.1.9"
LLDP_REMOTE_PORT = "1.0.8802.1.1.2.1.4.1.1.7"
CONFIG_REVISION = "1.3.6.1.4.1.32473.1.1.0"
"""Under the enterprise number that is reserved for documentation."""
SUB_SWITCHES = 8


class Quirk(Enum):
    PORTS_AS_TEXT = auto()
    NO_ERROR_COUNTERS = auto()
    MEAN_CPU = auto()
    KIBIBYTES = auto()


@dataclass
class Switch:
    name: str
    role: str
    site: str
    vendor: str
    os_version: str
    random: random.Random
    booted: float
    now: float = 0
    neighbours: dict[int, tuple[str, int]] = field(default_factory=dict)
    unplugged: set[int] = field(default_factory=set)
    quirks: set[Quirk] = field(default_factory=set)
    revision: int = 1
    octets: int = 0
    errors: int = 0
    load: float = 0
    """Percent of CPU, on top of its usual work."""
    cpu_rows: int = 1
    """It shows the busiest sub-switch, or several."""

    def restart(self) -> None:
        self.booted, self.octets, self.errors = self.now, 0, 0

    def upgrade(self, os_version: str, *quirks: Quirk) -> None:
        self.os_version = os_version
        self.quirks.update(quirks)
        self.restart()

    def walk(self, oid: str) -> Mapping[str, Value]:
        """What makes it a `Session` for the real poller."""
        if oid == SYS_UPTIME:
            return {"": int((self.now - self.booted) * 100)}
        if oid == SYS_DESCR:
            return {"": f"{self.vendor.title()} Network OS, Version {self.os_version}"}
        if oid == CONFIG_REVISION:
            return {"": self.revision}
        if oid == IF_NAME:
            return {"1": "uplink"}
        if oid == IN_OCTETS:
            return {"1": self.octets // 1024 if Quirk.KIBIBYTES in self.quirks else self.octets}
        if oid == IN_ERRORS:
            self.errors += self.random.random() < 0.2
            return {} if Quirk.NO_ERROR_COUNTERS in self.quirks else {"1": self.errors}
        if oid == CPU:
            return self._cpu()
        return self._lldp(oid) if self.neighbours else {}

    def _cpu(self) -> Mapping[str, Value]:
        levels = [min(max(self.random.gauss(36, 7) + self.load, 1), 100)]
        levels += [self.random.gauss(6, 0.7) for _ in range(SUB_SWITCHES - 1)]
        shown = [sum(levels) / len(levels)] if Quirk.MEAN_CPU in self.quirks else levels[: self.cpu_rows]
        return {str(row): round(level) for row, level in enumerate(shown, 1)}

    def _lldp(self, oid: str) -> Mapping[str, Value]:
        if oid == LLDP_LOCAL_PORT:
            as_text = Quirk.PORTS_AS_TEXT in self.quirks
            return {str(port): f"{port}.0.0" if as_text else port for port in self.neighbours}
        if oid in (LLDP_REMOTE_DEVICE, LLDP_REMOTE_PORT):
            column = oid == LLDP_REMOTE_PORT
            return {f"0.{port}.1": far[column] for port, far in self.neighbours.items() if port not in self.unplugged}
        return {}
