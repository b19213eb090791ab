"""What agents and `ingest` need from the workspace: their jobs, and the seed."""

from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter

from flowcube_agent.process.assignment import Assignment, agent_of
from flowcube_agent.process.files import write_durably
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation
from flowcube_intents.jobs import Job
from flowcube_intents.model import digest

MAX_CAPTURES = 256
_JOBS = TypeAdapter(list[Job], config={"defer_build": True})


class AgentRequest(BaseModel):
    agent: Annotated[str, Field(max_length=255)]
    version: Annotated[str, Field(max_length=255, description="Of the assignment that the agent has.")] = ""


class IngestRequest(BaseModel):
    device: Annotated[str, Field(max_length=255)]
    streams: Annotated[
        list[Annotated[str, Field(pattern="^[0-9a-f]{32}$")]],
        Field(max_length=MAX_CAPTURES, description="The digest of each capture."),
    ]


class CaptureWork(BaseModel):
    jobs: list[str] = Field(description="The hashes of the jobs to run: the versions that first read the capture.")
    stored: list[tuple[str, int, int]] = Field(description="The intent, window and part of each stored report.")
    elsewhere: list[str] = Field(description="Intents that another workspace stored under a version unknown here.")


class IngestWork(BaseModel):
    seed: str = Field(repr=False)
    current: list[str] = Field(description="The hashes of the device's jobs as they are applied now.")
    jobs: list[Job]
    captures: list[CaptureWork]


@operation("GET", "/api/agents/jobs", "agent")
def agent_jobs(installation: Installation, request: AgentRequest) -> Assignment:
    """The jobs of one agent."""
    deployment = installation.state.current()
    version = digest(request.agent, deployment.inventory.hash, [each.hash for each in deployment.intents.values()])
    jobs = None
    if version != request.version:
        devices = deployment.inventory.devices
        near = [
            name
            for name, device in devices.items()
            if request.agent in (agent_of(name, device, "software"), agent_of(name, device, "poll"))
        ]
        jobs = [j for j in deployment.jobs(near) if agent_of(j.device, devices[j.device], j.target) == request.agent]
    return Assignment(version=version, seed=str(installation.seed), jobs=jobs)


@operation("POST", "/api/agents/ingests", "agent")
def begin_ingest(installation: Installation, request: IngestRequest) -> IngestWork:
    """Tie captures to the versions of a device's jobs that first read them, and say what is stored already.

    The tie is written before any report is: those may still be in Kafka when the capture is ingested again.
    """
    from filelock import FileLock

    from flowcube_collector.stored import stream_contents

    current = installation.state.current().jobs([request.device])
    folder = installation.private / "ingests" / digest(request.device)
    folder.mkdir(parents=True, exist_ok=True)
    needed: dict[str, Job] = {}
    captures = []
    for stream in request.streams:
        contents, ledger = stream_contents(installation.store, request.device, stream), folder / stream
        versions = {(intent, job) for intent, job, _, _ in contents}
        with FileLock(folder / "lock"):
            first = {job.intent: job for job in _JOBS.validate_json(ledger.read_bytes())} if ledger.exists() else {}
            jobs = [first.get(job.intent, job) for job in current]
            elsewhere = {j.intent for j in jobs for intent, other in versions if intent == j.intent and other != j.hash}
            jobs = [job for job in jobs if job.intent not in elsewhere]
            if added := [job for job in jobs if job.intent not in first]:
                write_durably(ledger, _JOBS.dump_json([*first.values(), *added], by_alias=True))
        needed |= {job.hash: job for job in jobs}
        stored = [(intent, window, part) for intent, _, window, part in contents]
        captures.append(CaptureWork(jobs=[job.hash for job in jobs], stored=stored, elsewhere=sorted(elsewhere)))
    return IngestWork(
        seed=str(installation.seed), current=[job.hash for job in current], jobs=[*needed.values()], captures=captures
    )
