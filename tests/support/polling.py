"""Poll jobs without a workspace, and a sink that only remembers."""

from collections import Counter

from flowcube_intents.data_model import DataModel, Demand
from flowcube_intents.jobs import JobTemplate
from flowcube_intents.loading import parse_all
from flowcube_intents.profiles import Profile
from flowcube_intents.targets.poll import SnmpSource
from flowcube_intents.workspace import built_in_profiles


def profiles(own=""):
    """The built-in profiles, and those in a YAML text."""
    problems = []
    found = [document.content for document in parse_all(Profile, own, "profiles.yaml", problems)]
    assert not problems
    return [*built_in_profiles().values(), *found]


def poll_job(counter="in_bytes", unit="bytes", every=30, vendor=None, own="", device="sw1", **source):
    source = SnmpSource(**(source or {"address": "127.0.0.1", "community": {"env": "COMMUNITY"}}))
    model = {"measure": "counter", "counter": counter, "unit": unit, "every": every}
    demand = Demand(model=DataModel(**model), rows=0, accuracy=None, memory=None)
    collection = source.collect(demand, profiles(own), vendor, None)
    return JobTemplate(**model, intent=counter, collection=collection, keep=86400).on(device, source)


class Recorder:
    def __init__(self):
        self.reports, self.facts, self.discards = [], {}, Counter()

    def report(self, job, window, payload, lost=None):
        self.reports.append((job, window, payload, lost))

    def discard(self, device, reason, count=1):
        self.discards[reason] += count

    def observe(self, device, facts):
        self.facts = {name: text for name, text in (self.facts | facts).items() if text is not None}
