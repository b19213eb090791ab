"""One job's readings from poll to poll: which earlier value, if any, each new one may be compared with."""

from collections import Counter
from typing import NamedTuple

from flowcube_agent.snmp.columns import Columns
from flowcube_collector.payloads import Reading
from flowcube_intents.jobs import Job
from flowcube_intents.profiles import Binding
from flowcube_intents.readings import figure


class _Row(NamedTuple):
    place: str
    """Its index in the table."""
    raw: str
    reset_mark: str


def _rows(columns: Columns, binding: Binding) -> dict[str, _Row]:
    """By name, which outlasts the renumbering of interfaces. A row without a name of its own goes by its index."""
    raws = columns[binding.oid].raw
    names = columns[binding.names].raw if binding.names else {}
    marks = columns[binding.resets].raw if binding.resets else {}
    uses = Counter(names.values())
    rows = {}
    for index, raw in raws.items():
        name = names.get(index)
        instance = index if not name else name if uses[name] == 1 else f"{name}#{index}"
        rows[instance] = _Row(index, raw, marks.get(index, ""))
    return rows


class Series:
    """It outlives edits of its job: only another OID, or another run of the device, breaks the chain of values."""

    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}
        self._oid = ""
        self._run: object = None
        self._time = 0.0

    def read(self, columns: Columns, job: Job, binding: Binding, run: object) -> list[Reading]:
        """`run` is anything that changes when the device restarts."""
        rows, time = _rows(columns, binding), columns[binding.oid].time
        earlier = self._rows if binding.oid == self._oid else {}
        seconds = round(time - self._time, 6) if earlier else 0.0
        readings = []
        for instance, row in rows.items():
            before = earlier.get(instance)
            broken = "" if before is None else "reboot" if run != self._run else _discontinuity(before, row)
            previous = before.raw if before and not broken else ""
            value, problem = figure(binding, row.raw, previous, seconds, unit=job.unit, every=job.every)
            if broken and problem == "first_poll":
                problem = broken
            readings.append(Reading(job.counter or "", instance, row.raw, previous, seconds, value, problem))
        self._rows, self._oid, self._run, self._time = rows, binding.oid, run, time
        return readings


def _discontinuity(before: _Row, row: _Row) -> str:
    return "reindexed" if before.place != row.place else "reset" if before.reset_mark != row.reset_mark else ""
