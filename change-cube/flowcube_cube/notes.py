"""Changes that people and their automation declare: a maintenance, a configuration push, a P4 deployment."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from flowcube_cube.change import ID_PATTERN, Change, Dependency, new_change
from flowcube_cube.detectors.findings import all_attributes
from flowcube_cube.explore import Changes
from flowcube_cube.fleet import Fleet
from flowcube_cube.record import record
from flowcube_intents.model import digest
from flowcube_intents.planned import ChangeClass
from flowcube_sketches.errors import InputError

_Name = Annotated[str, Field(max_length=255)]
_Text = Annotated[str, Field(max_length=2000)]


class Note(BaseModel):
    model_config = ConfigDict(validate_by_name=True, extra="forbid")

    entity: _Name = Field(default="", description="What was changed. Default: the device.")
    property: _Name = Field(default="note", description="`accepted` ends the suspect intervals of `caused_by`.")
    before: _Text | None = None
    after: _Text | None = None
    device: list[_Name] = Field(default=[], max_length=10_000)
    intent: _Name = Field(default="", description="If it concerns the series of just one.")
    reason: _Text = ""
    actor: _Name = ""
    time: AwareDatetime | None = Field(default=None, description="Default: now.")
    kind: Literal["note", "program"] = "note"
    class_: ChangeClass = Field(
        default="operational", alias="class", description="`breaking` says that it can alter what a device reports."
    )
    caused_by: list[Annotated[str, Field(pattern=ID_PATTERN)]] = Field(default=[], max_length=100)


def add_note(cube: Changes, fleet: Fleet, note: Note, now: datetime) -> list[Change]:
    """Record one change per device, in one changeset."""
    if not (note.reason or note.after or note.caused_by):
        raise InputError("the note says nothing: give a reason, or the value after the change")
    fleet.check_names(note.intent, note.device)
    links = [
        Dependency(cause=cube.get(cause).id, relation="correlation", evidence="inferred", detail="its author says so")
        for cause in note.caused_by
    ]
    time = note.time or now
    attributes = all_attributes(cube.store, fleet)
    changes = [
        new_change(
            time,
            note.kind,
            note.entity or device or note.intent or "network",
            note.property,
            "declared",
            changeset="note-" + digest(time.timestamp(), note.model_dump(mode="json", exclude={"time"}))[:8],
            device=device,
            attributes=attributes.get(device, {}),
            dependencies=links,
            **note.model_dump(include={"before", "after", "intent", "reason", "actor", "class_"}),
        )
        for device in dict.fromkeys(note.device or [""])
    ]
    record(cube.store, changes)
    return changes
