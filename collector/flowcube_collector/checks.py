"""What a report must satisfy beyond its types, so that nothing stored can break a query or a bound."""

import math

import numpy as np

from flowcube_collector import payloads
from flowcube_collector.layout import layout_of
from flowcube_collector.report import Report
from flowcube_sketches import registers
from flowcube_sketches.errors import InputError
from flowcube_sketches.framing import Frame


def check(report: Report) -> None:
    """Raise `InputError` for a report that contradicts itself."""
    width = layout_of(report.key).width

    def require(holds: object, problem: str) -> None:
        if not holds:
            raise InputError(f"the report of {report.intent} from {report.device} is not valid: {problem}")

    def require_rows(keys: bytes, *columns: payloads.Counts | payloads.Signed) -> None:
        fits = width and all(len(column) * width == len(keys) for column in columns)
        require(fits, f"its {len(keys)} bytes of keys, {width} to a key, do not match its counts")

    if report.accuracy:
        require(report.accuracy.reached >= 0 and 0 <= report.accuracy.target < math.inf, "its accuracy is no fraction")
    match payload := report.payload:
        case payloads.TopKeys() | payloads.NamedFlows():
            require_rows(payload.keys, payload.lower, payload.estimate, payload.upper)
            ordered = (payload.lower <= payload.estimate) & (payload.estimate <= payload.upper)
            require(ordered.all(), "an estimate lies outside its bounds")
            # The sum in floats shows whether the exact one has wrapped.
            fits = payload.lower.sum(dtype=float) < 1.5 * 2**63 and int(payload.lower.sum()) <= report.total
            require(fits, f"its keys add up to more than its total of {report.total} {report.unit}")
        case payloads.HeavyChanges():
            require_rows(payload.keys, payload.before, payload.after, payload.lower, payload.upper)
        case payloads.DistinctPerKey():
            require_rows(payload.keys, payload.missed)
            if rows := len(payload.missed):
                require(len(payload.registers) % rows == 0, "its registers do not match its keys")
                registers.check(np.frombuffer(payload.registers, np.uint8).reshape(rows, -1))
        case payloads.Cardinality():
            registers.check(np.frombuffer(payload.registers, np.uint8))
        case payloads.Entropy():
            require(0 <= payload.lower <= payload.estimate <= payload.upper < math.inf, "its entropy is out of order")
        case payloads.Distribution():
            fits = len(payload.sizes) == len(payload.flows) and np.isfinite(payload.flows).all()
            require(fits, "its sizes do not match its numbers of flows")
        case payloads.Counters():
            values = [reading.value for reading in payload.readings if reading.value is not None]
            require(all(abs(value) < 1e100 for value in values), "a value is no number; a missing one is None")
        case payloads.Sketch():
            require(width, "its sketch has no key")
            Frame(payload.data, "elastic")
