"""The agent with a source of steady traffic, and a server and a publisher that come and go."""

import threading
import time
from contextlib import contextmanager

import pytest

from flowcube_agent.batch import Batch
from flowcube_agent.process.agent import GRACE, Agent
from flowcube_agent.process.assignment import Assignment
from flowcube_agent.process.spool import Spool
from flowcube_collector.report import STATUS_INTENT
from flowcube_sketches.errors import ConflictError, UnavailableError
from tests.support.jobs import make_job
from tests.support.processes import eventually
from tests.support.recording import RecordingPublisher
from tests.support.traffic import traffic

JOB = make_job(every=1, memory=64 << 10)


class World:
    """The agent's server and its source."""

    def __init__(self, folder):
        self.folder, self.jobs, self.publisher, self.fed, self.fail_once = folder, [JOB], RecordingPublisher(), 0, False

    def fetch(self, known):
        if (jobs := self.jobs) is None:
            raise UnavailableError("the server is away")
        version = " ".join(job.hash for job in jobs)
        return Assignment(version=version, seed="1", jobs=None if known == version else jobs)

    def source(self, sink, seed):
        self.sink = sink
        return self

    def set_jobs(self, jobs):
        pass

    def run(self, stop):
        while not stop.wait(0.02):
            if self.fail_once:
                self.fail_once = False
                raise OSError("the source broke")
            self.sink.feed("local", "software", Batch(traffic(10, seconds=0, start=time.time())))
            self.fed += 10

    def agent(self):
        return Agent(self.folder, self.fetch, lambda: self.publisher, {"software": self.source}, 2**20)

    @contextmanager
    def running(self):
        stop, before = threading.Event(), self.fed
        thread = threading.Thread(target=self.agent().run, args=[stop])
        thread.start()
        try:
            eventually(lambda: self.fed > before)
            yield
        finally:
            stop.set()
            thread.join()

    def reports(self, intent=JOB.intent):
        return [report for report in self.publisher.reports if report.intent == intent]


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def test_it_follows_an_apply_restarts_a_source_and_reports_the_open_window_when_stopped(world):
    changed = make_job(every=3600, memory=32 << 10)
    with world.running():
        world.jobs, world.fail_once = [changed], True
        eventually(
            lambda: world.reports() and not world.fail_once and world.sink.running(time.time())["local"] == [changed]
        )
        fed = world.fed
        eventually(lambda: world.fed > fed)
    assert sum(report.packets for report in world.reports()) == world.fed
    assert (world.reports()[-1].job, world.reports()[-1].partial) == (changed.hash, True)
    assert world.reports(STATUS_INTENT)[-1].payload.jobs == {JOB.intent: changed.hash}


def test_a_window_that_ends_while_the_sources_wind_down_is_partial(world, monkeypatch):
    def slow_to_end(stop, run=world.run):
        run(stop)
        world.sink.feed("local", "software", Batch(traffic(1, seconds=0, start=time.time())))
        time.sleep(1.1)

    monkeypatch.setattr(world, "run", slow_to_end)
    with world.running():
        eventually(lambda: any(not report.partial for report in world.reports()))
    assert world.reports()[-1].partial


def test_why_a_job_does_not_run_is_shown_until_it_is_removed(world):
    world.jobs = [JOB, make_job(intent="by-as", key="src_as")]
    with world.running():
        assert "no geoip database" in world.sink.flush(time.time())[-1].payload.facts["problem.by-as"]
        world.jobs = [changed := make_job(every=1, memory=32 << 10)]
        eventually(lambda: world.sink.running(time.time())["local"] == [changed])
    assert world.reports(STATUS_INTENT)[-1].payload.facts == {}


def test_after_a_stall_sources_get_time_before_the_windows_close(world, monkeypatch):
    rounds = []

    def stalls_once(spool, reports):
        if not rounds:
            time.sleep(1.1 * GRACE)
        rounds.append(time.monotonic())

    monkeypatch.setattr(Spool, "add", stalls_once)
    with world.running():
        eventually(lambda: len(rounds) > 1)
    assert rounds[1] - rounds[0] >= GRACE


def test_it_runs_on_without_server_and_broker_and_catches_up(world):
    world.publisher.failure = UnavailableError("Kafka is away")
    with world.running():
        world.jobs = None
    assert not world.reports()
    with world.running():
        world.publisher.failure = None
        eventually(world.reports)
    assert sum(report.packets for report in world.reports()) == world.fed
    assert len({report.stream for report in world.reports()}) == 2


def test_a_second_agent_and_a_job_that_cannot_be_right_are_refused(world):
    world.jobs = [JOB, make_job("by-country", key="src_country")]
    with world.running(), pytest.raises(ConflictError, match="another agent"):
        world.agent().run(threading.Event())
    assert not world.reports("by-country")
    assert "geoip" in world.reports(STATUS_INTENT)[-1].payload.facts["problem.by-country"]
