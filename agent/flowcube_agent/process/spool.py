"""Reports on their way out. They are on disk until the publisher confirms them, so no outage or crash loses one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock

import msgspec

from flowcube_agent import metrics
from flowcube_collector import wire
from flowcube_collector.publisher import Publisher
from flowcube_collector.report import Report
from flowcube_intents.files import write_durably
from flowcube_sketches.errors import InputError, LimitError

SEND_BYTES = 8 << 20
"""About how much is published between two flushes."""
MEMORY_BYTES = 64 << 20
"""The limit while the disk refuses writes."""
DISK_BLOCK = 4096

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Entry:
    """The reports of one `add`. `unwritten` holds them if the disk would not."""

    size: int
    unwritten: bytes | None = None


class Spool:
    """A queue of numbered files. `discard` is told the device and the reason of each report that has to be dropped."""

    def __init__(self, folder: Path, limit: int, discard: Callable[[str, str], None]) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._limit, self._discard = folder, limit, discard
        files = sorted(folder.glob("[0-9]" * 16))
        self._entries = {int(file.name): _Entry(_on_disk(file.stat().st_size)) for file in files}
        self._next = max(self._entries, default=0) + 1
        self._size = sum(entry.size for entry in self._entries.values())
        self._unwritten = 0
        self._lock = Lock()
        self.waiting = Event()
        """Set while there is something to send."""
        self._announce()

    def add(self, reports: Sequence[Report]) -> bool:
        """Queue reports. True if they and all before them are on disk."""
        messages = []
        for report in reports:
            try:
                messages.append(wire.encode(report))
            except InputError as error:
                self._refuse(report, error)
        with self._lock:
            if self._unwritten:
                with suppress(OSError):
                    self._write_held()
            if messages:
                self._append(msgspec.msgpack.encode(messages))
                while self._size > self._limit or self._unwritten > MEMORY_BYTES:
                    self._drop_oldest()
                self._announce()
            return not self._unwritten

    def send(self, publisher: Publisher) -> None:
        """Publish some of the oldest reports, and forget them once that is confirmed."""
        with self._lock:
            chosen, size = {}, 0
            for number, entry in self._entries.items():
                chosen[number] = self._read(number)
                if (size := size + entry.size) >= SEND_BYTES:
                    break
        for reports in chosen.values():
            for report in reports:
                try:
                    publisher.publish([report])
                except InputError as error:
                    self._refuse(report, error)
        try:
            publisher.flush()
        except LimitError as error:  # Sending it again would only hold up all later reports.
            log.error("a report is dropped: %s", error)
            metrics.DISCARDS.labels("report_refused").inc()
        metrics.REPORTS.inc(sum(map(len, chosen.values())))
        with self._lock:
            for number in chosen.keys() & self._entries.keys():
                self._remove(number)
            self._announce()

    def _append(self, data: bytes) -> None:
        number, self._next = self._next, self._next + 1
        entry = _Entry(_on_disk(len(data)))
        try:
            write_durably(self._file(number), data)
        except OSError as error:
            metrics.FAILURES.labels("spool").inc()
            log.error("cannot write to %s, so reports wait in memory: %s", self._folder, error.strerror)
            entry = _Entry(entry.size, data)
            self._unwritten += entry.size
        self._entries[number] = entry
        self._size += entry.size

    def _write_held(self) -> None:
        """Move what waits in memory to the disk, which may have room again."""
        for number, entry in self._entries.items():
            if entry.unwritten:
                write_durably(self._file(number), entry.unwritten)
                self._entries[number] = _Entry(entry.size)
                self._unwritten -= entry.size

    def _read(self, number: int) -> list[Report]:
        """A message that cannot be read takes no other with it."""
        reports = []
        with self._counting_damage(number):
            data = self._entries[number].unwritten or self._file(number).read_bytes()
            for message in msgspec.msgpack.decode(data, type=list[bytes]):
                with self._counting_damage(number):
                    reports.append(wire.decode(message))
        return reports

    @contextmanager
    def _counting_damage(self, number: int) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, InputError, msgspec.DecodeError) as error:
            log.error("a report in %s is lost: %s", self._file(number), error)
            metrics.DISCARDS.labels("spool_damaged").inc()

    def _drop_oldest(self) -> None:
        over_limit = self._size > self._limit
        oldest = next(number for number, entry in self._entries.items() if over_limit or entry.unwritten)
        for report in self._read(oldest):
            self._discard(report.device, "spool_full")
        self._remove(oldest)

    def _remove(self, number: int) -> None:
        entry = self._entries.pop(number)
        self._size -= entry.size
        if entry.unwritten:
            self._unwritten -= entry.size
        else:
            self._file(number).unlink(missing_ok=True)

    def _refuse(self, report: Report, error: InputError) -> None:
        log.error("a report of %s on %s is dropped: %s", report.intent, report.device, error)
        self._discard(report.device, "report_refused")

    def _announce(self) -> None:
        metrics.SPOOL_BYTES.set(self._size)
        (self.waiting.set if self._entries else self.waiting.clear)()

    def _file(self, number: int) -> Path:
        return self._folder / f"{number:016}"


def _on_disk(size: int) -> int:
    return -(-size // DISK_BLOCK) * DISK_BLOCK
