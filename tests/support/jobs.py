"""Build a job without a workspace."""

from flowcube_intents.data_model import DataModel, Demand
from flowcube_intents.jobs import JobTemplate
from flowcube_intents.keys import FIVE_TUPLE
from flowcube_intents.targets.software import CaptureSource


def make_job(
    intent="top-talkers", device="local", source=None, rows=1000, accuracy=None, memory=2**20, keep=30 * 86400, **model
):
    """`model` takes the fields of a data model; the default is the top 5-tuples by bytes, every 10 s."""
    model = {"measure": "top", "key": FIVE_TUPLE, "every": 10, "unit": model.get("weight", "bytes")} | model
    source = source or CaptureSource()
    demand = Demand(model=DataModel(**model), rows=rows, accuracy=accuracy, memory=memory)
    template = JobTemplate(
        **model, intent=intent, collection=source.collect(demand), rows=rows, accuracy=accuracy, keep=keep
    )
    return template.on(device, source)
