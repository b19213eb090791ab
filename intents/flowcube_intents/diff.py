"""The changes from one deployment to another, layer by layer, each with those that it was compiled from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import get_args

from flowcube_intents import lineage
from flowcube_intents.deployment import CompiledIntent, Deployment, in_order
from flowcube_intents.fields import differences
from flowcube_intents.jobs import JobTemplate
from flowcube_intents.lineage import Origins, under
from flowcube_intents.planned import CLASSES, WHOLE, ChangeClass, Layer, PlannedChange
from flowcube_intents.profiles import Profile
from flowcube_intents.quantities import approximate_size
from flowcube_intents.workspace import built_in_profiles

_Identity = tuple[Layer, str, str, str | None, str | None]
"""Layer, entity, property, before and after. Devices that share these share a change."""


@dataclass
class _Draft:
    change_class: ChangeClass
    devices: set[str] = field(default_factory=set)
    causes: set[_Identity] = field(default_factory=set)


def changes_between(before: Deployment, after: Deployment) -> tuple[PlannedChange, ...]:
    """In the order of the layers, so that a cause comes before what it caused."""
    diff = _Diff(before, after)
    diff.inventory()
    diff.profiles()
    for name in sorted({*before.intents, *after.intents}):
        diff.intent(name, before.intents.get(name), after.intents.get(name))
    return diff.finished()


class _Diff:
    def __init__(self, before: Deployment, after: Deployment) -> None:
        self.before, self.after = before, after
        self.drafts: dict[_Identity, _Draft] = {}
        self.by_entity: dict[tuple[Layer, str], list[_Identity]] = defaultdict(list)
        self.by_device: dict[str, dict[str, _Identity]] = defaultdict(dict)
        """The inventory's changes, by property and then by device."""

    def add(
        self, identity: _Identity, kind: ChangeClass, devices: Iterable[str] = (), causes: Iterable[_Identity] = ()
    ) -> _Identity:
        if identity not in self.drafts:
            self.drafts[identity] = _Draft(kind)
            self.by_entity[identity[:2]].append(identity)
        self.drafts[identity].devices.update(devices)
        self.drafts[identity].causes.update(causes)
        return identity

    def inventory(self) -> None:
        old, new = self.before.inventory, self.after.inventory
        if old is new or old.hash == new.hash:
            return
        old_devices, new_devices = old.plain["devices"], new.plain["devices"]
        for name in sorted({*old_devices, *new_devices}):
            was, now = old_devices.get(name), new_devices.get(name)
            if was is None or now is None:
                found = [(WHOLE, None, "device") if was is None else (WHOLE, "device", None)]
            else:
                found = list(differences(was, now)) if was != now else []
            for each in found:
                kind: ChangeClass = "additive" if was is None else "operational"
                self.by_device[each[0]][name] = self.add(("inventory", "devices", *each), kind, [name])
        old_links = set(old.links)
        for link in sorted(old_links.symmetric_difference(new.links)):
            text, gone = " - ".join(link), link in old_links
            sides = (text, None) if gone else (None, text)
            self.add(("inventory", "links", "link", *sides), "operational" if gone else "additive")
        for each in differences(old.plain["prefixes"], new.plain["prefixes"]):
            self.add(("inventory", "prefixes", *each), "operational" if each[1] else "additive")

    def profiles(self) -> None:
        for name in sorted({*self.before.profiles, *self.after.profiles}):
            old, new = self.before.profiles.get(name), self.after.profiles.get(name)
            if old and new:
                for each in differences(old.plain, new.plain):
                    self.add(("profile", name, *each), lineage.profile_class(*each))
            elif (old or new) != built_in_profiles().get(name):
                self.add(("profile", name, WHOLE, _counters(old), _counters(new)), "operational" if old else "additive")

    def intent(self, name: str, old: CompiledIntent | None, new: CompiledIntent | None) -> None:
        if old and new and old.hash == new.hash and not self.by_device:
            return
        if old and new:
            self.edited(name, old, new)
        else:
            whole = old or new
            assert whole
            kind: ChangeClass = "breaking" if old else "additive"
            summary = whole.intent.measure.summary()
            cause = self.add(("intent", name, WHOLE, old and summary, new and summary), kind)
            if whole.model:
                version = whole.model.hash
                self.add(("data_model", name, WHOLE, old and version, new and version), kind, causes=[cause])
        scoped = {attribute for each in (old, new) if each for attribute in each.intent.scope}
        for was, now, devices in _transitions(old, new):
            if was and now:
                self.rewritten(name, was, now, devices)
            else:
                self.placed(name, was, now, devices, (*scoped, *(f"labels.{attribute}" for attribute in scoped)))

    def edited(self, name: str, old: CompiledIntent, new: CompiledIntent) -> None:
        comparable = old.intent.measure.derive == new.intent.measure.derive
        if old.model and new.model:
            comparable = old.model.meaning == new.model.meaning
        for each in differences(old.intent.plain, new.intent.plain):
            kind = lineage.intent_class(*each, comparable)
            if under(each[0], ("scope",)) and old.devices != new.devices:
                kind = "additive" if old.devices < new.devices else "breaking"
            self.add(("intent", name, *each), kind)
        if old.pending != new.pending:
            self.add(("intent", name, "rollout", _rollout(old), _rollout(new)), "operational")
        for each in differences(old.model.plain if old.model else {}, new.model.plain if new.model else {}):
            causes = self.causes(name, lineage.DATA_MODEL[each[0]])
            if each[0] == "filter":
                causes += self.prefixes_used(old, new)
            self.add(("data_model", name, *each), lineage.compiled_class(each[0], comparable), causes=causes)

    def placed(
        self, name: str, was: JobTemplate | None, now: JobTemplate | None, devices: Set[str], scoped: tuple[str, ...]
    ) -> None:
        """A job starts or ends."""
        job = was or now
        assert job
        read = (*scoped, *lineage.POLL["inventory"]) if job.counter else scoped
        origins = lineage.PLACEMENT | {"inventory": (*lineage.PLACEMENT["inventory"], *read)}
        causes = self.causes(name, origins, devices, job)
        kind: ChangeClass = "breaking" if was else "additive"
        method = _method(job)
        model = self.add(("collection_model", name, WHOLE, was and method, now and method), kind, devices, causes)
        self.add(("job", name, WHOLE, was and job.target, now and job.target), kind, devices, [model])

    def rewritten(self, name: str, was: JobTemplate, now: JobTemplate, devices: Set[str]) -> None:
        """A device keeps its job, which may have changed."""
        if was.hash != now.hash:
            self.recollected(name, was, now, devices)
            comparable = was.meaning == now.meaning
            for each in differences(was.plain | {"collection": {}}, now.plain | {"collection": {}}):
                causes = self.causes(name, lineage.JOB[each[0].partition(".")[0]], devices, now)
                self.add(("job", name, *each), lineage.compiled_class(each[0], comparable), devices, causes)
        entry = "capture" if now.target == "software" else "snmp" if now.counter else now.target
        for setting, by_device in self.by_device.items():
            if under(setting, (entry,)) and (moved := by_device.keys() & devices):
                sources = {by_device[device] for device in moved}
                values = next(iter(sources))[3:] if len(sources) == 1 else ("each device's own", "its new one")
                self.add(("job", name, setting, *values), "operational", moved, sources)

    def recollected(self, name: str, was: JobTemplate, now: JobTemplate, devices: Set[str]) -> None:
        if was.collection.hash == now.collection.hash:
            return
        origins = lineage.POLL if now.counter else lineage.SKETCH
        if was.target != now.target:
            origins = origins | {"inventory": lineage.SOURCES}
        causes = self.causes(name, origins, devices, was, now)
        found = [
            (each, lineage.profile_class(*each) if now.counter else "accuracy")
            for each in differences(was.collection.plain, now.collection.plain)
        ] or [(("profiles", was.collection.hash, now.collection.hash), "operational")]
        fields = [self.add(("collection_model", name, *each), kind, devices, causes) for each, kind in found]
        gravest = max((kind for _, kind in found), key=CLASSES.index)
        self.add(("job", name, "collection", was.collection.hash, now.collection.hash), gravest, devices, fields)

    def causes(
        self, name: str, origins: Origins, devices: Set[str] = frozenset(), *jobs: JobTemplate
    ) -> list[_Identity]:
        """The changes so far that `origins` names, as far as they concern this intent, these devices and jobs."""
        found: list[_Identity] = []
        for layer in ("intent", "data_model"):
            found += [each for each in self.by_entity[layer, name] if under(each[2], origins.get(layer, ()))]
        for setting, by_device in self.by_device.items():
            if under(setting, origins.get("inventory", ())) and (setting == f"every.{name}" or "every." not in setting):
                found += {by_device[device] for device in by_device.keys() & devices}
        for job in jobs if "profile" in origins else ():
            read = (WHOLE, "match", "facts", f"counters.{job.counter}")
            for profile in getattr(job.collection, "profiles", ()):
                found += [each for each in self.by_entity["profile", profile.profile] if under(each[2], read)]
        rollout = [each for each in self.by_entity["intent", name] if each[2] == "rollout"]
        return found or rollout

    def prefixes_used(self, *versions: CompiledIntent) -> list[_Identity]:
        names = {name for each in versions for name in each.intent.filter.prefix_names()}
        return [each for each in self.by_entity["inventory", "prefixes"] if each[2] in names]

    def finished(self) -> tuple[PlannedChange, ...]:
        layers = get_args(Layer)
        order = sorted(self.drafts, key=lambda identity: layers.index(identity[0]))
        # An edit is as grave as the worst that it does to a series: a device's own window breaks that device's.
        for identity in reversed(order):
            for cause in self.drafts[identity].causes:
                if cause[0] == "inventory" or cause[2] == "rollout":
                    classes = self.drafts[cause].change_class, self.drafts[identity].change_class
                    self.drafts[cause].change_class = max(classes, key=CLASSES.index)
        position = {identity: index for index, identity in enumerate(order)}
        return tuple(_planned(identity, self.drafts[identity], position) for identity in order)


def _planned(identity: _Identity, draft: _Draft, position: Mapping[_Identity, int]) -> PlannedChange:
    layer, entity, name, before, after = identity
    return PlannedChange(
        layer=layer,
        entity=entity,
        property=name,
        before=before,
        after=after,
        change_class=draft.change_class,
        intent=None if layer in ("inventory", "profile") else entity,
        devices=in_order(frozenset(draft.devices)),
        derived_from=tuple(sorted(position[cause] for cause in draft.causes)),
    )


def _transitions(
    old: CompiledIntent | None, new: CompiledIntent | None
) -> Iterator[tuple[JobTemplate | None, JobTemplate | None, Set[str]]]:
    """The devices of an intent, split by the job that they had and the job that they get."""
    for now in new.groups if new else ():
        left = now.members
        for was in sorted(old.groups if old else (), key=lambda was: was.members is not now.members):
            if left and (devices := left & was.members):
                yield was.template, now.template, devices
                left = left - devices
        if left:
            yield None, now.template, left
    for was in old.groups if old else ():
        if left := was.members.difference(new.devices if new else ()):
            yield was.template, None, left


def _counters(profile: Profile | None) -> str | None:
    return profile and (", ".join([*profile.counters, *profile.facts]) or "empty")


def _rollout(intent: CompiledIntent) -> str:
    return f"{len(intent.pending):,} to go" if intent.pending else "complete"


def _method(job: JobTemplate) -> str:
    kind = f", {job.sketch.kind} sketch" if job.sketch.kind != "none" else ""
    return job.target + kind + f", {approximate_size(job.collection.memory)}" * bool(job.collection.memory)
