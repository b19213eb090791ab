"""Bad arrays, parameters and bytes: every sketch names the cause, and stays as it was."""

import json
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowcube import InputError
from tests.support.sketch_kinds import ALL, COUNTING, feed, filled, skewed

KEYS = np.arange(3, dtype=np.uint32)
each_kind = pytest.mark.parametrize("kind", ALL)


def sealed(body):
    """Bytes with a right checksum, as a faulty writer would make them."""
    return bytes(body) + struct.pack("<I", zlib.crc32(body))


def with_header(data, change):
    (length,) = struct.unpack_from("<I", data, 6)
    header = json.dumps(change(json.loads(data[10 : 10 + length]))).encode()
    return sealed(data[:6] + struct.pack("<I", len(header)) + header + data[10 + length : -4])


@each_kind
@pytest.mark.parametrize(
    ("keys", "cause"),
    [(KEYS.astype(np.int64), "int64"), (KEYS.astype(float), "float64"), (KEYS.reshape(3, 1), "one dimension")],
)
def test_wrong_keys_are_refused(kind, keys, cause):
    sketch = filled(kind)
    with pytest.raises(InputError, match=cause):
        feed(sketch, keys, KEYS)
    assert sketch.to_bytes() == filled(kind).to_bytes()


@pytest.mark.parametrize("kind", COUNTING)
@pytest.mark.parametrize(("weights", "cause"), [([1, -2, 3], "negative"), ([1, 2], "3 keys"), ([1.5] * 3, "integers")])
def test_wrong_weights_are_refused(kind, weights, cause):
    sketch = filled(kind)
    with pytest.raises(InputError, match=cause):
        sketch.update(KEYS, weights)
    assert sketch.to_bytes() == filled(kind).to_bytes()


@each_kind
@pytest.mark.parametrize(
    "wrong", [{"memory": 8}, {"memory": 2**50}, {"memory": 1e6}, {"key_dtype": object}, {"seed": -1}], ids=str
)
def test_wrong_parameters_are_refused(kind, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        ALL[kind](**wrong)


@each_kind
def test_a_merge_of_unlike_sketches_names_the_difference(kind):
    sketch = filled(kind)
    stranger = filled("top-k" if kind == "count-min" else "count-min")
    for other, cause in (filled(kind, seed=987654), "seed"), (filled(kind, "u8"), "key_dtype"), (stranger, "CountMin"):
        with pytest.raises(InputError, match=cause) as refusal:
            sketch.merge(other)
        assert "987654" not in str(refusal.value)


@each_kind
def test_truncated_corrupt_and_oversized_bytes_are_refused(kind):
    sketch = filled(kind)
    data, other = sketch.to_bytes(), filled("top-k" if kind == "count-min" else "count-min").to_bytes()
    places = [*range(20), *range(20, len(data), len(data) // 40), len(data) - 1]
    flipped = [data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :] for place in places]
    resealed = [sealed(data[:-5]), sealed(data[:-4] + b"\0")]
    for damaged in *(data[:place] for place in places), *flipped, *resealed, data + data, other, "text":
        with pytest.raises(InputError, match="sketch"):
            type(sketch).from_bytes(damaged)


@each_kind
@pytest.mark.parametrize("value", [-1, 0, 2**22, 2**30, 2**70, 1.5, "x", None, [[]]], ids=str)
def test_a_forged_header_allocates_little(kind, value):
    sketch = filled(kind)
    data, names = sketch.to_bytes(), []
    with_header(data, names.extend)
    type(sketch).from_bytes(data)
    tracemalloc.start()
    try:
        for name in names:
            try:
                type(sketch).from_bytes(with_header(data, lambda header: {**header, name: value}))  # noqa: B023
            except InputError:
                continue
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@each_kind
@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([1, 30, 3000]), st.sampled_from([2, 32, 256]))
def test_forged_tables_are_refused_or_harmless(kind, seed, changes, values):
    sketch, random = filled(kind), np.random.default_rng(seed)
    body = np.frombuffer(sketch.to_bytes()[:-4], np.uint8).copy()
    start = 10 + struct.unpack_from("<I", body, 6)[0]
    body[random.integers(start, len(body), changes)] = random.integers(values, size=changes)
    try:
        forged = type(sketch).from_bytes(sealed(body))
        keys = skewed(500, flows=500)
        merged = feed(forged, keys, keys).merge(sketch)
    except InputError:
        return
    assert merged.total >= sketch.total
