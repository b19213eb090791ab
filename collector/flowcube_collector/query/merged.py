"""Measures whose reports carry registers or a sketch, which are merged here across windows and devices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flowcube_collector import merging, wire
from flowcube_collector.payloads import Payload
from flowcube_collector.query.counts import Counts, counted
from flowcube_collector.query.filters import KeyFilter
from flowcube_collector.query.frame import Frame
from flowcube_collector.query.listed import only_totals
from flowcube_collector.query.models import Answer, Figure, Flow
from flowcube_collector.query.scan import Scan
from flowcube_sketches import registers


def cardinality(frame: Frame, now: float) -> Answer:
    """A key that several windows or devices saw counts once."""
    scan, steps = _payloads(frame, now)
    if not steps:
        return scan.answer()
    sets = [merging.union_of(found) for found in steps]
    lower, estimate, upper = map(int, registers.count(registers.union(sets)))
    slack = scan.array("slack")
    value = Figure(estimate=estimate, lower=lower, upper=None if scan.gap.any() else upper + int(slack.sum()))
    if frame.has_timeline:
        size = min(map(len, sets))
        lowers, estimates, uppers = map(scan.spread, registers.count(np.array([registers.fold(s, size) for s in sets])))
        scan.draw(value, estimates, lowers, uppers + slack)
    return scan.answer(value=value)


def distinct_per_key(frame: Frame, now: float) -> Answer:
    """A value that several windows or devices saw with one key counts once."""
    wanted, question = KeyFilter(frame.layout, frame.question.where), frame.question
    scan, steps = _payloads(frame, now)
    tables = [[_only(table, wanted.passes(table.keys)) for table in merging.distinct_tables(found)] for found in steps]
    if not any(tables):
        return scan.answer()
    top = registers.merge_keys([table for step in tables for table in step], question.limit)
    gap, slack = scan.gap.any(), sum(scan.columns["slack"])
    flows = [
        Flow(key=key, estimate=estimate, lower=lower, upper=None if gap else upper + slack)
        for key, lower, estimate, upper in zip(
            frame.layout.describe(top.keys.tobytes()), *(array.tolist() for array in top.counts()), strict=True
        )
    ]
    if frame.has_timeline and flows:
        counts = np.zeros((3, len(flows), len(scan.measured)))
        for step, parts in zip(scan.steps, tables, strict=True):
            if parts:
                counts[:, :, step] = _counts_of(top.keys, parts)
        scan.over_time(flows, counts[1])
        for flow, lowers, estimates, uppers in zip(flows[: question.series], *counts, strict=False):
            flow.series = scan.series(estimates, lowers, uppers + scan.array("slack"))
    return scan.answer(flows=flows, floor=None if gap else top.floor + slack)


def any_flow(frame: Frame, now: float) -> Answer:
    """Each sketch is asked apart, and the bounds are added: that is tighter than asking their merger."""
    if not frame.question.where:
        return only_totals(Scan(frame, now))
    layout, keys = frame.layout, KeyFilter(frame.layout, frame.question.where).keys()
    scan, steps = _payloads(frame, now)
    lower, upper = np.zeros((2, len(keys), len(scan.measured)), np.int64)
    for step, found in zip(scan.steps, steps, strict=True):
        for sketch in merging.sketches(found):
            # A sketch's keys are padded with zeros to whole words.
            padded = b"".join(key.ljust(sketch.key_dtype.itemsize, b"\0") for key in keys)
            least, most = sketch.bounds(np.frombuffer(padded, sketch.key_dtype))
            lower[:, step] += least.astype(np.int64)
            upper[:, step] += most.astype(np.int64)
    total = scan.array("total")
    upper = np.minimum(upper, total)
    most = np.minimum(upper.sum(axis=0), total)
    return counted(scan, Counts(lower.sum(axis=0), most, most), layout, keys, Counts(lower, upper, upper), None)


def _payloads(frame: Frame, now: float) -> tuple[Scan, list[list[Payload]]]:
    scan = Scan(frame, now, {"payloads": "groupArrayArray(payloads)"}, ["payloads"], binary=["payloads"])
    return scan, [list(map(wire.unpack_payload, packed)) for packed in scan.columns.pop("payloads")]


def _only(table: registers.DistinctKeys, rows: NDArray[np.bool_]) -> registers.DistinctKeys:
    if rows.all():
        return table
    return registers.DistinctKeys(table.keys[rows], table.registers[rows], table.missed[rows], table.floor)


def _counts_of(keys: NDArray[np.void], tables: Sequence[registers.DistinctKeys]) -> NDArray[np.int64]:
    """The lower ends, estimates and upper ends of these keys. One that no table lists has at most their floors."""
    places = {key: place for place, key in enumerate(keys.tolist())}
    merged = registers.merge_keys([_only(table, np.isin(table.keys, keys)) for table in tables], len(keys))
    counts = np.zeros((3, len(keys)), np.int64)
    counts[2] = merged.floor
    counts[:, [places[key] for key in merged.keys.tolist()]] = merged.counts()
    return counts
