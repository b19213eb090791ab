"""The applied intents, now or at a past time, and the files that they come from."""

from datetime import datetime

from pydantic import BaseModel, Field

from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation
from flowcube_intents.data_model import Accuracy
from flowcube_intents.deployment import CompiledIntent, Deployment, JobGroup
from flowcube_intents.fields import as_yaml, flatten
from flowcube_intents.jobs import Target
from flowcube_intents.measures import Kind
from flowcube_intents.model import Model
from flowcube_intents.workspace import read_workspace
from flowcube_sketches.errors import NotFoundError


class AsOf(Model):
    at: datetime | None = Field(default=None, description="Default: now.")
    changeset: int | None = Field(default=None, ge=0, lt=2**31, description="Instead of a time: just after this one.")


class IntentSummary(Model):
    intent: str
    description: str | None
    owner: str | None
    measure: Kind
    summary: str = Field(description="The measure in one line.")
    key: list[str]
    unit: str
    every: int = Field(description="Seconds.")
    keep: int = Field(description="Seconds.")
    disjoint: bool
    accuracy: Accuracy | None
    targets: list[Target]
    devices: int
    uncovered: int
    pending: int = Field(description="Devices that a staged rollout has not reached.")
    alerts: list[str]


class Intents(Model):
    changeset: int
    intents: list[IntentSummary]


def _as_of(installation: Installation, request: AsOf) -> tuple[int, Deployment]:
    state, number = installation.state, request.changeset
    if number is None:
        number = state.head_at(request.at) if request.at else state.head()
    return number, state.deployment(number)


def _summary(compiled: CompiledIntent) -> IntentSummary:
    intent, measure = compiled.intent, compiled.intent.measure
    return IntentSummary(
        intent=intent.intent,
        description=intent.description,
        owner=intent.owner,
        measure=measure.kind,
        summary=measure.summary(),
        key=[str(field) for field in measure.key],
        unit=measure.value_unit,
        every=measure.every,
        keep=intent.keep,
        disjoint=intent.disjoint,
        accuracy=intent.accuracy,
        targets=sorted({group.template.target for group in compiled.groups}),
        devices=sum(len(group.devices) for group in compiled.groups),
        uncovered=len(compiled.uncovered),
        pending=len(compiled.pending),
        alerts=[alert.name for alert in intent.alerts],
    )


@operation("GET", "/api/intents")
def intents(installation: Installation, request: AsOf) -> Intents:
    """Every applied intent."""
    number, deployment = _as_of(installation, request)
    return Intents(changeset=number, intents=[_summary(compiled) for compiled in deployment.intents.values()])


class IntentRequest(AsOf):
    intent: str = Field(max_length=200)


class Artefact(BaseModel):
    hash: str
    fields: dict[str, str]


class Jobs(Model):
    """Jobs that differ only in their device."""

    target: Target
    collection_model: Artefact
    job: Artefact = Field(description="The fields that a job adds to the layers above it.")
    memory: int
    devices: tuple[str, ...]


class Layers(Model):
    changeset: int
    summary: IntentSummary
    definition: str = Field(description="As YAML, with defaults written out.")
    intent: Artefact
    data_model: Artefact | None
    groups: list[Jobs]
    uncovered: tuple[str, ...]
    pending: tuple[str, ...]


def _artefact(model: Model) -> Artefact:
    return Artefact(hash=model.hash, fields=flatten(model.plain))


def _jobs(group: JobGroup) -> Jobs:
    job = group.template
    own = {name: value for name, value in job.plain.items() if name in ("every", "rows", "accuracy", "keep")}
    return Jobs(
        target=job.target,
        collection_model=_artefact(job.collection),
        job=Artefact(hash=job.hash, fields=flatten(own)),
        memory=job.collection.memory,
        devices=group.devices,
    )


@operation("GET", "/api/intent")
def layers(installation: Installation, request: IntentRequest) -> Layers:
    """One intent's layers, from its definition down to its jobs."""
    number, deployment = _as_of(installation, request)
    if request.intent not in deployment.intents and number != installation.state.head():
        raise NotFoundError(f"no intent was named {request.intent!r} then; the last changeset was {number or 'none'}")
    compiled = deployment.intent(request.intent)
    return Layers(
        changeset=number,
        summary=_summary(compiled),
        definition=as_yaml(compiled.intent.plain),
        intent=_artefact(compiled.intent),
        data_model=compiled.model and _artefact(compiled.model),
        groups=[_jobs(group) for group in compiled.groups],
        uncovered=compiled.uncovered,
        pending=compiled.pending,
    )


class Definition(Model):
    changeset: int
    text: str


class DefinitionRequest(AsOf):
    profile: str | None = Field(default=None, max_length=200, description="Default: the inventory.")


@operation("GET", "/api/definition", "admin")
def definition(installation: Installation, request: DefinitionRequest) -> Definition:
    """The inventory or a profile, as YAML."""
    number, deployment = _as_of(installation, request)
    found = deployment.profiles.get(request.profile) if request.profile else deployment.inventory
    if not found:
        raise NotFoundError(f"no profile is named {request.profile!r} in changeset {number}")
    return Definition(changeset=number, text=as_yaml(found.plain))


class SourceRequest(Model):
    intent: str = Field(max_length=200)


class SourceFile(Model):
    file: str
    text: str


@operation("GET", "/api/intent/source")
def source(installation: Installation, request: SourceRequest) -> SourceFile:
    """The workspace's file that defines an intent, as it is now. Send it back in the `edits` of a plan or apply."""
    workspace = read_workspace(installation.directory)
    if not (file := workspace.file_of(request.intent)):
        raise NotFoundError(f"no file under intents/ defines {request.intent!r}")
    return SourceFile(file=file, text=workspace.files[file])
