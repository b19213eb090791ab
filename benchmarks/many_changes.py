"""A workspace whose cube holds the demo's day among 15 million other changes, which are made in SQL."""

import shutil
from pathlib import Path

from benchmarks.harness import INPUTS
from flowcube.simulation.demo import build_demo
from flowcube.simulation.trials import fresh_installation
from flowcube_collector.migrate import MIGRATIONS
from flowcube_collector.store import Store
from flowcube_cube.record import last_sequence
from flowcube_intents.model import digest

CHANGES = 15_000_000
END = 1_767_225_600
DAYS = 30
_PER_INSERT = 1_000_000

# Each thousand rows are one changeset and what is observed meanwhile: an edit (place 0), its data model (1) and
# collection model (2), 400 jobs, the 400 switches to them, and 197 changes on devices. Of those, every tenth is a
# fault that depends on the row before it. One changeset in 100 is to an intent of the demo, on other devices.
_ROWS = """
INSERT INTO changes (
    time, id, sequence, kind, entity, property, layer, origin, class, before, after, changeset, actor, reason, intent,
    device, version, attributes,
    dependencies.cause, dependencies.relation, dependencies.evidence, dependencies.score, dependencies.detail
)
WITH
    n -> {start:UInt64} + intDiv(n, 1000) * {pace:UInt64} + if(n % 1000 < 403, 0, n % 1000 * 100) AS stamp,
    n -> lower(concat(right(hex(stamp(n)), 11), '-', leftPad(hex(intHash64(n)), 16, '0'))) AS id_of,
    intDiv(number, 1000) AS block,
    number % 1000 AS place,
    multiIf(place < 3, place + 1, place < 403, 4, place < 803, 5, place % 10 = 0, 6, 7 + intHash32(number) % 3) AS sort,
    if(sort < 6, intHash32(block) + (place - 3) % 400, intHash32(number - (sort = 6))) % 10000 AS host,
    multiIf(sort <= 4, number - place + least(place - 1, 2), sort = 5, number - 400, number - 1) AS parent,
    sort BETWEEN 2 AND 6 AS linked,
    if(block % 100 = 0, ['fan-in', 'cpu', 'uplink'][block % 3 + 1], concat('intent-', block % 100)) AS measured,
    if(sort < 4, '', concat('switch-', toString(host))) AS name
SELECT
    fromUnixTimestamp64Milli(toInt64(stamp(number)), 'UTC'), id_of(number), number + {sequence:UInt64},
    ['intent', 'data_model', 'collection_model', 'job', 'job', 'value', 'device', 'device', 'link'][sort],
    multiIf(sort < 6, measured, sort = 6, 'in_errors', sort = 9, concat(name, ':1 -- spine:', toString(host)), name),
    ['measure.every', 'every', 'memory', 'every', 'running', 'type', 'os_version', 'revision', 'lldp'][sort],
    multiIf(sort = 1, 'application', sort IN (2, 6), 'device', sort = 9, 'network', 'collection'),
    multiIf(sort = 1, 'declared', sort < 5, 'compiled', 'observed'),
    if(sort < 7, ['operational', 'accuracy', 'breaking'][block % 3 + 1], 'operational'),
    if(sort = 5, lower(hex(intHash64(number + 1))), concat(toString(block % 60), 's')),
    multiIf(sort = 5, hex(intHash64(parent)), sort = 9, ['seen', 'gone'][block % 2 + 1], concat('4.', block % 40)),
    if(sort < 6, concat('bulk-', toString(block)), ''),
    if(sort < 6, concat('team-', toString(block % 25)), ''),
    if(sort < 6, concat('Ticket ', toString(block), ': tune what is collected'), ''),
    if(sort < 7, measured, ''), name,
    multiIf(sort = 4, lower(hex(intHash64(number))), sort = 5, lower(hex(intHash64(parent))), ''),
    if(sort < 4, map(), map(
        'vendor', concat('vendor-', host % 6), 'os_version', concat('4.', (host + intDiv(block, 4000)) % 40),
        'role', ['leaf', 'spine', 'edge'][host % 3 + 1], 'site', concat('site-', toString(intDiv(host, 100))),
        'rack', concat('rack-', toString(intDiv(host, 20))))),
    if(linked, [id_of(toUInt64(parent))], []),
    if(linked, [if(sort = 6, 'correlation', 'derivation')], []),
    if(linked, [multiIf(sort < 5, 'compiler', sort = 5, 'version', 'inferred')], []),
    if(linked, [1.], []), if(linked, [''], [])
FROM numbers({first:UInt64}, {count:UInt64})
SETTINGS max_execution_time = 0, max_memory_usage = 0
"""
_LINKS = """
INSERT INTO change_links SELECT arrayJoin(dependencies.cause), id FROM changes WHERE sequence >= {sequence:UInt64}
SETTINGS max_execution_time = 0, max_memory_usage = 0
"""


def workspace() -> Path:
    """Built once for each schema, and kept."""
    schema = digest(_ROWS, [file.read_text() for file in sorted(MIGRATIONS.glob("*.sql"))])
    directory = INPUTS / "many-changes"
    if not (directory / schema).exists():
        shutil.rmtree(directory, ignore_errors=True)
        with fresh_installation(directory) as installation:
            build_demo(installation, END)
            _fill(installation.store)
        (directory / schema).touch()
    return directory


def _fill(store: Store) -> None:
    span = DAYS * 86400 * 1000
    layout = {"start": END * 1000 - span, "pace": span // (CHANGES // 1000), "sequence": last_sequence(store) + 1}
    for first in range(0, CHANGES, _PER_INSERT):
        store.execute(_ROWS, layout | {"first": first, "count": _PER_INSERT})
    store.execute(_LINKS, layout)
    # As background merges would leave them, and so that none runs during the measurement.
    for table in ("changes", "change_links"):
        store.execute(f"OPTIMIZE TABLE {table} FINAL SETTINGS max_execution_time = 0")
