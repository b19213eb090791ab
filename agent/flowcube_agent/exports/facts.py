"""An exporter's templates and sampling rates, as facts of its status. The change cube records when they differ."""

from flowcube_agent.exports.knowledge import Known
from flowcube_agent.exports.rates import Scope
from flowcube_agent.exports.templates import Template
from flowcube_intents.model import digest

MAX_FACTS = 1024
RATE_MEMORY = 300_000
"""For how many milliseconds a rate counts as in use after its last record."""


class Facts:
    def __init__(self, known: Known) -> None:
        self._announced: dict[str, str] = {}
        self._applied: dict[float, int] = {}
        self.announcements = 0
        """How many templates and rates have been new or different."""
        for key, knowledge in known.items():
            for number, template in knowledge.templates.items():
                self.template(key.domain, number, template)
            for scope, rate in knowledge.rates.items():
                self.rate(key.domain, scope, rate)

    def template(self, domain: int, number: int, template: Template) -> None:
        self._announce(f"template.{domain}.{number}", f"{len(template.fields)} fields, {digest(template.fields)[:8]}")

    def rate(self, domain: int, scope: Scope, rate: float) -> None:
        kind, number = scope
        self._announce(f"sampling_rate.{domain}" + ("" if kind == "all" else f".{kind}{number}"), f"{rate:.10g}")

    def _announce(self, name: str, text: str) -> None:
        self.announcements += 1
        if name in self._announced or len(self._announced) < MAX_FACTS:
            self._announced[name] = text

    def applied(self, rate: float, now: int) -> None:
        """Records were scaled by a rate, or by none if it is 0."""
        recent = {each: time for each, time in self._applied.items() if abs(now - time) < RATE_MEMORY}
        self._applied = recent | {rate: now}

    def current(self) -> dict[str, str]:
        known = sorted(filter(None, self._applied))
        words = [" to ".join(dict.fromkeys(f"{rate:.10g}" for rate in (known[0], known[-1])))] if known else []
        words += ["unknown"] * (0 in self._applied)
        return self._announced | ({"sampling_rate": " and ".join(words)} if words else {})
