import ipaddress
import struct

import pytest
from finsy import P4Schema, P4TableAction, P4TableEntry, P4TableMatch
from finsy.proto import p4r

from flowcube_intents.targets.p4 import Tls
from flowcube_p4.deploy import deploy
from flowcube_p4.fleet import Desired, on_each
from flowcube_p4.forwarding import read_forwarding
from flowcube_p4.status import status
from flowcube_p4.switch import PushError
from flowcube_sketches.errors import ConflictError, UnavailableError
from tests.p4.rig import tiny_job
from tests.p4.traffic import frame, skewed
from tests.p4.users_pipeline import patch_panel, users_pipeline
from tests.support.certificates import self_signed

FRAMES = skewed(60, seed=4)
NEXT_HOP = "02:00:00:00:00:99"


def run(rig, jobs, **options):
    return deploy(rig.desired(jobs), rig.builder, rig.reader, **options)


def state(rig, jobs):
    return status(rig.desired(jobs), rig.workspace).state


def counted(rig, jobs):
    with rig.running(jobs) as switch:
        switch.turn(jobs, close=True)
    return [(window.job.intent, window.packets, window.gap) for window in rig.windows]


def test_a_current_switch_is_left_alone_and_an_old_one_is_drained_first(rig):
    old, new = [tiny_job(rig.source)], [tiny_job(rig.source, "renamed")]
    assert state(rig, old) == "empty"
    assert run(rig, old).state == "deployed"
    rig.wire.carry(FRAMES[:20])
    with rig.connected() as agent:
        agent.become_primary(rig.source.election_id)
        assert run(rig, old).state == run(rig, [tiny_job(rig.source, every=60)]).state == "current"
        agent.check()
    rig.wire.carry(FRAMES[20:50])

    assert status(rig.desired(new), rig.workspace).detail == "jobs: renamed, talkers"
    assert run(rig, new).state == "deployed"
    assert rig.wire.carry(FRAMES[50:]) == FRAMES[50:]
    assert counted(rig, new) == [("talkers", 50, False), ("renamed", 10, True)]


def test_entries_follow_the_inventory_and_those_of_others_survive_a_push(rig):
    source = rig.source.replace(macs={"02:00:00:00:00:0a": 1, "02:00:00:00:00:0b": 1})
    run(rig, [tiny_job(source)])
    with rig.connected() as operator:
        operator.become_primary(50)
        theirs = P4TableEntry("macs", match=P4TableMatch(destination=2 << 40 | 2), action=P4TableAction("send", port=2))
        operator.write(p4r.Update.INSERT, [theirs.encode(P4Schema(operator.pipeline().p4info))])

    source = source.replace(macs={"02:00:00:00:00:0a": 2}, flood=[])
    assert status(rig.desired([tiny_job(source)]), rig.workspace).detail == "forwarding entries: 3"
    assert run(rig, [tiny_job(source)]).state == "updated"
    assert run(rig, [tiny_job(source, "renamed")]).state == "deployed"
    assert state(rig, [tiny_job(source, "renamed")]) == "current"
    with rig.connected() as connection:
        assert len(read_forwarding(connection, connection.pipeline().p4info)) == 2
    assert rig.wire.carry(FRAMES) == FRAMES


def checksum(header):
    return ~(sum(struct.unpack(">10H", header)) % 0xFFFF) & 0xFFFF


def test_routes_rewrite_the_frame_as_a_router_does(rig):
    routes = {prefix: {"port": 2, "next_hop": NEXT_HOP} for prefix in ("0.0.0.0/0", "2001:db8::/32")}
    run(rig, [tiny_job(rig.source.replace(routes=routes, flood=[]))])
    four = [frame(src=str(ipaddress.ip_address(0x0A000000 + 251 * number))) for number in range(300)]
    four = [sent[:24] + checksum(sent[14:34]).to_bytes(2) + sent[26:] for sent in four]
    six = frame(src="2001:db8::1", dst="2001:db8::2")
    rig.wire.send(four[0][:22] + b"\1" + four[0][23:])
    *routed, routed_six = rig.wire.carry([*four, six])
    assert routed_six == bytes.fromhex("020000000099") + six[:6] + six[12:21] + b"\x3f" + six[22:]
    assert {(out[22], checksum(out[14:34])) for out in routed} == {(63, 0xFFFF)}
    assert [out[26:] for out in routed] == [sent[26:] for sent in four]


def test_a_switch_that_refuses_its_entries_is_rolled_back(rig, monkeypatch):
    old, intact = [tiny_job(rig.source)], rig.builder.pipeline
    run(rig, old)
    rig.wire.carry(FRAMES[:20])

    def with_small_tables(program):
        pipeline = intact(program)
        pipeline.p4_device_config = pipeline.p4_device_config.replace(b'"max_size" : 65536', b'"max_size" : 1')
        return pipeline

    monkeypatch.setattr(rig.builder, "pipeline", with_small_tables)
    with pytest.raises(PushError, match=r"would not write entries.*rolled back"):
        run(rig, [tiny_job(rig.source.replace(macs={"02:00:00:00:00:0a": 1, "02:00:00:00:00:0b": 1}), "renamed")])
    assert state(rig, old) == "current"
    assert rig.wire.carry(FRAMES[20:]) == FRAMES[20:]
    assert counted(rig, old) == [("talkers", 20, False), ("talkers", 40, True)]


def test_a_foreign_pipeline_is_replaced_only_when_told_and_restored_if_that_fails(rig, monkeypatch):
    jobs = [tiny_job(rig.source)]
    rig.wire.switch.start(cpu_port=100)
    with rig.connected() as owner:
        owner.become_primary(1)
        owner.push(theirs := users_pipeline(rig))
        owner.write(p4r.Update.INSERT, [patch_panel(theirs)])
        assert state(rig, jobs) == "foreign"
        with pytest.raises(ConflictError, match="--replace"):
            run(rig, jobs)
        owner.check()

    monkeypatch.setattr("flowcube_p4.probes._PATIENCE", (0.2, 0.2))
    with pytest.raises(PushError, match=r"--cpu-port 255\?; rolled back"):
        run(rig, jobs, replace_foreign=True)
    assert state(rig, jobs) == "foreign"
    assert rig.wire.carry(FRAMES) == FRAMES

    monkeypatch.undo()
    rig.wire.switch.start()
    with rig.connected() as owner:
        owner.become_primary(1)
        owner.push(theirs)
    assert run(rig, jobs, replace_foreign=True).state == "deployed"


def test_a_higher_controller_is_not_pushed_aside(rig):
    with rig.connected() as rival:
        rival.become_primary(500)
        with pytest.raises(ConflictError, match="election id 500"):
            run(rig, [tiny_job(rig.source)])
        rival.check()


def test_an_unreachable_switch_harms_no_other(rig):
    gone = rig.source.replace(address=f"unix:{rig.workspace}/nothing")
    switches = [Desired(device="gone", source=gone, jobs=[tiny_job(gone)]), rig.desired([tiny_job(rig.source)])]
    failed, deployed = on_each(switches, lambda switch: deploy(switch, rig.builder, rig.reader))
    assert (failed.state, deployed.state) == ("failed", "deployed")
    assert f"cannot reach {gone.address}" in failed.detail


def test_tls_checks_both_ends(rig):
    server, server_key, _ = self_signed(rig.workspace, "server")
    client, _, _ = self_signed(rig.workspace, "client")
    files = {"cacert": client, "cert": server, "key": server_key}
    options = [f"--grpc-server-{name}={path}" for name, path in files.items()]
    rig.wire.switch.start("--grpc-server-ssl", "--grpc-server-with-client-auth", *options)
    tls = Tls(ca_file="server.crt", cert_file="client.crt", key_file="client.key", server_name="127.0.0.1")
    for wrong in None, tls.replace(ca_file="client.crt"), Tls(ca_file="server.crt", server_name="127.0.0.1"):
        with pytest.raises(UnavailableError, match="cannot reach"):
            run(rig, [tiny_job(rig.source.replace(tls=wrong))])
    assert run(rig, [tiny_job(rig.source.replace(tls=tls))]).state == "deployed"
