"""A reference to a password or token. The value is read on use, so no model, plan or reply can hold it."""

import os
from pathlib import Path

from pydantic import model_validator

from flowcube_intents.files import decode
from flowcube_intents.model import Model
from flowcube_sketches.errors import DeniedError


class Secret(Model):
    """`{env: NAME}` or `{file: PATH}`."""

    env: str | None = None
    file: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_reference(cls, value: object) -> object:
        if not isinstance(value, dict) or bool(value.get("env")) == bool(value.get("file")):
            raise ValueError("a secret is not written here; write {env: VARIABLE} or {file: PATH}")
        return value

    def reveal(self, directory: Path = Path()) -> str:
        """The value. A relative file is looked for in `directory`, the workspace."""
        if self.file:
            try:
                value = decode((directory / Path(self.file).expanduser()).read_bytes()).rstrip("\r\n")
            except OSError as error:
                raise DeniedError(f"cannot read the secret in {self.file}: {error.strerror}") from None
            except UnicodeDecodeError:  # Its message quotes a byte of the secret.
                raise DeniedError(f"the secret in {self.file} is not UTF-8 text; save the file as UTF-8") from None
        else:
            value = os.environ.get(self.env or "", "")
        if not value:
            raise DeniedError(f"the secret in {self.file or f'the environment variable {self.env}'} is unset or empty")
        return value
