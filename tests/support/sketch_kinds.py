"""Every sketch at a small size, and traffic with known answers, for the tests that all of them must pass."""

from functools import partial

import numpy as np

import flowcube

KIB = 1024
FIVE_TUPLE = np.dtype([("src", "V16"), ("dst", "V16"), ("src_port", ">u2"), ("dst_port", ">u2"), ("protocol", "u1")])
KEY_DTYPES = [np.dtype("u4"), np.dtype("u1"), np.dtype(">u8"), FIVE_TUPLE, np.dtype("S70")]

COUNTING = {
    "elastic": partial(flowcube.ElasticSketch, memory=32 * KIB),
    "count-min": partial(flowcube.CountMinSketch, memory=KIB),
    "pyramid": partial(flowcube.PyramidSketch, memory=2 * KIB),
    "top-k": partial(flowcube.TopKSketch, memory=2 * KIB),
    "cold-count-min": partial(flowcube.ColdFilter, memory=4 * KIB),
    "cold-16-bit": partial(flowcube.ColdFilter, memory=4 * KIB, stage="pyramid", threshold=5000),
    "cold-top-k": partial(flowcube.ColdFilter, memory=4 * KIB, stage="top_k", threshold=20),
    "cold-elastic": partial(flowcube.ColdFilter, memory=34 * KIB, stage="elastic", stage_memory=32 * KIB),
}
KEYED = ["elastic", "top-k", "cold-top-k", "cold-elastic"]
ALL = {
    **COUNTING,
    "distinct": partial(flowcube.DistinctSketch, memory=8 * KIB, registers=64),
    "cardinality": partial(flowcube.CardinalitySketch, memory=256),
}


def keys_of(flows, dtype="u4"):
    """A key for each flow number; flow 0 is all zeros. Long keys differ only in their last bytes."""
    dtype = np.dtype(dtype)
    raw = np.zeros((len(flows), max(dtype.itemsize, 4)), np.uint8)
    raw[:, -4:] = np.asarray(flows).astype(">u4").view(np.uint8).reshape(-1, 4)
    return raw[:, -dtype.itemsize :].copy().view(dtype)[:, 0]


def skewed(packets, seed=0, flows=100_000, skew=1.1):
    """Flow numbers with Zipf's law; flow 0 is the largest."""
    popularity = np.arange(1.0, flows + 1) ** -skew
    return np.random.default_rng(seed).choice(flows, packets, p=popularity / popularity.sum()).astype(np.uint32)


def feed(sketch, keys, numbers):
    """Update any sketch. A number for each key serves as its weight or value, where the sketch takes one."""
    if isinstance(sketch, flowcube.CardinalitySketch):
        sketch.update(keys)
    else:
        sketch.update(keys, numbers)
    return sketch


def filled(kind, dtype="u4", packets=3000, seed=1):
    """A sketch of traffic made by arithmetic alone, which is the same with any version of NumPy."""
    steps = np.arange(packets, dtype=np.uint32)
    flows = 5000 // (steps * 7919 % 5000 + 1) + steps % 2 * (steps % 701)
    return feed(ALL[kind](key_dtype=dtype, seed=seed), keys_of(flows, dtype), steps * 31 % 97 + 1)
