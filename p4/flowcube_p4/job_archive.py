"""The jobs that switches were told to count for. A bank names its job by hash, and may outlive that version."""

from pathlib import Path

from flowcube_intents.files import write_durably
from flowcube_intents.jobs import Job
from flowcube_p4.folders import state_folder


class JobArchive:
    def __init__(self, workspace: Path) -> None:
        self._folder = state_folder(workspace, "jobs")
        self._known: dict[str, Job] = {}

    def keep(self, job: Job) -> None:
        if job.hash not in self._known:
            write_durably(self._folder / f"{job.hash}.json", job.model_dump_json(by_alias=True).encode())
            self._known[job.hash] = job

    def find(self, version: str) -> Job | None:
        path = self._folder / f"{version}.json"
        if version not in self._known and path.exists():
            self._known[version] = Job.model_validate_json(path.read_bytes())
        return self._known.get(version)
