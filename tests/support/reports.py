"""Reports built by hand."""

import numpy as np

from flowcube_collector import payloads
from flowcube_collector.collector import Collector
from flowcube_collector.layout import layout_of
from flowcube_collector.query.ask import ask
from flowcube_collector.query.models import Question
from flowcube_collector.report import Report
from flowcube_collector.times import moment
from flowcube_sketches import framing

START = 1_700_006_400
"""A midnight."""
NOW = START + 30 * 86400


def bulk(data):
    """A payload that carries any bytes, framed as a sketch."""
    return payloads.Sketch(data=framing.pack("elastic", {}, np.frombuffer(data, np.uint8)))


def report(payload=None, window=START, **fields):
    defaults = {"intent": "talkers", "device": "edge-1", "stream": "run", "every": 10, "job": "j1", "meaning": "m1"}
    return Report(**defaults | {"keep": 30 * 86400} | fields, window=window, payload=payload or payloads.Totals())


def pack_keys(key, rows):
    """Rows are tuples of values, or single values for a key of one field."""
    layout = layout_of(key)
    return b"".join(layout.pack(dict(zip(layout.fields, r if len(key) > 1 else [r], strict=True))) for r in rows)


def top_report(truth, window=START, key=("dst_port",), rows=None, error=0, **fields):
    """A report of the largest `rows` counts in `truth`, each known to within `error`."""
    ranked = sorted(truth, key=truth.get, reverse=True)
    listed, unlisted = ranked[:rows], ranked[len(ranked[:rows]) :]
    counts = np.array([truth[k] for k in listed], np.uint64)
    payload = payloads.TopKeys(
        keys=pack_keys(key, listed),
        lower=counts - np.minimum(counts, error),
        estimate=counts + error,
        upper=counts + error,
        floor=truth[unlisted[0]] + error if unlisted else 0,
    )
    return report(payload, window, **{"key": key, "bytes": sum(truth.values()), "packets": len(truth)} | fields)


def put(store, reports, now=NOW):
    collector = Collector(store, clock=lambda: now)
    collector.publish(reports)
    collector.flush()


def answer(store, intent="talkers", start=None, end=None, now=NOW, **question):
    """Ask a question whose range is in Unix seconds."""
    times = {name: moment(time) for name, time in (("start", start), ("end", end)) if time is not None}
    return ask(store, Question(intent=intent, **times, **question), now)


def bounds(figure):
    return figure.lower, figure.estimate, figure.upper


_ONE, _PORT = np.ones(1, np.uint64), pack_keys(("dst_port",), [443])
EVERY_KIND = [
    payloads.Totals(),
    payloads.TopKeys(keys=_PORT, lower=_ONE, estimate=2 * _ONE, upper=3 * _ONE, floor=4),
    payloads.TopKeys(keys=b"", lower=_ONE[:0], estimate=_ONE[:0], upper=_ONE[:0], floor=0),
    payloads.NamedFlows(keys=_PORT, lower=_ONE, estimate=_ONE, upper=_ONE),
    payloads.HeavyChanges(keys=_PORT, before=9 * _ONE, after=_ONE, lower=np.array([-9]), upper=np.array([-7])),
    payloads.DistinctPerKey(keys=_PORT, registers=bytes(range(16)), missed=_ONE, floor=2),
    payloads.Cardinality(registers=bytes(range(16))),
    payloads.Entropy(lower=1.0, estimate=1.5, upper=2.0),
    payloads.Distribution(sizes=_ONE, flows=np.array([2.5])),
    bulk(b"\xff\x00"),
    payloads.Counters(readings=[payloads.Reading("cpu", "it's \\ \n", "7", "", 30.0, 7.0)], vendor="acme"),
    payloads.DeviceStatus(jobs={"talkers": "j1"}, version="1", facts={"os_version": "4.10"}),
]
