"""The changes from one deployment to another, layer by layer, each with those that it was compiled from."""

from collections.abc import Iterator, Mapping, Set

from flowcube_intents import lineage
from flowcube_intents.deployment import CompiledIntent, Deployment
from flowcube_intents.drafts import ROLLOUT, Difference, Draft, Drafts
from flowcube_intents.fields import differences
from flowcube_intents.inventory import Inventory
from flowcube_intents.jobs import JobTemplate
from flowcube_intents.lineage import Origins, under
from flowcube_intents.planned import WHOLE, ChangeClass, PlannedChange
from flowcube_intents.profiles import Profile
from flowcube_intents.quantities import approximate_size
from flowcube_intents.workspace import built_in_profiles


def changes_between(before: Deployment, after: Deployment) -> tuple[PlannedChange, ...]:
    drafts = Drafts()
    if before.inventory.hash != after.inventory.hash:
        _in_inventory(drafts, before.inventory, after.inventory)
    _in_profiles(drafts, before.profiles, after.profiles)
    for name in sorted({*before.intents, *after.intents}):
        old, new = before.intents.get(name), after.intents.get(name)
        if not (old and new and old.hash == new.hash) or drafts.by_setting:
            _IntentDiff(drafts, name).find(old, new)
    return drafts.finished()


def _whole(text: str, removed: object, field: str = WHOLE) -> Difference:
    return (field, text, None) if removed else (field, None, text)


def _in_inventory(drafts: Drafts, old: Inventory, new: Inventory) -> None:
    old_devices, new_devices = old.plain["devices"], new.plain["devices"]
    for name in sorted({*old_devices, *new_devices}):
        was, now = old_devices.get(name), new_devices.get(name)
        if was != now:
            for each in differences(was, now) if was and now else [_whole("device", removed=was)]:
                draft = drafts.add("inventory", "devices", each, "operational" if was else "additive", [name])
                drafts.by_setting[each[0]][name] = draft
    old_links = set(old.links)
    for link in sorted(old_links.symmetric_difference(new.links)):
        each = _whole(" - ".join(link), link in old_links, "link")
        drafts.add("inventory", "links", each, "operational" if link in old_links else "additive")
    for each in differences(old.plain["prefixes"], new.plain["prefixes"]):
        drafts.add("inventory", "prefixes", each, "operational" if each[1] else "additive")


def _in_profiles(drafts: Drafts, before: Mapping[str, Profile], after: Mapping[str, Profile]) -> None:
    for name, latest in sorted({**before, **after}.items()):
        if name in before and name in after:
            for each in differences(before[name].plain, latest.plain):
                drafts.add("profile", name, each, lineage.profile_class(*each))
        elif latest != built_in_profiles().get(name):
            each = _whole(", ".join([*latest.counters, *latest.facts]), removed=name in before)
            drafts.add("profile", name, each, "operational" if name in before else "additive")


class _IntentDiff:
    def __init__(self, drafts: Drafts, name: str) -> None:
        self.drafts, self.name = drafts, name

    def find(self, old: CompiledIntent | None, new: CompiledIntent | None) -> None:
        if old and new:
            self.edited(old, new)
        elif whole := old or new:
            kind: ChangeClass = "breaking" if old else "additive"
            cause = self.drafts.add("intent", self.name, _whole(whole.intent.measure.summary(), old), kind)
            if whole.model:
                meaning = f"{whole.model.measure} in {whole.model.unit}, meaning {whole.model.meaning}"
                self.drafts.add("data_model", self.name, _whole(meaning, old), kind, causes=[cause])
        scoped = [attribute for each in (old, new) if each for attribute in each.intent.scope]
        for was, now, devices in _transitions(old, new):
            if was and now:
                self.rewritten(was, now, devices)
            elif job := was or now:
                self.placed(job, job is was, devices, (*scoped, *(f"labels.{attribute}" for attribute in scoped)))

    def edited(self, old: CompiledIntent, new: CompiledIntent) -> None:
        comparable = old.intent.measure.derive == new.intent.measure.derive
        if old.model and new.model:
            comparable = old.model.meaning == new.model.meaning
        for each in differences(old.intent.plain, new.intent.plain):
            kind = lineage.intent_class(*each, comparable)
            if under(each[0], ("scope",)) and old.devices != new.devices:
                kind = "additive" if old.devices < new.devices else "breaking"
            self.drafts.add("intent", self.name, each, kind)
        if old.pending != new.pending:
            self.drafts.add("intent", self.name, (ROLLOUT, _progress(old), _progress(new)), "additive")
        for each in differences(old.model.plain if old.model else {}, new.model.plain if new.model else {}):
            causes = self.causes(lineage.DATA_MODEL[each[0]])
            if each[0] == "filter":
                named = old.intent.filter.prefix_names() | new.intent.filter.prefix_names()
                causes += self.drafts.of("inventory", "prefixes", tuple(named))
            self.drafts.add("data_model", self.name, each, lineage.compiled_class(each[0], comparable), causes=causes)

    def placed(self, job: JobTemplate, removed: bool, devices: Set[str], scoped: tuple[str, ...]) -> None:
        """A job starts or ends."""
        read = (*scoped, *lineage.POLL["inventory"]) if job.counter else scoped
        origins: Origins = {**lineage.PLACEMENT, "inventory": (*lineage.PLACEMENT["inventory"], *read)}
        kind: ChangeClass = "breaking" if removed else "additive"
        causes = self.causes(origins, devices, job)
        model = self.drafts.add("collection_model", self.name, _whole(_method(job), removed), kind, devices, causes)
        self.drafts.add("job", self.name, _whole(job.target, removed), kind, devices, [model])

    def rewritten(self, was: JobTemplate, now: JobTemplate, devices: Set[str]) -> None:
        """A device keeps its job, which may have changed."""
        if was.collection.hash != now.collection.hash:
            self.recollected(was, now, devices)
        if was.hash != now.hash:
            for each in differences(was.plain | {"collection": {}}, now.plain | {"collection": {}}):
                causes = self.causes(lineage.JOB[each[0].partition(".")[0]], devices)
                causes += self.drafts.on(devices, (f"every.{self.name}",) * (each[0] == "every"))
                kind = lineage.compiled_class(each[0], was.meaning == now.meaning)
                self.drafts.add("job", self.name, each, kind, devices, causes)
        entry = "capture" if now.target == "software" else "snmp" if now.counter else now.target
        for setting, by_device in self.drafts.by_setting.items():
            if under(setting, (entry,)) and (moved := by_device.keys() & devices):
                first, *others = causes = list({by_device[device] for device in moved})
                each = (setting, "each device's own", "its new one") if others else first.difference
                self.drafts.add("job", self.name, each, "operational", moved, causes)

    def recollected(self, was: JobTemplate, now: JobTemplate, devices: Set[str]) -> None:
        origins = lineage.POLL if now.counter else lineage.SKETCH
        if was.target != now.target:
            origins = {**origins, "inventory": lineage.SOURCES}
        causes = self.causes(origins, devices, was, now)
        versions = was.collection.hash, now.collection.hash
        kind: ChangeClass = "accuracy"
        if was.collection.target == "poll" and now.collection.target == "poll":
            kind = lineage.poll_class(was.collection, now.collection)
        # Profiles whose order changed have no field that did.
        found = list(differences(was.collection.plain, now.collection.plain)) or [("profiles", *versions)]
        fields = [self.drafts.add("collection_model", self.name, each, kind, devices, causes) for each in found]
        self.drafts.add("job", self.name, ("collection", *versions), kind, devices, fields)

    def causes(self, origins: Origins, devices: Set[str] = frozenset(), *jobs: JobTemplate) -> list[Draft]:
        """The changes so far that `origins` names, as far as they concern this intent, these devices and jobs."""
        found = self.drafts.of("intent", self.name, origins.get("intent", ()))
        found += self.drafts.of("data_model", self.name, origins.get("data_model", ()))
        found += self.drafts.on(devices, origins.get("inventory", ()))
        for job in jobs:
            for profile in getattr(job.collection, "profiles", ()):
                found += self.drafts.of(
                    "profile", profile.profile, (*origins.get("profile", ()), f"counters.{job.counter}")
                )
        return found or self.drafts.of("intent", self.name, (ROLLOUT,))


def _transitions(
    old: CompiledIntent | None, new: CompiledIntent | None
) -> Iterator[tuple[JobTemplate | None, JobTemplate | None, Set[str]]]:
    """The devices of an intent, split by the job that they had and the job that they get."""
    had, wanted = old.groups if old else (), new.groups if new else ()
    intact = {group.members: group for group in had}
    for now in wanted:
        if same := intact.pop(now.members, None):
            yield same.template, now.template, now.members
            continue
        yield from ((was.template, now.template, both) for was in had if (both := now.members & was.members))
        if started := now.members.difference(old.devices if old else ()):
            yield None, now.template, started
    for was in intact.values():
        if ended := was.members.difference(new.devices if new else ()):
            yield was.template, None, ended


def _progress(intent: CompiledIntent) -> str:
    return f"{len(intent.pending):,} to go" if intent.pending else "complete"


def _method(job: JobTemplate) -> str:
    kind = f", {job.sketch.kind} sketch" if job.sketch.kind != "none" else ""
    return job.target + kind + f", {approximate_size(job.collection.memory)}" * bool(job.collection.memory)
