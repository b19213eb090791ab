"""What the poller needs from a transport, and the columns that one poll has read through it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

MAX_TEXT = 1024

Value = int | float | str | bytes | None


class Session(Protocol):
    def walk(self, oid: str) -> Mapping[str, Value]:
        """Every value below an OID, by the rest of its own OID. The value of that very OID is under "".

        Raises `UnavailableError` if the device does not answer, `DeniedError` if it refuses the credentials,
        `LimitError` if it takes too long or has too many rows, and `InputError` if its answer cannot be decoded.
        """


class Column(NamedTuple):
    raw: dict[str, str]
    """Each value as text, by index."""
    kind: str
    """The values' type on the wire: integer, decimal, string, several joined by "+", or absent."""
    time: float
    """When it was read, on the monotonic clock."""


_KINDS = {int: "integer", float: "decimal", str: "string", bytes: "string"}


def _text(value: Value) -> str:
    """Octets that are not text, such as a MAC address, are written in hex."""
    if not isinstance(value, bytes):
        return str(value)[:MAX_TEXT]
    text = value.removesuffix(b"\0").decode(errors="replace")
    readable = "".join(text.split()).isprintable() and ("\ufffd" not in text or len(value) > 16)
    return (text if readable else value.hex(":"))[:MAX_TEXT]


class Columns(dict[str, Column]):
    """One poll's columns by OID. Each is read when it is first asked for, and so only once."""

    def __init__(self, session: Session, clock: Callable[[], float]) -> None:
        self._session = session
        self._clock = clock

    def __missing__(self, oid: str) -> Column:
        started = self._clock()
        values = {index: value for index, value in self._session.walk(oid).items() if value is not None}
        kind = "+".join(sorted({_KINDS[type(value)] for value in values.values()})) or "absent"
        self[oid] = Column({index: _text(value) for index, value in values.items()}, kind, started)
        return self[oid]
