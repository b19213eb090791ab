"""The poller against a device in memory, on a clock of its own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowcube_agent.snmp.poller import SYS_DESCR, SYS_UPTIME, DevicePoller
from flowcube_intents.profiles import Binding
from flowcube_intents.readings import figure
from flowcube_sketches.errors import InputError, UnavailableError
from tests.support.polling import Recorder, poll_job

START = 1_800_000_000
NAMES, OCTETS, RESETS = (f"1.3.6.1.2.1.31.1.1.1.{column}" for column in (1, 6, 19))
ERRORS, CPU = "1.3.6.1.2.1.2.2.1.14", "1.3.6.1.2.1.25.3.3.1.2"
LOCAL_PORT, REMOTE_PORT, REMOTE_DEVICE = (f"1.0.8802.1.1.2.1.{end}" for end in ("3.7.1.3", "4.1.1.7", "4.1.1.9"))
ACME = f"""
profile: acme
match: {{vendor: Acme}}
facts:
  lldp_local_port: {{oid: .{LOCAL_PORT}, parser: integer}}
---
profile: acme-4.10
match: {{vendor: acme, os_version: ">=4.10"}}
counters:
  in_bytes: {{oid: {OCTETS}, unit: KiB, names: {NAMES}}}
"""


class Device:
    def __init__(self, *jobs):
        self.jobs, self.sink = jobs or [poll_job()], Recorder()
        self.clock, self.booted, self.step, self.dead = 0.0, -1000.0, 0, False
        self.mib = {SYS_DESCR: {"": b"AcmeOS, Version 4.9, built on a Monday"}, NAMES: {"1": b"eth0", "2": b"eth1"}}
        self.poller = DevicePoller("sw1", self.sink, lambda: self.clock)

    def walk(self, oid):
        if self.dead:
            raise UnavailableError("no answer")
        return {"": int((self.clock - self.booted) * 100) % 2**32} if oid == SYS_UPTIME else self.mib.get(oid, {})

    def poll(self, values, oid=OCTETS, after=30):
        """Each instance's value, or else its problem."""
        self.mib[oid] = values if isinstance(values, dict) else {"1": values}
        self.clock += after
        self.sink.reports.clear()
        self.poller.poll(self.jobs, self, START + self.clock + self.step)
        readings = [reading for _, _, payload, _ in self.sink.reports for reading in payload.readings]
        return {reading.instance: reading.problem or reading.value for reading in readings}


def test_a_counter_gives_its_increase_in_the_window_that_ended():
    device = Device()
    assert device.poll(2**63) == {"eth0": "first_poll"}
    assert device.poll(2**63 + 3001) == {"eth0": 3001}
    assert device.sink.reports[0][1] == START + 30
    assert device.poll(0, after=5) == {}


def test_a_value_too_large_for_a_report_is_unparsable():
    gauge = Binding(oid="1.3", parser="decimal", kind="gauge", unit="count")
    assert figure(gauge, "9" * 40 + "e99", "", 0, unit="count", every=30) == (None, "unparsable")


def test_wraps_and_clearing():
    narrow, wide = Device(poll_job("in_errors", "packets")), Device()
    assert [narrow.poll(value, ERRORS)["eth0"] for value in (2**32 - 10, 5)] == ["first_poll", 15]
    assert [wide.poll(value)["eth0"] for value in (2**64 - 10, 5000, 7, 8)] == ["first_poll", 5010, "reset", 1]


def test_a_discontinuity_is_no_wrap():
    device = Device(poll_job("in_errors", "packets"))
    device.poll(500, ERRORS)
    device.mib[RESETS] = {"1": 104_000}
    assert device.poll(3, ERRORS) == {"eth0": "reset"}


@pytest.mark.parametrize(("up_before", "away"), [(1000, 30), (10, 600)])
def test_a_reboot_is_no_wrap(up_before, away):
    device = Device(poll_job("in_errors", "packets"))
    device.booted = 30 - up_before
    device.poll(500, ERRORS)
    boot_time, device.booted = device.sink.facts["boot_time"], 45
    assert device.poll(3, ERRORS, after=away) == {"eth0": "reboot"}
    assert device.sink.facts["boot_time"] == "2027-01-15T08:00:45Z" != boot_time
    assert device.poll(5, ERRORS) == {"eth0": 2}


def test_neither_a_wrap_of_uptime_nor_a_clock_step_is_a_reboot():
    device = Device()
    device.booted = 40 - 2**32 / 100
    device.poll(0)
    facts, device.step = dict(device.sink.facts), -3600
    assert device.poll(300) == {"eth0": 300}
    assert device.sink.facts == facts


def test_interfaces_are_followed_by_name():
    device = Device()
    device.poll({"1": 100, "2": 90_000})
    device.mib[NAMES] = {"1": b"eth1", "2": b"eth0", "3": b"lo", "4": b"lo"}
    assert device.poll({"1": 90_100, "2": 200}) == {"eth1": "reindexed", "eth0": "reindexed"}
    after = device.poll({"1": 90_150, "2": 207, "3": 0, "4": 0, "5": 0})
    assert after == {"eth1": 50, "eth0": 7, "lo#3": "first_poll", "lo#4": "first_poll", "5": "first_poll"}


def test_a_dead_device_leaves_a_gap_and_no_spike():
    device = Device()
    device.poll(0)
    device.dead = True
    assert (device.poll(300), device.sink.discards) == ({}, {"snmp_no_answer": 1})
    assert device.sink.facts == {"problem.snmp": "no answer"}
    device.dead = False
    assert device.poll(600) == {"eth0": 300}
    assert "problem.snmp" not in device.sink.facts


def test_the_profile_follows_the_observed_version():
    device = Device(poll_job(vendor="acme", own=ACME))
    device.poll(0)
    assert device.poll(5) == {"eth0": 5}
    device.mib[SYS_DESCR] = {"": b"AcmeOS, Version 4.10.2"}
    assert [device.poll(value)["eth0"] for value in (6, 8)] == ["reboot", 2048]
    assert (device.sink.reports[0][2].profile, device.sink.facts["os_version"]) == ("acme-4.10", "4.10.2")


def test_raw_values_give_history_again_under_a_fixed_profile():
    device = Device(poll_job(vendor="acme"))
    device.mib[SYS_DESCR] = {"": b"Version 5.0"}
    device.poll(100)
    assert device.poll(103) == {"eth0": 3}
    payload = device.sink.reports[0][2]
    _, binding = poll_job(vendor="acme", own=ACME).collection.binding(payload.os_version)
    (old,) = payload.readings
    assert figure(binding, old.raw, old.previous, old.seconds, unit="bytes", every=30) == (3072, "")


def test_types_and_rows_of_values_are_facts():
    device = Device(poll_job("cpu", "ratio"))
    assert device.poll({"1": 50, "2": 25}, CPU) == {"1": 0.5, "2": 0.25}
    assert (device.sink.facts["type.cpu"], device.sink.facts["rows.cpu"]) == ("integer", "2")
    assert device.poll({"1": b"37.5%"}, CPU) == {"1": "unparsable"}
    assert device.sink.reports[0][2].readings[0].raw == "37.5%"
    assert (device.sink.facts["type.cpu"], device.sink.facts["rows.cpu"]) == ("unparsable string", "1")
    device.poll({}, CPU)
    assert (device.sink.facts["type.cpu"], device.sink.reports[0][3]) == ("absent", {"absent": 1})


def test_neighbours_come_and_go_with_their_fields():
    device = Device(poll_job(vendor="acme", own=ACME))
    device.mib |= {
        LOCAL_PORT: {"7": 3},
        REMOTE_DEVICE: {"991.7.1": b"spine1\0", "5.7.2": b"host9"},
        REMOTE_PORT: {"991.7.1": b"Ethernet4", "5.7.2": bytes.fromhex("0050560a0bff")},
    }
    device.poll(0)
    assert device.sink.facts["lldp.3"] == "host9 00:50:56:0a:0b:ff\nspine1 Ethernet4"
    device.mib[LOCAL_PORT] = {"7": b"3.0.0"}
    device.poll(0)
    assert device.sink.facts["type.lldp_local_port"] == "unparsable string"
    assert not [name for name in device.sink.facts if name.startswith("lldp.")]


@pytest.mark.parametrize(
    ("vendor", "description", "version"),
    [
        ("cisco", "Cisco IOS Software, C2960 Software (C2960-LANBASEK9-M), Version 15.0(2)SE4, RELEASE", "15.0(2)SE4"),
        ("arista", "Arista Networks EOS version 4.30.1F running on an Arista Networks DCS-7280", "4.30.1F"),
        ("juniper", "Juniper Networks, Inc. mx480 internet router, kernel JUNOS 21.4R3-S5.4, Build", "21.4R3-S5.4"),
        (None, "Linux edge1 6.1.0-18-amd64 #1 SMP x86_64", "6.1.0-18-amd64"),
    ],
)
def test_versions_in_descriptions(vendor, description, version):
    device = Device(poll_job(vendor=vendor))
    device.mib[SYS_DESCR] = {"": description.encode()}
    device.poll(0)
    assert device.sink.facts["os_version"] == version


def test_the_later_range_wins_and_equal_profiles_are_refused():
    entry = "profile: {}\nmatch: {{os_version: '{}'}}\ncounters: {{load: {{oid: 1.3.6, unit: count}}}}\n---\n".format
    collection = poll_job("load", "count", own=entry("a", ">=4") + entry("b", ">=4.10") + entry("c", "4.11")).collection
    assert [collection.binding(version)[0] for version in ("4.9", "4.10", "4.11.1", "5")] == list("abcb")
    assert collection.binding("3") is None
    with pytest.raises(InputError, match="a and b both define load"):
        poll_job("load", "count", own=entry("a", ">=4") + entry("b", ">=4"))


VALUES = st.none() | st.integers() | st.floats() | st.binary(max_size=20) | st.text(max_size=20)
OIDS = st.sampled_from([SYS_DESCR, SYS_UPTIME, NAMES, OCTETS, RESETS, LOCAL_PORT, REMOTE_PORT, REMOTE_DEVICE])
JOB = poll_job()


@given(st.lists(st.dictionaries(OIDS, st.dictionaries(st.sampled_from(["", "1", "0.1.1"]), VALUES)), max_size=3))
def test_any_answers_give_a_report(mibs):
    device = Device(JOB)
    for mib in mibs:
        device.walk = lambda oid, mib=mib: mib.get(oid, {})
        assert all(isinstance(value, str) or value >= 0 for value in device.poll(0).values())
        assert len(device.sink.reports) == 1


def test_a_restarted_agent_does_not_report_a_window_again():
    device = Device()
    poller = DevicePoller("sw1", device.sink, lambda: device.clock, since=START + 5)
    for device.clock, octets in (5, 1000), (30, 3500):
        device.mib[OCTETS] = {"1": octets}
        poller.poll(device.jobs, device, START + device.clock)
    ((_, window, payload, _),) = device.sink.reports
    assert (window, payload.readings[0].value) == (START, 3000)
