"""Telling a webhook and Alertmanager about alerts: at least once, in order, and over restarts."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct
from prometheus_client import Counter

from flowcube_cube.alerts import Alert
from flowcube_cube.change import Change
from flowcube_cube.memory import Memory
from flowcube_cube.settings import AlertSettings, Receiver
from flowcube_intents.secret import Secret
from flowcube_sketches.errors import DeniedError

MAX_WAITING = 10_000
_PER_REQUEST = 100
_LONGEST_PAUSE = 300
_REPEAT = 60
"""Alertmanager takes an alert as resolved unless it hears of it again."""
_NEVER_ACCEPTED = (400, 413, 422)

_log = logging.getLogger(__name__)
_outcomes = Counter("flowcube_notifications", "Notifications, by what became of them.", ["receiver", "outcome"])
Message = dict[str, Any]


class Outbox(Struct):
    waiting: list[Message] = []
    failures: int = 0
    retry_at: float = 0
    repeat_at: float = 0


class Notifier:
    def __init__(self, settings: AlertSettings, directory: Path, memory: Memory) -> None:
        self._receivers: dict[str, Receiver] = {name: receiver for name, receiver in settings if receiver}
        self._directory = directory
        self._memory = memory

    def alert(self, alert: Alert) -> None:
        """Queue word that an alert fired or resolved."""
        status = "resolved" if alert.resolved else "firing"
        self._queue("webhook", {"status": status, **alert.model_dump(mode="json")})
        self._queue("alertmanager", _alertmanager_form(alert))

    def flag(self, change: Change) -> None:
        """Queue word that a rule now reads data that may hide what it watches for."""
        named = {"intent": change.intent, "rule": change.entity.partition("/")[2], "device": change.device}
        summary = change.dependencies[0].detail
        self._queue("webhook", {"status": "flagged", "id": change.id, **named, "summary": summary})
        labels = {"alertname": "FlowcubeRuleFlagged", "severity": "warning", **named}
        self._queue("alertmanager", {"labels": labels, "annotations": {"summary": summary, "id": change.id}})

    def deliver(self, now: float, firing: Callable[[], Sequence[Alert]]) -> None:
        """Send what is due. A receiver that fails is tried again after 2, 4, 8 and at most 300 seconds."""
        for name in self._receivers:
            outbox = self._memory.get(Outbox, name)
            if name == "alertmanager" and now >= outbox.repeat_at and not outbox.waiting:
                outbox.waiting, outbox.repeat_at = [_alertmanager_form(alert) for alert in firing()], now + _REPEAT
            while outbox.waiting and now >= outbox.retry_at:
                batch = outbox.waiting[:_PER_REQUEST]
                outcome = self._post(name, batch)
                _outcomes.labels(name, outcome).inc(len(batch))
                if outcome == "failed":
                    outbox.failures += 1
                    outbox.retry_at = now + min(2**outbox.failures, _LONGEST_PAUSE)
                else:
                    outbox.waiting, outbox.failures = outbox.waiting[len(batch) :], 0

    def _queue(self, name: str, message: Message) -> None:
        if name in self._receivers:
            waiting = self._memory.get(Outbox, name).waiting
            waiting.append(message)
            if len(waiting) > MAX_WAITING:
                del waiting[0]
                _outcomes.labels(name, "overflowed").inc()

    def _post(self, name: str, batch: list[Message]) -> str:
        import httpx  # Only those who configure a receiver wait for it to load.

        receiver = self._receivers[name]
        try:
            url = receiver.url.reveal(self._directory) if isinstance(receiver.url, Secret) else str(receiver.url)
            headers = {"Authorization": f"Bearer {receiver.token.reveal(self._directory)}"} if receiver.token else {}
            if name == "alertmanager":
                status = httpx.post(f"{url.rstrip('/')}/api/v2/alerts", json=batch, headers=headers).status_code
            else:
                status = httpx.post(url, json={"notifications": batch}, headers=headers).status_code
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, DeniedError) as error:
            # An HTTP error's own text may quote the address or the token.
            _log.warning(
                "cannot notify the %s: %s", name, error if type(error) is DeniedError else type(error).__name__
            )
            return "failed"
        if status >= 300:
            _log.warning("the %s answered %d to %d notifications", name, status, len(batch))
        return "sent" if status < 300 else "refused" if status in _NEVER_ACCEPTED else "failed"


def _alertmanager_form(alert: Alert) -> Message:
    labels = {"alertname": alert.rule, **alert.model_dump(include={"intent", "severity", "owner", "device"})}
    related = "\n".join(f"{mark.time:%FT%TZ} {mark.change.summary()}" for mark in alert.related)
    times: dict[str, datetime | None] = {"startsAt": alert.started, "endsAt": alert.resolved}
    return {
        "labels": {name: str(value) for name, value in (labels | alert.key).items() if value != ""},
        "annotations": {"summary": alert.summary, "related_changes": related, "id": alert.id},
        **{name: time.isoformat() for name, time in times.items() if time},
    }
