"""Plan, apply and revert, and the changesets that they leave."""

import os
from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from flowcube_cube.proposals import Proposal, carry_out, propose, propose_revert, require_approval
from flowcube_cube.state import LOCK_SECONDS, Changeset
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operation import operation
from flowcube_intents.model import Model
from flowcube_intents.planned import CLASSES, ChangeClass
from flowcube_intents.plans import Plan
from flowcube_sketches.errors import ConflictError

ChangesetId = Annotated[int, Field(ge=1, lt=2**31)]
IntentFile = Annotated[str, Field(pattern=r"^intents(/[^./\\\x00-\x1f][^/\\\x00-\x1f]*)+\.ya?ml$", max_length=200)]
_Text = Annotated[str, Field(max_length=1_000_000)]


class FileEdit(Model):
    file: IntentFile = Field(description="A path within the workspace, such as intents/top-talkers.yaml.")
    text: _Text | None = Field(description="Its new text. Null takes the file out.")
    new: bool = Field(default=False, description="Refuse if the file exists.")


class PlanRequest(Model):
    """By default, the workspace's files as they are."""

    edits: tuple[FileEdit, ...] = Field(default=(), max_length=100, description="An apply also saves these.")
    only: tuple[Annotated[str, Field(max_length=200)], ...] = Field(
        default=(), max_length=10_000, description="Roll out to these devices only: names, or attribute=value."
    )
    revert: ChangesetId | None = Field(default=None, description="Undo this changeset instead.")

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.revert and (self.edits or self.only):
            raise ValueError("revert goes with neither edits nor only")
        return self


class ApplyRequest(PlanRequest):
    actor: str = Field(default="api", max_length=200)
    reason: str = Field(default="", max_length=10_000)
    fingerprint: str | None = Field(default=None, max_length=64, description="Of the plan that was approved.")
    allow_deletion: bool = Field(default=False, description="Needed if the plan has deletions.")


class Applied(Model):
    changeset: int | None = Field(description="Null if nothing changed.")
    plan: Plan


def proposal_for(installation: Installation, request: PlanRequest) -> Proposal:
    if request.revert:
        return propose_revert(installation.state, installation.directory, request.revert)
    for edit in request.edits:
        if edit.new and os.path.lexists(installation.directory / edit.file):
            raise ConflictError(f"{edit.file} already exists; choose another name")
    edits = {edit.file: edit.text for edit in request.edits}
    return propose(installation.state, installation.directory, edits, request.only)


@operation("POST", "/api/plan", "admin")
def plan(installation: Installation, request: PlanRequest) -> Plan:
    """What an apply or a revert would do. Changes nothing."""
    return proposal_for(installation, request).plan


@operation("POST", "/api/apply", "admin")
def apply(installation: Installation, request: ApplyRequest) -> Applied:
    """Apply the workspace's files, or revert a changeset, as one new changeset. Concurrent callers take turns."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(installation.private / "apply.lock", timeout=LOCK_SECONDS):
            proposal = proposal_for(installation, request)
            require_approval(proposal.plan, request.fingerprint, request.allow_deletion)
            changeset = carry_out(
                installation.state, installation.directory, proposal, request.actor, request.reason, datetime.now(UTC)
            )
    except Timeout:
        raise ConflictError(f"another apply has been running for {LOCK_SECONDS} s; try again when it ends") from None
    return Applied(changeset=changeset and changeset.id, plan=proposal.plan)


class ChangesetsRequest(Model):
    before: ChangesetId | None = Field(default=None, description="For the next page: the last id of this one.")
    limit: int = Field(default=20, ge=1, le=200)


class ChangesetSummary(Model):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    id: int
    time: datetime
    actor: str
    reason: str
    git_commit: str | None
    reverts: int | None
    gravest: ChangeClass
    changes: int
    intents: list[str]


class Changesets(Model):
    changesets: list[ChangesetSummary]


@operation("GET", "/api/changesets")
def changesets(installation: Installation, request: ChangesetsRequest) -> Changesets:
    """Applies and reverts, the latest first."""
    latest = min(installation.state.head(), (request.before or 2**31) - 1)
    found = map(installation.state.changeset, range(latest, max(latest - request.limit, 0), -1))
    return Changesets(
        changesets=[
            ChangesetSummary(
                **each.model_dump(exclude={"changes"}),
                gravest=max((change.change_class for change in each.changes), key=CLASSES.index),
                changes=len(each.changes),
                intents=sorted({change.intent for change in each.changes if change.intent}),
            )
            for each in found
        ]
    )


class ChangesetRequest(Model):
    id: ChangesetId


@operation("GET", "/api/changeset")
def changeset(installation: Installation, request: ChangesetRequest) -> Changeset:
    """One changeset, with its changes."""
    return installation.state.changeset(request.id)
