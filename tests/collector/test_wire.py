import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowcube_collector import payloads, rows, wire
from flowcube_sketches.errors import InputError, LimitError
from tests.support.reports import report, top_report

SAMPLE = top_report({("10.0.0.1", 80): 900, ("2001:db8::1", 443): 7}, key=("src_ip", "dst_port"), lost={"not_ip": 1})


def framed(body):
    return wire.MAGIC + bytes([wire.VERSION]) + wire.zstd.compress(body)


def test_a_report_is_compressed_and_encodes_to_the_same_bytes_again():
    large = top_report({(f"10.0.{n // 250}.{n % 250}", 443): n for n in range(1000)}, key=SAMPLE.key)
    message = wire.encode(large)
    assert len(message) < len(wire.pack(large)) / 4
    assert wire.encode(wire.decode(message)) == message


def test_a_flipped_bit_never_gives_another_report():
    message = wire.encode(SAMPLE)
    for bit in range(8 * len(message)):
        damaged = bytearray(message)
        damaged[bit // 8] ^= 1 << bit % 8
        with contextlib.suppress(InputError):
            assert wire.encode(wire.decode(bytes(damaged))) == message


@given(st.lists(st.tuples(st.integers(0, len(wire.pack(SAMPLE)) - 1), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_wrong_body_is_refused_or_can_be_stored(edits):
    body = bytearray(wire.pack(SAMPLE))
    for place, value in edits:
        body[place] = value
    try:
        decoded = wire.decode(framed(body))
    except InputError:
        return
    assert rows.to_row(decoded, 0)


def test_a_later_format_is_named():
    with pytest.raises(InputError, match="has format 2; this flowcube reads format 1"):
        wire.decode(b"FCR\x02" + wire.encode(SAMPLE)[4:])


def test_sizes_are_limited_before_and_after_compression():
    with pytest.raises(LimitError, match="the limit is"):
        wire.decode(bytes(wire.MAX_MESSAGE_BYTES + 1))
    with pytest.raises(LimitError, match="expands"):
        wire.decode(framed(bytes(wire.MAX_REPORT_BYTES + 1)))
    with pytest.raises(LimitError, match="uncompressed"):
        wire.encode(report(payloads.Sketch(data=bytes(wire.MAX_REPORT_BYTES))))


def test_a_damaged_sketch_is_refused_on_arrival_rather_than_breaking_later_queries():
    with pytest.raises(InputError, match="not a serialized sketch"):
        wire.decode(wire.encode(report(payloads.Sketch(data=b"no sketch at all"), key=("vlan",))))
