"""Undo one changeset's edits, and keep those made since."""

from typing import Any

from pydantic import ValidationError

from flowcube_intents.compiler import compile_definitions
from flowcube_intents.deployment import Definitions, Deployment
from flowcube_intents.inventory import Inventory
from flowcube_intents.language import Intent
from flowcube_intents.profiles import Profile
from flowcube_sketches.errors import ConflictError


def undo(before: Deployment, after: Deployment, current: Deployment) -> Deployment:
    """`current` without the step from `before` to `after`. Raises `ConflictError` if a field has changed again."""
    if current.manifest == after.manifest:
        return before
    plain = _undone(_as_plain(before), _as_plain(after), _as_plain(current), "")
    try:
        definitions = Definitions(
            Inventory.model_validate(plain["inventory"]),
            {name: Intent.model_validate(intent) for name, intent in plain["intents"].items()},
            {name: Profile.model_validate(profile) for name, profile in plain["profiles"].items()},
        )
    except ValidationError as error:
        raise ConflictError(f"later changes build on it ({error.errors()[0]['msg']}); revert those first") from None
    compiled = compile_definitions(definitions)
    # A rollout that the revert does not concern stays where it is.
    paused = {
        name: each
        for name, each in current.intents.items()
        if each.pending and compiled.inventory == current.inventory and definitions.intents.get(name) == each.intent
    }
    return Deployment(compiled.inventory, {**compiled.intents, **paused}, compiled.profiles)


def _as_plain(deployment: Deployment) -> dict[str, Any]:
    return {
        "inventory": deployment.inventory.plain,
        "intents": {name: compiled.intent.plain for name, compiled in deployment.intents.items()},
        "profiles": {name: profile.plain for name, profile in deployment.profiles.items()},
    }


def _undone(before: Any, after: Any, current: Any, path: str) -> Any:
    """None stands for a field that is absent."""
    if before == after or current == before:
        return current
    if current == after:
        return before
    if not all(isinstance(side, dict) for side in (before, after, current)):
        raise ConflictError(f"{path[1:]} has changed again since; revert the later changeset first, or edit the file")
    fields = {
        key: _undone(before.get(key), after.get(key), current.get(key), f"{path}.{key}") for key in current | before
    }
    return {key: value for key, value in fields.items() if value is not None}
