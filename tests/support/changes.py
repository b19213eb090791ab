"""Changes built by hand."""

from flowcube_collector.times import moment
from flowcube_cube.change import Dependency, new_change
from tests.support.reports import START


def change(second, entity="talkers", kind="intent", property="keep", origin="declared", causes=(), **fields):
    links = [
        Dependency(cause=getattr(cause, "id", cause), relation="derivation", evidence="compiler") for cause in causes
    ]
    return new_change(moment(START + second), kind, entity, property, origin, dependencies=links, **fields)
