"""`flowcube top -i`: an interface's largest flows, redrawn while they are counted."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from threading import Lock

from rich.live import Live
from rich.text import Text

from flowcube.roles import until_signalled
from flowcube_agent.batch import Batch
from flowcube_agent.sources.listener import KERNEL_DROPS, Listener
from flowcube_agent.sources.ring import open_rings
from flowcube_agent.top import TopCounter

REDRAW_SECONDS = 1.0


def watch(interface: str, counter: TopCounter, seconds: float | None, text: Callable[[], str] | None) -> None:
    """Count until a signal arrives or the time is up. On a terminal, `text` is shown meanwhile."""
    lock, tally = Lock(), counter.tally

    def feed(batch: Batch) -> None:
        with lock:
            counter.feed(batch)

    def dropped(packets: int, size: int, start: float, end: float) -> None:
        with lock:
            tally.lost[KERNEL_DROPS] += packets
            tally.slack += packets * (size if counter.by == "bytes" else 1)

    for ring in open_rings(interface, 1):  # Whoever may not capture should hear so before any compiling.
        ring.close()
    counter.warm_up()
    stop = until_signalled()
    view = Live(screen=True, auto_refresh=False) if text and sys.stdout.isatty() else None
    with closing(Listener(interface, 1, feed, dropped)) as listener:
        print(f"listening on {interface}; Ctrl-C ends it", file=sys.stderr, flush=True)
        started = drawn = time.monotonic()
        end, drawn_bytes = started + (math.inf if seconds is None else seconds), 0
        with view or nullcontext():
            while not stop.wait(min(REDRAW_SECONDS, max(0, end - time.monotonic()))) and time.monotonic() < end:
                listener.check()
                if view and text:
                    with lock:
                        now, counted, shown = time.monotonic(), tally.bytes, text()
                    rate = (counted - drawn_bytes) * 8e-6 / (now - drawn)
                    heading = f"{interface}: {rate:,.2f} Mbit/s now. In {now - started:.0f} s: "
                    view.update(Text(heading + shown, no_wrap=True, overflow="ellipsis"), refresh=True)
                    drawn, drawn_bytes = now, counted
