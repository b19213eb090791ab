"""What the API says of each device and second, set against the truth."""

from collections import Counter

from flowcube_collector.query.models import MAX_POINTS
from tests.faults.deployment import INTENT, call
from tests.faults.host import PATIENCE
from tests.support.processes import eventually


def ask(server, **question):
    return eventually(lambda: call(server, "/api/traffic", intent=INTENT, **question), PATIENCE).json()


def check_answers(device, start, end):
    """Each second is exact, or is a gap in an outage, or has bounds that allow for drops. Counts the three."""
    outcomes = Counter()
    for first in range(start, end, MAX_POINTS):
        last = min(first + MAX_POINTS, end)
        answer = ask(device.server, device=device.name, start=first, end=last, step=1, series=0)
        series = answer["value"]["series"]
        for second, lower, upper, gap in zip(
            range(first, last), series["lower"], series["upper"], answer["timeline"]["gap"], strict=True
        ):
            true = device.wire.bytes[second].total()
            place = f"{device.name} at {second}: {lower} to {upper} bytes, truly {true}"
            assert (lower or 0) <= true, f"counted twice: {place}"
            assert gap == (upper is None), f"neither a gap nor a bound: {place}"
            if gap:
                excused = any(since <= second + 1 and second <= until for since, until in device.outages)
                assert excused or not true, f"a gap while the agent ran: {place}; outages {device.outages}"
            else:
                assert true <= upper, f"lost without a gap: {place}"
                assert lower == upper or answer["lost"].keys() == {"kernel_drops"}, f"not exact: {place}"
            outcomes["gap" if gap else "exact" if lower == upper else "bounded"] += 1
    return outcomes
