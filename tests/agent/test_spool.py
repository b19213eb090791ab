import os

import pytest
from msgspec.structs import replace

from flowcube_agent.process.spool import DISK_BLOCK, Spool
from flowcube_agent.reporting.reporter import Reporter
from flowcube_agent.tally import Tally
from flowcube_collector.payloads import Entropy
from flowcube_sketches.errors import LimitError, UnavailableError
from tests.support.jobs import make_job
from tests.support.recording import RecordingPublisher

JOB = make_job(measure="total", key=())
REPORTS = [Reporter("run").of_tally(JOB, 10 * number, Tally(packets=number)) for number in range(5)]


def filled(folder, limit=2**20, dropped=None):
    spool = Spool(folder, limit, lambda *discard: dropped.append(discard))
    return spool, [spool.add([report]) for report in REPORTS]


def sent(spool):
    publisher = RecordingPublisher()
    while spool.waiting.is_set():
        spool.send(publisher)
    return publisher.reports


def test_reports_outlast_an_outage_and_a_restart(tmp_path):
    spool, durable = filled(tmp_path)
    assert all(durable)
    with pytest.raises(UnavailableError):
        spool.send(RecordingPublisher(UnavailableError("away")))
    assert sent(Spool(tmp_path, 2**20, None)) == REPORTS
    assert not list(tmp_path.iterdir())


def test_past_the_limit_the_oldest_are_dropped_and_counted(tmp_path):
    spool, _ = filled(tmp_path, 3 * DISK_BLOCK, dropped := [])
    assert dropped == [("local", "spool_full")] * 2
    assert sent(spool) == REPORTS[2:]


def full(descriptor):
    raise OSError(28, "No space left on device")


def test_a_full_disk_loses_nothing_but_is_not_called_durable(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", full)
    spool, durable = filled(tmp_path)
    assert not any(durable)
    assert sent(spool) == REPORTS


def test_what_waited_in_memory_is_written_once_there_is_room(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        spool, _ = filled(tmp_path)
    assert spool.add([])
    assert sent(Spool(tmp_path, 2**20, None)) == REPORTS


def test_a_report_that_contradicts_itself_takes_no_other_with_it(tmp_path):
    spool = Spool(tmp_path, 2**20, None)
    spool.add([replace(REPORTS[0], payload=Entropy(lower=2, estimate=1, upper=0)), *REPORTS[1:]])
    assert sent(spool) == REPORTS[1:]


def test_a_damaged_file_or_a_refused_report_holds_up_nothing(tmp_path):
    spool, _ = filled(tmp_path)
    min(tmp_path.iterdir()).write_bytes(b"\x91\xc4\x03abc")
    assert sent(spool) == REPORTS[1:]
    spool.add(REPORTS)
    spool.send(RecordingPublisher(LimitError("too large")))
    assert not spool.waiting.is_set()
