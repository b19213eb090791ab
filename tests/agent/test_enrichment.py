"""Names for reported keys, and AS and country before the sketch."""

from ipaddress import ip_address

import numpy as np
import pytest
from mmdb_writer import MMDBWriter, TreeWriter
from netaddr import IPSet

from flowcube_agent.batch import Batch, empty_rows, map_ipv4
from flowcube_agent.enrichment.databases import open_databases
from flowcube_agent.enrichment.geo import Geo
from flowcube_agent.enrichment.names import Names
from flowcube_agent.enrichment.settings import GeoipSettings
from flowcube_agent.meter import Meter
from flowcube_intents.addresses import pack_address
from flowcube_sketches.errors import InputError
from tests.support.jobs import make_job

AS = {
    "192.0.2.0/25": {"autonomous_system_number": 64500, "autonomous_system_organization": "Example Net"},
    "10.0.0.0/8": {"autonomous_system_number": 4_200_000_000},
    "2001:db8::/32": {"autonomous_system_number": 64501},
}
COUNTRIES = {"192.0.2.0/24": {"country": {"iso_code": "NL"}}, "203.0.113.9/32": {"country_code": "JP", "asn": "AS7"}}


def database(folder, name, records):
    ipv6 = any(":" in prefix for prefix in records)
    writer = MMDBWriter(ip_version=6 if ipv6 else 4, ipv4_compatible=ipv6)
    for prefix, record in records.items():
        writer.insert_network(IPSet([prefix]), record)
    writer.to_db_file(str(folder / name))
    return open_databases(GeoipSettings(databases=name), folder)


@pytest.fixture
def databases(tmp_path):
    return database(tmp_path, "as.mmdb", AS) + database(tmp_path, "countries.mmdb", COUNTRIES)


def test_a_key_gets_its_names(databases):
    names = Names({"internal": ["10.0.0.0/8"], "web": ["10.1.0.0/16", "2001:db8:1::/48"]}, databases)
    key = {"src_ip": "192.0.2.1", "dst_ip": "10.1.2.3", "protocol": 6, "src_port": 50123, "dst_port": 443}
    assert names.describe(key) == {
        "src_as": 64500,
        "src_as_name": "Example Net",
        "src_country": "NL",
        "dst_name": "web",
        "dst_as": 4_200_000_000,
        "dst_service": "https",
    }
    assert names.describe({"src_ip": "2001:db8:1::5", "src_as": 1}) == {"src_name": "web"}
    assert names.describe({"dst_ip": "10.0.0.0/12"})["dst_name"] == "internal"


def test_services_need_no_workspace():
    assert Names().describe({"dst_port": 53, "src_ip": "192.0.2.1"}) == {"dst_service": "domain"}
    assert Names().describe({"dst_port": 53, "protocol": 1}) == {}


def test_rows_get_as_and_country(databases):
    addresses = ["192.0.2.1", "192.0.2.200", "2001:db8::1", "203.0.113.9", "203.0.113.8", "10.9.9.9", "::1"]
    rows = empty_rows(len(addresses))
    rows["src_ip"] = [list(pack_address(address)) for address in addresses]
    rows["dst_ip"], rows["dst_as"] = rows["src_ip"][::-1], 99
    Geo(databases).fill(rows)
    assert rows["src_as"].tolist() == [64500, 0, 64501, 7, 0, 4_200_000_000, 0]
    assert rows["dst_as"].tolist() == [99, 4_200_000_000, 99, 7, 64501, 99, 64500]
    assert rows["src_country"].tobytes() == b"NLNL\0\0JP" + bytes(6)


@pytest.mark.parametrize("record_size", [24, 28, 32])
def test_the_kernel_agrees_with_the_library(tmp_path, monkeypatch, record_size):
    def fixed_size(writer):
        writer.record_size, writer.data_offset = record_size, record_size // 4 * writer._node_counter

    monkeypatch.setattr(TreeWriter, "_adjust_record_size", fixed_size)
    random = np.random.default_rng(1)
    records = {
        f"{first}.0.0.0/{random.integers(8, 25)}": {"autonomous_system_number": first + 1000} for first in range(1, 200)
    }
    (opened,) = database(tmp_path, "as.mmdb", records | {"2001:db8::/32": {"autonomous_system_number": 1}})
    assert opened.metadata.record_size == record_size
    numbers = random.integers(0, 256, 3000) << 24 | random.integers(0, 2**24, 3000) >> random.integers(0, 24, 3000)
    rows = empty_rows(len(numbers))
    rows["src_ip"] = map_ipv4(numbers)
    Geo([opened]).fill(rows)
    assert rows["src_as"].tolist() == [opened.origin(ip_address(number)).as_number for number in numbers.tolist()]
    assert 1000 < np.count_nonzero(rows["src_as"]) < 2500


@pytest.mark.parametrize(("content", "message"), [(None, "No such file"), (b"", "not a"), (b"\x1f\x8b.", "unpack it")])
def test_a_bad_file_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "geo.mmdb").write_bytes(content)
    with pytest.raises(InputError, match=f"geo.mmdb.*{message}"):
        open_databases(GeoipSettings(databases="geo.mmdb"), tmp_path)


def test_the_top_as_of_a_spoofed_flood(databases):
    """No address of the flood is heavier than the one honest sender, so only a look-up before the sketch finds it."""
    rows = empty_rows(101_000)
    rows["src_ip"] = map_ipv4(np.append(0x0A000000 + np.arange(100_000), [0xC0000201] * 1000))
    rows["time"], rows["packets"], rows["bytes"] = 100 * 10**9, 1, 60
    meter = Meter(1, 100, enrich=Geo(databases).fill)
    meter.set_jobs([make_job(key=["src_as"], weight="packets")], 100)
    meter.feed("local", "software", Batch(rows))
    (top,) = [report.payload for report in meter.flush(110) if report.intent == "top-talkers"]
    assert np.frombuffer(top.keys, ">u4").tolist() == [4_200_000_000, 64500]
    assert top.lower.tolist() == top.upper.tolist() == [100_000, 1000]
