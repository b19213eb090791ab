"""Move the applied state to a new deployment."""

from collections.abc import Mapping
from datetime import datetime

from flowcube_cube.state import AppliedState, Changeset
from flowcube_intents.deployment import Deployment
from flowcube_intents.plans import Plan, make_plan


def plan(state: AppliedState, deployment: Deployment, head: int | None = None) -> Plan:
    """From the changeset `head`, by default the latest."""
    head = state.head() if head is None else head
    return make_plan(state.deployment(head), deployment, head, state.retentions())


def apply(
    state: AppliedState,
    deployment: Deployment,
    *,
    actor: str,
    reason: str,
    now: datetime,
    planned: Plan | None = None,
    git_commit: str | None = None,
    reverts: int | None = None,
    files: Mapping[str, str] | None = None,
) -> Changeset | None:
    """None if nothing changes. Raises `ConflictError` if the state has moved since `planned` was made."""
    planned = planned or plan(state, deployment)
    if not planned.changes:
        return None
    changeset = Changeset(
        id=planned.base + 1,
        time=now,
        actor=actor,
        reason=reason,
        git_commit=git_commit,
        reverts=reverts,
        changes=planned.changes,
    )
    state.commit(changeset, deployment, files or {})
    return changeset
