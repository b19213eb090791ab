"""A bank becomes the report that software would have made of the same packets."""

from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from flowcube_agent.batch import SECOND, Batch
from flowcube_agent.replay import replay
from flowcube_agent.sources.p4 import Courier
from flowcube_collector.wire import encode
from flowcube_intents.keys import parse_key
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.ledger import Ledger
from flowcube_p4.window import decode
from tests.p4.traffic import Expected, rows_of, skewed
from tests.support.jobs import make_job

START = 1_800_000_000
TRAFFIC = {START: skewed(300, seed=6), START + 10: skewed(400, seed=7)}
KEY = parse_key("dst_ip,dst_port")


def from_switch(job):
    reports = []
    courier = Courier(lambda: SimpleNamespace(publish=reports.extend, flush=lambda: None))
    for start, frames in TRAFFIC.items():
        counted, times = Expected(job, frames), {"opened": 1000 * start, "closed": 1000 * (start + 10), "every": 10_000}
        cells = np.array(counted.cells(seed=1) if job.key else [], np.uint64)
        courier(decode(job, Ledger(seed=1, packets=counted.packets, bytes=counted.bytes, **times), cells))
    return reports


def from_software(job):
    batches = [Batch(rows_of(frames)) for frames in TRAFFIC.values()]
    for start, batch in zip(TRAFFIC, batches, strict=True):
        batch.rows["time"] = start * SECOND
    return list(replay([job], batches, seed=1))


def content(report):
    """Rows in any order, since equal counts may be ranked either way."""
    payload = msgspec.structs.asdict(report.payload)
    keys = np.frombuffer(payload.pop("keys", b""), "V18").tolist()
    rows = zip(keys, *(column.tolist() for column in payload.values() if isinstance(column, np.ndarray)), strict=True)
    same = ("window", "every", "meaning", "key", "unit", "packets", "bytes", "gap", "partial", "slack")
    return [getattr(report, name) for name in same], type(report.payload), sorted(rows)


@pytest.mark.parametrize(
    "model",
    [
        {"measure": "top", "key": KEY},
        {"measure": "top", "key": KEY, "weight": "packets"},
        {"measure": "total", "key": ()},
        {"measure": "changes", "key": KEY},
        {"measure": "flows", "key": KEY, "flows": [("192.0.2.1", "80"), ("2001:db8::99", "1")]},
    ],
)
def test_each_measure_reads_as_in_software(model):
    ours, theirs = from_switch(make_job(source=P4Source(address="[::1]:1"), **model)), from_software(make_job(**model))
    assert [content(report) for report in ours] == [content(report) for report in theirs]
    assert ours[-1].packets == 400
    assert all(report.live and encode(report) for report in ours)
