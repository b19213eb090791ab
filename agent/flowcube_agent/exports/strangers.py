"""Exporters that are in no job's inventory entry. They are listed, and their flows are not counted."""

import logging
from collections.abc import Container

from flowcube_agent.exports.datagrams import SessionKey, Version
from flowcube_agent.source import Sink
from flowcube_intents.addresses import unpack_address

DEVICE = "_unknown"
"""The name under which their status is reported."""
MAX_LISTED = 256
LISTED_SECONDS = 3600

_PROTOCOLS = {1: "sFlow", 5: "NetFlow v5", 9: "NetFlow v9", 10: "IPFIX"}

log = logging.getLogger(__name__)


class Strangers:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._heard: dict[bytes, float] = {}
        self._datagrams = 0

    def note(self, key: SessionKey, datagrams: int, now: float) -> None:
        self._datagrams += datagrams
        if key.address in self._heard:
            self._heard[key.address] = now
        elif key.version != Version.NONE and len(self._heard) < MAX_LISTED:
            self._heard[key.address] = now
            address = str(unpack_address(key.address))
            entry = f'exporter-{address.replace(":", "-")}: {{export: {{address: "{address}"}}}}'
            self._sink.observe(DEVICE, {f"unknown_exporter.{address}": entry})
            log.warning("not counting %s from %s; add to the inventory: %s", _PROTOCOLS[key.version], address, entry)

    def review(self, now: float, known: Container[bytes]) -> None:
        if self._datagrams:
            self._sink.discard(DEVICE, "unknown_exporter", self._datagrams)
            self._datagrams = 0
        for address in [each for each, heard in self._heard.items() if each in known or now - heard > LISTED_SECONDS]:
            del self._heard[address]
            self._sink.observe(DEVICE, {f"unknown_exporter.{unpack_address(address)}": None})
