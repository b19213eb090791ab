"""Intent -> data model -> collection model for each kind of device -> jobs. A pure function of the definitions."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from flowcube_intents.conditions import Condition
from flowcube_intents.consistency import Complaint, Location, inconsistencies, overfull_switches
from flowcube_intents.data_model import DataModel, Demand
from flowcube_intents.deployment import CompiledIntent, Definitions, Deployment, JobGroup, in_order
from flowcube_intents.fleet import Fleet, name_some
from flowcube_intents.inventory import Device
from flowcube_intents.jobs import AnyCollection, JobTemplate
from flowcube_intents.language import Intent
from flowcube_intents.measures import MAX_ROWS
from flowcube_intents.traffic_filter import direction_conditions, field_condition
from flowcube_sketches.errors import InputError

_EXACT = ("total", "flows", "counter")
_LEAST_ROWS = 1000
"""Keys that are absent from a window widen a range's bounds by its floor, so reports list more than is shown."""


class CompileError(InputError):
    """Everything that is wrong with the definitions. A workspace turns the complaints into files and lines."""

    def __init__(self, complaints: list[Complaint]) -> None:
        self.complaints = complaints
        super().__init__("\n".join(map(str, complaints)))


def compile_definitions(definitions: Definitions) -> Deployment:
    """Raises `CompileError`."""
    fleet = Fleet(definitions.inventory)
    complaints = list(inconsistencies(definitions))
    intents = {
        name: _IntentCompiler(intent, definitions, fleet, complaints).compile()
        for name, intent in sorted(definitions.intents.items())
    }
    deployment = Deployment(definitions.inventory, intents, definitions.profiles)
    if complaints := [*complaints, *overfull_switches(deployment)]:
        raise CompileError(complaints)
    return deployment


class _IntentCompiler:
    def __init__(self, intent: Intent, definitions: Definitions, fleet: Fleet, complaints: list[Complaint]) -> None:
        self.intent, self.definitions, self.fleet, self.complaints = intent, definitions, fleet, complaints

    @contextmanager
    def blaming(self, *location: str) -> Iterator[None]:
        """Note an error against a field of the intent, and go on to find the next."""
        try:
            yield
        except InputError as error:
            self.complain(location, str(error))

    def complain(self, location: Location, message: str) -> None:
        self.complaints.append(Complaint(self.intent.intent, location, message))

    def compile(self) -> CompiledIntent:
        if self.intent.measure.derive:
            return CompiledIntent(intent=self.intent, model=None)
        in_scope = self.fleet.names
        for attribute, patterns in self.intent.scope.items():
            with self.blaming("scope", attribute):
                in_scope &= self.fleet.having(attribute, patterns)
        demand = self.demand()
        templates: dict[str, JobTemplate] = {}
        jobs: dict[str, set[str]] = defaultdict(set)
        for collection, devices in self.collections(demand, in_scope):
            for every, timed in self.windows(devices):
                template = self.template(demand, collection, every)
                templates[template.hash] = template
                jobs[template.hash] |= timed
        groups = [
            JobGroup(template=templates[key], devices=in_order(frozenset(jobs[key]))) for key in sorted(templates)
        ]
        uncovered = tuple(sorted(in_scope.difference(*jobs.values())))
        return CompiledIntent(intent=self.intent, model=demand.model, groups=tuple(groups), uncovered=uncovered)

    def demand(self) -> Demand:
        intent, measure = self.intent, self.intent.measure
        assert measure.kind != "derive"
        model = DataModel(
            measure=measure.kind,
            key=measure.key,
            distinct=measure.distinct or (),
            flows=tuple(tuple(flow.values()) for flow in measure.flows or ()),
            counter=measure.counter,
            filter=self.conditions(),
            header=intent.header,
            weight=measure.weight,
            unit=measure.value_unit,
            every=measure.every,
            disjoint=intent.disjoint,
        )
        top = measure.top or measure.changes or 0
        # A key's registers are hundreds of times the size of its count, so distinct counts list fewer.
        rows = {"top": max(10 * top, _LEAST_ROWS), "distinct": 2 * top, "changes": top}.get(measure.kind, 0)
        return Demand(
            model=model,
            top=top,
            rows=min(rows, MAX_ROWS),
            accuracy=None if measure.kind in _EXACT else intent.accuracy,
            memory=intent.budget.memory,
            reserve=intent.budget.reserve or 0,
        )

    def conditions(self) -> tuple[Condition, ...]:
        wanted, named = self.intent.filter, self.definitions.inventory.prefixes
        conditions = []
        for values, negated in ((wanted, False), (wanted.excluded, True)):
            for name, texts in (values.given() if values else {}).items():
                with self.blaming("filter", *["except"] * negated, name):
                    conditions.append(field_condition(name, texts, negated, named))
        if wanted.direction:
            with self.blaming("filter", "direction"):
                conditions += direction_conditions(wanted.direction, named)
        return tuple(sorted(set(conditions), key=str))

    def collections(self, demand: Demand, in_scope: frozenset[str]) -> Iterator[tuple[AnyCollection, set[str]]]:
        refused: dict[str, set[str]] = defaultdict(set)
        for alike in self.fleet.polled if demand.model.counter else self.fleet.counted:
            if devices := alike & in_scope:
                try:
                    if collection := self.collection(demand, self.fleet.inventory.devices[next(iter(devices))]):
                        yield collection, devices
                except InputError as error:
                    refused[str(error)] |= devices
        for message, devices in refused.items():
            field = "measure" if "budget" not in message else "accuracy" if demand.accuracy else "budget"
            self.complain((field,), f"{message} (on {name_some(tuple(sorted(devices)))})")

    def collection(self, demand: Demand, device: Device) -> AnyCollection | None:
        if demand.model.counter and device.snmp:
            profiles = list(self.definitions.profiles.values())
            return device.snmp.collect(demand, profiles, device.vendor, device.os_version)
        return device.traffic.collect(demand) if device.traffic else None

    def windows(self, devices: set[str]) -> Iterator[tuple[int, set[str]]]:
        for seconds, own in self.fleet.own_windows.get(self.intent.intent, {}).items():
            if timed := devices & own:
                yield seconds, timed
                devices = devices - timed
        if devices:
            yield self.intent.measure.every, devices

    def template(self, demand: Demand, collection: AnyCollection, every: int) -> JobTemplate:
        return JobTemplate(
            **{name: getattr(demand.model, name) for name in DataModel.model_fields if name != "every"},
            every=every,
            intent=self.intent.intent,
            collection=collection,
            rows=demand.rows,
            accuracy=demand.accuracy,
            keep=self.intent.keep,
        )
