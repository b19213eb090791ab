import struct
from ipaddress import IPv6Address

import numpy as np
import pytest

from flowcube_agent.batch import Fragment, Skip
from flowcube_agent.frames import FRAME, Frames
from flowcube_agent.headers.links import MAX_HEADERS
from flowcube_agent.parser import parse
from tests.support.packets import GRE, IPV4, IPV6, TCP, UDP, ethernet, ipv4, ipv6, mpls, tcp, udp, vxlan

PACKET = ipv4(tcp(payload=bytes(60)))
FLOW = ("192.0.2.1", "192.0.2.9", TCP, 1234, 80, 100)
SNAP = bytes.fromhex("aaaa03000000 0800")
ENDS = "198.51.100.1", "198.51.100.2"


def row_of(frame, link=1, inner=False, wire=0):
    """The buffer holds only the frame, so a read past its end raises."""
    index = np.zeros(1, FRAME)
    index["captured"], index["wire"], index["link"] = len(frame), wire, link
    return parse(Frames(np.frombuffer(frame, np.uint8), index), inner)[0]


def flow_of(row):
    assert row["skipped"] == Skip.NONE
    addresses = (IPv6Address(row[name].tobytes()) for name in ("src_ip", "dst_ip"))
    numbers = row[["protocol", "src_port", "dst_port", "bytes"]].tolist()
    return (*(str(address.ipv4_mapped or address) for address in addresses), *numbers)


FRAMINGS = {
    "ethernet": (1, ethernet(PACKET)),
    "padded": (1, ethernet(PACKET) + bytes(9)),
    "three kinds of tag": (1, ethernet(PACKET, tags=[(0x9100, 5), (0x88A8, 6), (0x8100, 7)])),
    "most tags": (1, ethernet(PACKET, tags=[(0x8100, 5)] * MAX_HEADERS)),
    "vn-tag": (1, ethernet(bytes(4) + b"\x08\x00" + PACKET, 0x8926)),
    "mac-in-mac": (1, ethernet(bytes(4) + ethernet(PACKET), 0x88E7)),
    "mpls": (1, ethernet(mpls(PACKET, 3), 0x8847)),
    "pseudowire": (1, ethernet(mpls(bytes(4) + ethernet(PACKET), 2), 0x8847)),
    "pppoe": (1, ethernet(bytes(6) + b"\x00\x21" + PACKET, 0x8864)),
    "802.3": (1, ethernet(SNAP + PACKET, 108)),
    "loopback": (0, b"\2\0\0\0" + PACKET),
    "big-endian loopback": (108, b"\0\0\0\2" + PACKET),
    "token ring": (6, bytes(8) + b"\x80" + bytes(5) + b"\x04\0\0\0" + SNAP + PACKET),
    "ppp": (9, b"\xff\x03\x00\x21" + PACKET),
    "compressed ppp": (9, b"\x21" + PACKET),
    "fddi": (10, bytes(13) + SNAP + PACKET),
    "bare pppoe": (51, bytes(6) + b"\x00\x21" + PACKET),
    "atm": (100, SNAP + PACKET),
    "raw": (101, PACKET),
    "cisco hdlc": (104, b"\x0f\x00\x08\x00" + PACKET),
    "wifi": (105, b"\x08\x01" + bytes(22) + SNAP + PACKET),
    "frame relay": (107, b"\x18\x41\x03\xcc" + PACKET),
    "cooked": (113, bytes(14) + b"\x08\x00" + PACKET),
    "pflog": (117, b"\x3d" + bytes(63) + PACKET),
    "radiotap, qos": (127, b"\0\0\x0a\0" + bytes(6) + b"\x88\x01" + bytes(24) + SNAP + PACKET),
    "bare mpls": (219, mpls(PACKET)),
    "nflog": (239, b"\2\0\0\0" + struct.pack("<HH4xHH", 5, 10, 104, 9) + PACKET),
    "cooked 2": (276, b"\x08\x00" + bytes(18) + PACKET),
}
TUNNELS = {
    "vxlan": vxlan(ethernet(PACKET)),
    "geneve": ipv4(udp(1, 6081, b"\x01\x00\x65\x58" + bytes(8) + ethernet(PACKET)), UDP, *ENDS),
    "gre": ipv4(struct.pack(">HH12x", 0xB000, IPV4) + PACKET, GRE, *ENDS),
    "gre in vxlan": vxlan(ethernet(ipv4(struct.pack(">HH", 0, IPV4) + PACKET, GRE))),
    "erspan 1": ipv4(struct.pack(">HH", 0, 0x88BE) + ethernet(PACKET), GRE, *ENDS),
    "erspan 2": ipv4(struct.pack(">HH12x", 0x1000, 0x88BE) + ethernet(PACKET), GRE, *ENDS),
    "erspan 3": ipv4(struct.pack(">HH14xH8x", 0x1000, 0x22EB, 1) + ethernet(PACKET), GRE, *ENDS),
    "gtp": ipv4(udp(2152, 2152, b"\x30\xff" + bytes(6) + PACKET), UDP, *ENDS),
    "5g gtp": ipv4(udp(9, 2152, b"\x34\xff" + bytes(9) + b"\x85\x01\0\0\0" + PACKET), UDP, *ENDS),
    "ip in ip": ipv4(PACKET, 4, *ENDS),
}


@pytest.mark.parametrize(("link", "frame"), FRAMINGS.values(), ids=FRAMINGS)
def test_the_ip_header_is_found_under_any_framing(link, frame):
    assert flow_of(row_of(frame, link)) == flow_of(row_of(frame, link, inner=True)) == FLOW


@pytest.mark.parametrize("tunnel", TUNNELS.values(), ids=TUNNELS)
def test_a_tunnel_is_counted_by_the_header_that_is_asked_for(tunnel):
    outer = flow_of(row_of(ethernet(tunnel)))
    assert (outer[:2], outer[-1]) == (ENDS, len(tunnel))
    assert flow_of(row_of(ethernet(tunnel), inner=True)) == FLOW


@pytest.mark.parametrize(
    "tunnel", [vxlan(ethernet(bytes(28), 0x0806)), ipv4(PACKET, 4, *ENDS, place=0x2000)], ids=["arp", "fragment"]
)
def test_a_tunnel_that_cannot_be_opened_keeps_its_outer_header(tunnel):
    assert flow_of(row_of(ethernet(tunnel), inner=True)) == flow_of(row_of(ethernet(tunnel)))


def test_the_other_key_fields():
    row = row_of(ethernet(ipv4(tcp(flags=0x12), options=bytes(8), dscp=46), tags=[(0x88A8, 0xE00A), (0x8100, 20)]))
    assert row[["vlan", "dscp", "tcp_flags", "packet_size", "dst_port", "transport"]].tolist() == (
        10,
        46,
        18,
        48,
        80,
        50,
    )
    assert row_of(ethernet(ipv6(udp(), UDP, dscp=46)))[["dscp", "tcp_flags", "dst_port"]].tolist() == (46, 0, 53)
    sent = row_of(struct.pack(">H2xI2xB9x", IPV4, 7, 4) + PACKET, 276)
    assert sent[["in_interface", "out_interface"]].tolist() == (0, 7)


@pytest.mark.parametrize(("protocol", "ports"), [(6, (1234, 80)), (17, (1234, 80)), (132, (1234, 80)), (1, (0, 0))])
def test_only_tcp_udp_and_sctp_have_ports(protocol, ports):
    assert flow_of(row_of(ethernet(ipv4(tcp(), protocol))))[3:5] == ports


def test_a_later_fragment_has_no_ports_but_its_bytes_count():
    first, later = (row_of(ethernet(ipv4(tcp(), place=place))) for place in (0x2000, 185))
    assert (flow_of(first)[2:], first["fragment"]) == ((TCP, 1234, 80, 40), Fragment.FIRST)
    assert (flow_of(later)[2:], later["fragment"]) == ((TCP, 0, 0, 40), Fragment.LATER)
    assert flow_of(row_of(ethernet(ipv6(struct.pack(">BxH4x", TCP, 1480) + tcp(), 44))))[2:] == (TCP, 0, 0, 68)


def test_extension_headers_are_passed_each_by_its_own_unit():
    hop_by_hop, routing, fragment = b"\x2b\0" + bytes(6), b"\x2c\2" + bytes(22), b"\x33\0\0\1" + bytes(4)
    authentication, options = b"\x3c\4" + bytes(22), b"\x06\0" + bytes(6)
    packet = ipv6(hop_by_hop + routing + fragment + authentication + options + tcp(), 0)
    assert flow_of(row_of(ethernet(packet))) == ("2001:db8::1", "2001:db8::9", TCP, 1234, 80, 132)


def test_an_endless_chain_of_extension_headers_hides_no_bytes():
    assert flow_of(row_of(ethernet(ipv6((b"\x3c\0" + bytes(6)) * 100, 60))))[2:] == (60, 0, 0, 840)


def test_a_short_snap_length_changes_nothing():
    assert flow_of(row_of(ethernet(PACKET)[:38], wire=114)) == FLOW


@pytest.mark.parametrize(
    ("packet", "size"),
    [
        (ipv4(tcp(), length=0), 100_000 - 18),
        (ipv6(tcp(), length=0), 100_000 - 18),
        (ipv6(struct.pack(">BxHI", TCP, 0xC204, 80_000) + tcp(), 0, length=0), 80_040),
        (ipv6(bytes(6), 59, length=0), 40),
    ],
    ids=["ipv4", "ipv6", "jumbo", "truly empty"],
)
def test_a_length_of_zero(packet, size):
    assert row_of(ethernet(packet, tags=[(0x8100, 1)]), wire=100_000)["bytes"] == size


def test_padding_is_not_read_as_ports():
    assert flow_of(row_of(ethernet(ipv4(b"")) + b"\xff" * 26))[2:] == (TCP, 0, 0, 20)


@pytest.mark.parametrize(
    ("frame", "link", "skip"),
    [
        (ethernet(bytes(28), 0x0806), 1, Skip.NOT_IP),
        (b"\x08\x41" + bytes(22) + SNAP + PACKET, 105, Skip.NOT_IP),
        (ethernet(b"\x42" + PACKET[1:]), 1, Skip.MALFORMED),
        (ethernet(ipv4(tcp(), length=19)), 1, Skip.MALFORMED),
        (ethernet(b"\x75" + PACKET[1:], IPV6), 1, Skip.MALFORMED),
        (ethernet(PACKET)[:30], 1, Skip.CUT_SHORT),
        (ethernet(PACKET, tags=[(0x8100, 5)] * (MAX_HEADERS + 1)), 1, Skip.TOO_MANY_HEADERS),
        (PACKET, 253, Skip.UNSUPPORTED_LINK_TYPE),
    ],
)
def test_a_skipped_frame_has_its_reason_and_its_length(frame, link, skip):
    assert row_of(frame, link, wire=500)[["skipped", "packets", "bytes"]].tolist() == (skip, 1, 500)


def test_no_cut_or_mutation_makes_the_parser_read_outside_its_frame():
    random = np.random.default_rng(1)
    extended = ethernet(ipv6(b"\x2c\0" + bytes(6) + b"\x33\0" + bytes(6) + b"\x06\1" + bytes(10) + tcp(), 0))
    for link, frame in [*FRAMINGS.values(), *((1, ethernet(tunnel)) for tunnel in TUNNELS.values()), (1, extended)]:
        variants = [frame[:size] for size in range(len(frame))]
        for _ in range(300):
            mutant = np.frombuffer(frame, np.uint8)[: random.integers(1, len(frame) + 1)].copy()
            mutant[random.integers(min(len(mutant), 70), size=3)] = random.choice([0, 255, random.integers(256)], 3)
            variants.append(mutant.tobytes())
        for variant in variants:
            row = row_of(variant, link, inner=True, wire=len(frame))
            assert row["packets"] == 1
            assert row["skipped"] or row["bytes"] >= 20
