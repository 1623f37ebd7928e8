"""The formats of an export, and the atomic writing of its file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from driftkeel.core.errors import InputError

Format = Literal["parquet", "csv"]

MEDIA_TYPES: dict[Format, str] = {"parquet": "application/vnd.apache.parquet", "csv": "text/csv"}


def format_of(path: Path) -> Format:
    for form in MEDIA_TYPES:
        if path.suffix.lower() == f".{form}":
            return form
    raise InputError(f"{path}: give the file a name that ends in .parquet or .csv.")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears at `path` only once it is whole."""
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}.")
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
