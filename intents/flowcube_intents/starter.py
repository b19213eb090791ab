"""The files of a new workspace."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from flowcube_intents.inventory import Inventory
from flowcube_intents.language import Intent
from flowcube_intents.model import Model
from flowcube_intents.profiles import Profile
from flowcube_sketches.errors import ConflictError

_STARTERS = Path(__file__).with_name("starters")
SCHEMAS: dict[str, type[Model]] = {"intent": Intent, "inventory": Inventory, "profile": Profile}


class _AsEditorsReadYaml(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """An editor takes an unquoted 4.10 or 443 for a number."""
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Without the default: durations and shares are numbers inside, which is not how they are written."""
        return self.generate_inner(schema["schema"])


def json_schema(kind: str) -> str:
    """For editors. `kind` is one of `SCHEMAS`."""
    schema = SCHEMAS[kind].model_json_schema(schema_generator=_AsEditorsReadYaml)
    return json.dumps({"$schema": _AsEditorsReadYaml.schema_dialect, **schema}, indent=2) + "\n"


def create_workspace(directory: Path, preset: str | None = None) -> list[str]:
    """The files that it wrote. It overwrites none: to an existing workspace, it only adds the preset."""
    exists = (directory / "flowcube.yaml").exists()
    files: dict[str, str] = {}
    for starter in ["default"] * (not exists) + [preset] * bool(preset):
        root = _STARTERS / str(starter)
        files |= {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in sorted(root.rglob("*.yaml"))}
    files = {file: text for file, text in files.items() if not any(directory.glob(file.replace(".yaml", ".y*ml")))}
    if exists and not files:
        raise ConflictError(
            f"{directory} is already a workspace{' with that preset' * bool(preset)}; nothing was changed"
        )
    for folder in ("intents", "profiles", "schemas"):
        (directory / folder).mkdir(parents=True, exist_ok=True)
    for kind in SCHEMAS:
        (directory / "schemas" / f"{kind}.json").write_text(json_schema(kind), "utf-8")
    for file, text in files.items():
        (directory / file).write_text(_schema_comment(file) + text, "utf-8")
    ignored = directory / ".gitignore"
    if b".flowcube/" not in (known := ignored.read_bytes() if ignored.exists() else b"").split():
        ignored.write_bytes(known + b"\n" * (known[-1:] not in b"\n") + b".flowcube/\n")
    return list(files)


def _schema_comment(file: str) -> str:
    schema = "../schemas/intent" if "/" in file else "schemas/inventory"
    return "" if file == "flowcube.yaml" else f"# yaml-language-server: $schema={schema}.json\n"
