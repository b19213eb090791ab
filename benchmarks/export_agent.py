"""An agent's work on flow exports as a process of its own: `python -m benchmarks.export_agent PORT FOLDER`.

It runs the top 100 5-tuples by bytes every 10 s, and writes the encoded reports to a file until SIGTERM.
"""

import os
import sys
import time
from pathlib import Path
from threading import Thread

from flowcube.roles import until_signalled
from flowcube_agent.batch import Batch, empty_rows
from flowcube_agent.exports.source import ExportListener
from flowcube_agent.meter import Meter
from flowcube_collector import wire
from flowcube_intents.data_model import DataModel, Demand
from flowcube_intents.jobs import JobTemplate
from flowcube_intents.keys import FIVE_TUPLE
from flowcube_intents.targets.export import ExportSource


def _load_kernels(meter: Meter) -> None:
    """Report an empty row, so that start-up is over before the measurement."""
    rows = empty_rows(1)
    rows["time"] = time.time_ns()
    meter.feed("router", "export", Batch(rows))
    meter.flush(time.time())


def main(port: int, folder: Path) -> None:
    source = ExportSource.model_validate({"address": "127.0.0.1", "sampling_rate": 1000})
    model = DataModel(measure="top", key=FIVE_TUPLE, every=10)
    collection = source.collect(Demand(model=model, rows=1000, accuracy=None, memory=2**20))
    template = JobTemplate(**dict(model), intent="top-talkers", collection=collection, rows=1000, keep=86400)
    jobs, stop = [template.on("router", source)], until_signalled()
    meter = Meter(1, time.time())
    meter.set_jobs(jobs, time.time())
    _load_kernels(meter)
    listener = ExportListener(meter, [("127.0.0.1", port)], folder)
    listener.set_jobs(jobs)
    (listening := Thread(target=listener.run, args=[stop])).start()
    reports = []
    while not stop.wait(0.25):
        reports += meter.advance(time.time())
    listening.join()
    reports += meter.flush(time.time())
    (folder / "reports").write_bytes(b"".join(map(wire.encode, reports)))
    (folder / "packets").write_text(str(sum(report.packets for report in reports)))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
    os._exit(0)  # Taking the interpreter apart is no work on flows.
