"""The agent's source on a real switch, while things go wrong."""

import itertools
import time
from contextlib import contextmanager
from threading import Thread

from flowcube_p4.connection import Connection
from flowcube_p4.keeper import Keeper
from flowcube_p4.status import status
from tests.p4.rig import tiny_job
from tests.p4.traffic import Expected, skewed
from tests.support.processes import eventually

FRAMES = skewed(200, seed=3)


@contextmanager
def keeping(rig, jobs):
    """Gives the device's facts, as they change."""
    facts = {}
    keeper = Keeper(jobs, rig.builder, rig.reader, facts.update)
    thread = Thread(target=keeper.run)
    thread.start()
    try:
        eventually(lambda: facts.get("p4_program") and not facts.get("problem.p4"))
        yield facts
    finally:
        keeper.stop()
        thread.join()


def test_lost_probes_and_lost_replies_are_made_up_for(rig, monkeypatch):
    jobs, turns = [tiny_job(rig.source)], itertools.count()
    send, receive = Connection.send, Connection.receive
    with rig.running(jobs) as switch:
        monkeypatch.setattr(Connection, "send", lambda *args: next(turns) % 7 and send(*args))
        monkeypatch.setattr(Connection, "receive", lambda *args: (receive(*args), None)[next(turns) % 11 == 0])
        for _ in range(3):
            window = rig.count(switch, jobs, FRAMES)["talkers"]
            assert window.sketch.cells.tolist() == Expected(jobs[0], FRAMES).cells(rig.reader.seed)


def test_the_data_plane_ends_a_window_on_time_without_its_reader(rig):
    jobs = [tiny_job(rig.source)]
    with rig.running(jobs) as switch:
        rig.wire.carry(FRAMES[:120])
        rig.clock.skip(3597 - rig.clock() % 3600)
        wait = switch.turn(jobs, close=True)
    time.sleep(wait + 0.5)
    rig.wire.carry(FRAMES[120:])
    with rig.running(jobs) as switch:
        switch.turn(jobs, close=True)
    counted = [(window.start % 86400, window.packets, window.gap) for window in rig.windows if window.packets]
    assert counted == [(0, 120, False), (3600, 80, False)]


def test_a_restarted_agent_loses_nothing_and_pushes_nothing(rig):
    jobs = [tiny_job(rig.source)]
    with keeping(rig, jobs):
        rig.wire.carry(FRAMES[:50])
    rig.wire.carry(FRAMES[50:150])
    with keeping(rig, jobs):
        rig.wire.carry(FRAMES[150:])
    assert [(window.packets, window.gap) for window in rig.windows] == [(50, False), (150, False)]


def test_a_restarted_switch_is_set_up_again_and_its_window_is_a_gap(rig):
    jobs = [tiny_job(rig.source)]
    with keeping(rig, jobs) as facts:
        rig.wire.carry(FRAMES[:50])
        rig.wire.switch.kill()
        eventually(lambda: "cannot reach" in (facts.get("problem.p4") or ""))
        rig.wire.switch.start()
        eventually(lambda: not facts["problem.p4"])
        assert status(rig.desired(jobs), rig.workspace).state == "current"
        rig.wire.carry(FRAMES[50:])
    assert [(window.packets, window.gap) for window in rig.windows] == [(150, True)]


def test_the_primary_role_is_given_up_and_taken_back_without_loss(rig):
    jobs = [tiny_job(rig.source)]
    with keeping(rig, jobs) as facts:
        rig.wire.carry(FRAMES[:50])
        with rig.connected() as rival:
            rival.become_primary(1000)
            eventually(lambda: "election id 1000" in (facts.get("problem.p4") or ""))
            rig.wire.carry(FRAMES[50:150])
            rival.check()
        eventually(lambda: not facts["problem.p4"])
        rig.wire.carry(FRAMES[150:])
    assert [(window.packets, window.gap) for window in rig.windows] == [(200, False)]


def test_flips_under_traffic_count_each_packet_once(rig):
    jobs, frames = [tiny_job(rig.source)], FRAMES * 15
    with rig.running(jobs) as switch:
        sender = Thread(target=rig.wire.carry, args=(frames,))
        sender.start()
        while sender.is_alive():
            switch.turn(jobs, close=True)
        switch.turn(jobs, close=True)
    assert sum(window.packets for window in rig.windows) == len(frames)
    assert not any(window.gap for window in rig.windows)
