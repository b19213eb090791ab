"""Stored reports, read back as they were sent."""

import json
import time
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace as changed

from flowcube_collector import payloads, rows, wire
from flowcube_collector.cover import SPANS
from flowcube_collector.report import END_OF_TIME, Report
from flowcube_collector.rollups import discard_rollups, in_buckets
from flowcube_collector.store import Parameters, Store

FEED_PATIENCE = 60 * 10**9
"""The feed finds a batch that becomes visible up to this many nanoseconds after a later one."""


def select(
    store: Store, where: str, parameters: Parameters, tail: str = "ORDER BY window, device, part"
) -> list[Report]:
    """The reports that meet an SQL condition."""
    found = store.rows(
        "SELECT header, payloads[1] AS payload, kind, floor, length(keys), arrayStringConcat(keys) AS listed, "
        "formatRow('RowBinary', arrayConcat(lowers, lifts, margins)) AS numbers "
        f"FROM reports FINAL WHERE {where} {tail}",
        parameters,
        binary=("header", "payload", "listed", "numbers"),
    )
    return [
        changed(wire.unpack_report(header), payload=wire.unpack_payload(payload) if payload else _listed(*columns))
        for header, payload, *columns in found
    ]


def _listed(kind: str, floor: int, count: int, keys: bytes, numbers: bytes) -> payloads.Payload:
    """`numbers` is a length, and then the lower bounds, lifts and margins."""
    lower, lift, margin = np.frombuffer(numbers[len(numbers) - 24 * count :], "<u8").reshape(3, count)
    if kind == "flows":
        return payloads.NamedFlows(keys=keys, lower=lower, estimate=lower + lift, upper=lower + margin)
    return payloads.TopKeys(keys=keys, lower=lower, estimate=lower + lift, upper=lower + margin, floor=floor)


def reports(
    store: Store, intent: str, devices: Sequence[str] = (), start: int = 0, end: int = END_OF_TIME
) -> list[Report]:
    """An intent's reports whose windows start in a range, oldest first. No `devices` means all."""
    where = "intent = {intent:String} AND window >= {start:Int64} AND window < {end:Int64}"
    if devices:
        where += " AND device IN {devices:Array(String)}"
    return select(store, where, {"intent": intent, "devices": list(devices), "start": start, "end": end})


def reports_since(store: Store, cursor: str = "", limit: int = 10_000) -> tuple[list[Report], str]:
    """Reports stored since the call that returned `cursor`, in the order of their batches, and the next cursor.

    The empty cursor starts at the beginning. A batch is never split, so there may be more than `limit` reports. A
    report that is stored again is delivered again.
    """
    # Concurrent inserts become visible out of order, so the cursor lists the recent batches that it has seen.
    horizon, seen = json.loads(cursor or "[0, {}]")
    batches = store.rows(
        "SELECT batch, count() FROM reports WHERE batch > {horizon:UInt64} GROUP BY batch ORDER BY batch "
        "LIMIT {batches:UInt64}",
        {"horizon": horizon, "batches": len(seen) + limit},
    )
    fresh, room = [], limit
    for batch, size in batches:
        if size > seen.get(str(batch), 0) and room > 0:
            fresh.append(batch)
            seen[str(batch)] = size
            room -= size
    if not fresh:
        return [], cursor
    found = select(store, "batch IN {batches:Array(UInt64)}", {"batches": fresh}, "ORDER BY batch, window, part")
    horizon = max(horizon, fresh[-1] - FEED_PATIENCE)
    return found, json.dumps([horizon, {batch: size for batch, size in seen.items() if int(batch) > horizon}])


def stream_contents(store: Store, device: str, streams: Sequence[str]) -> list[tuple[str, str, str, int, int]]:
    """The stream, intent, job, window and part of each stored report of some streams, such as captures."""
    return store.rows(
        "SELECT DISTINCT stream, intent, job, window, part FROM reports "
        "WHERE device = {device:String} AND stream IN {streams:Array(String)}",
        {"device": device, "streams": list(streams)},
    )


def replace(store: Store, corrected: Iterable[Report], now: float) -> None:
    """Put reports in the place of those with their identities, for good: a replay does not bring the old ones back."""
    by_intent: dict[str, list[Report]] = {}
    for report in corrected:
        by_intent.setdefault(report.intent, []).append(wire.decode(wire.encode(report)))
    for intent, group in by_intent.items():
        buckets = {span: [report.window // span * span for report in group] for span in SPANS}
        discard_rollups(store, intent, in_buckets(buckets))
        revision = time.time_ns()
        store.insert_packed("reports", rows.COLUMNS, b"".join(rows.to_row(r, int(now), revision) for r in group))
