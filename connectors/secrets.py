"""Settings that point outside the configuration file: paths and secrets."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from driftkeel.core.errors import InputError


def _anchor(path: str, info: ValidationInfo) -> str:
    if "://" in path:
        return path
    return str(Path((info.context or {}).get("base", "")) / Path(path).expanduser())


# Relative to the folder given as `base` in the validation context. URLs stay as they are.
ConfigPath = Annotated[str, AfterValidator(_anchor)]


class Secret(BaseModel):
    """Where a secret is kept. It is read at each use and never held, so it can be rotated and cannot leak."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    env: str | None = None
    file: ConfigPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_place(cls, given: object) -> object:
        places = [place for place in given.values() if place is not None] if isinstance(given, dict) else []
        if len(places) != 1:
            raise ValueError('a secret is given as { env = "NAME" } or { file = "PATH" }')
        return given

    def reveal(self) -> str:
        if self.file is None:
            place, value = f"environment variable {self.env}", os.environ.get(self.env or "", "")
        else:
            place, value = f"file {self.file}", _read(self.file)
        if not value.strip():
            raise InputError(f"The {place} should hold a secret, but is empty or not set.")
        return value.strip()


def _read(file: str) -> str:
    try:
        return Path(file).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise InputError(f"Cannot read the secret in {file}: {error.strerror}.") from None
