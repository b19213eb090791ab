"""The poller against Debian's snmpd on loopback."""

import socket
import subprocess
import time
from threading import Event, Thread

import pytest

from flowcube_agent.snmp import udp
from flowcube_agent.snmp.poller import SYS_DESCR, DevicePoller
from flowcube_agent.snmp.source import PollSource
from flowcube_agent.snmp.udp import UdpSession
from flowcube_sketches.errors import LimitError, UnavailableError
from tests.support.polling import Recorder, poll_job
from tests.support.processes import eventually

SECRETS = {"COMMUNITY": "c0mmunity-secret", "AUTH": "auth-secret", "PRIVACY": "privacy-secret", "WRONG": "wrong-secret"}
V2 = {"community": {"env": "COMMUNITY"}}
V3 = {"auth_password": {"env": "AUTH"}, "privacy_password": {"env": "PRIVACY"}}
CONFIG = """
rocommunity c0mmunity-secret 127.0.0.1
createUser modern SHA-256 auth-secret AES privacy-secret
createUser strong SHA auth-secret AES-256 privacy-secret
createUser signed MD5 auth-secret
rouser modern priv
rouser strong priv
rouser signed auth
sysDescr AcmeOS Version 4.10
override 1.0.8802.1.1.2.1.3.7.1.3.7 octet_str Ethernet7
override 1.0.8802.1.1.2.1.4.1.1.7.0.7.1 octet_str Ethernet1
override 1.0.8802.1.1.2.1.4.1.1.9.0.7.1 octet_str spine1
"""


def bound_socket():
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.bind(("127.0.0.1", 0))
    return listener


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snmpd")
    (folder / "test.conf").write_text(CONFIG)
    with bound_socket() as free:
        port = free.getsockname()[1]
    command = ["/usr/sbin/snmpd", "-f", "-Lo", "-C", "-c", folder / "test.conf", "-I", "-smux", f"udp:127.0.0.1:{port}"]
    environment = {"MIBS": "", "SNMP_PERSISTENT_DIR": str(folder)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as agent:
        assert any(line.startswith("NET-SNMP version") for line in agent.stdout)
        Thread(target=agent.stdout.read, daemon=True).start()
        yield port
        agent.kill()


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)


def poll_once(port, directory=None, **source):
    job, sink = poll_job(address="127.0.0.1", port=port, **source), Recorder()
    DevicePoller("sw1", sink).poll([job], UdpSession(job.source, directory, 60, Event()), time.time())
    return sink


@pytest.mark.parametrize(
    "credentials",
    [
        V2,
        {"user": "modern", **V3},
        {"user": "strong", "auth": "sha1", "privacy": "aes256", **V3},
        {"user": "signed", "auth": "md5", "auth_password": {"env": "AUTH"}},
    ],
)
def test_counters_version_and_neighbours(port, credentials):
    sink = poll_once(port, timeout=20, **credentials)
    assert not sink.discards
    assert "lo" in [reading.instance for reading in sink.reports[0][2].readings]
    assert (sink.facts["os_version"], sink.facts["type.in_bytes"]) == ("4.10", "integer")
    assert sink.facts["lldp.Ethernet7"] == "spine1 Ethernet1"


def test_a_secret_in_a_file(port, tmp_path):
    (tmp_path / "community").write_text(SECRETS["COMMUNITY"] + "\r\n")
    assert poll_once(port, tmp_path, community={"file": "community"}, timeout=20).reports


@pytest.mark.parametrize(
    ("credentials", "reasons"),
    [
        ({"community": {"env": "WRONG"}}, {"snmp_no_answer"}),
        ({"community": {"env": "UNSET_VARIABLE"}}, {"snmp_denied"}),
        ({"user": "modern", **V3, "auth_password": {"env": "WRONG"}}, {"snmp_denied", "snmp_no_answer"}),
        ({"user": "nobody", **V3}, {"snmp_denied", "snmp_no_answer"}),
    ],
)
def test_wrong_credentials_are_counted_and_never_shown(port, caplog, credentials, reasons):
    sink = poll_once(port, timeout=0.2, **credentials)
    assert not sink.reports
    assert sink.discards.total() == 1
    assert set(sink.discards) <= reasons
    assert "cannot poll sw1" in caplog.text
    assert "-secret" not in caplog.text + poll_job(address="h", **credentials).model_dump_json()


def test_limits_of_rows_and_time(port, monkeypatch):
    source = poll_job(address="127.0.0.1", port=port, timeout=20, **V2).source
    with pytest.raises(LimitError, match="too slow"):
        UdpSession(source, None, 0, Event()).walk(SYS_DESCR)
    monkeypatch.setattr(udp, "MAX_ROWS", 3)
    with pytest.raises(LimitError, match="more than 3 rows"):
        UdpSession(source, None, 60, Event()).walk("1.3.6.1.2.1.1")


def test_a_request_is_sent_again_before_a_device_counts_as_dead():
    with bound_socket() as silent:
        source = poll_job(address="127.0.0.1", port=silent.getsockname()[1], timeout=0.05, **V2).source
        with pytest.raises(UnavailableError):
            UdpSession(source, None, 60, Event()).walk(SYS_DESCR)
        assert all(silent.recv(1500, socket.MSG_DONTWAIT) for _ in range(udp.TRIES))


def test_garbage_for_an_answer_is_counted():
    with bound_socket() as device:
        Thread(target=lambda: device.sendto(b"\x30\x82\xff\xffnot BER", device.recvfrom(1500)[1])).start()
        assert poll_once(device.getsockname()[1], timeout=20, **V2).discards == {"snmp_bad_answer": 1}


def test_a_poll_that_crashes_stops_no_other(port, tmp_path, monkeypatch):
    def walk(session, oid, real=UdpSession.walk):
        return {"": object()} if session._source.address == "localhost" else real(session, oid)

    monkeypatch.setattr(UdpSession, "walk", walk)
    sink, stop = Recorder(), Event()
    source = PollSource(sink, tmp_path)
    hosts = {"odd": "localhost", "sound": "127.0.0.1"}
    source.set_jobs([poll_job(device=name, every=1, address=host, port=port, **V2) for name, host in hosts.items()])
    (running := Thread(target=source.run, args=[stop])).start()
    try:
        eventually(lambda: sink.discards["snmp_bad_answer"] >= 2 or not running.is_alive())
        assert running.is_alive()
        eventually(lambda: len(sink.reports) >= 2)
    finally:
        stop.set()
        running.join()


def test_a_dead_device_holds_up_no_other(port, tmp_path):
    sink, stop = Recorder(), Event()
    source = PollSource(sink, tmp_path)
    with bound_socket() as silent:
        dead = poll_job(device="dead", every=1, address="127.0.0.1", port=silent.getsockname()[1], timeout=3, **V2)
        source.set_jobs([dead, poll_job(every=1, address="localhost", port=port, **V2)])
        (running := Thread(target=source.run, args=[stop])).start()
        deadline = time.monotonic() + 60
        while len(sink.reports) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        stop.set()
        running.join()
    (loopback,) = [reading for reading in sink.reports[1][2].readings if reading.instance == "lo"]
    assert loopback.value == pytest.approx((int(loopback.raw) - int(loopback.previous)) / loopback.seconds)
    assert sink.reports[0][1] < sink.reports[1][1]
