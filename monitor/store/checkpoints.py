"""Saved states of the analysis. They are a cache: the stored windows and the incident log are the record.

Two files are written in turn, so that one outlasts damage to the other. Where retention deletes windows, the
catalogue holds a third copy, of the summaries alone.
"""

from pathlib import Path

import msgspec

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.disk import add_checksum, read_file, replace_file, strip_checksum
from driftkeel.monitor.store.errors import DamageError

FOLDER = "checkpoints"
NAMES = ("a.checkpoint", "b.checkpoint")


class Checkpoint(msgspec.Struct):
    """A serialised analysis, and its position in the step log."""

    generation: str  # of the settings and steps that it stems from
    step: int
    rows: int
    skipped: list[int]  # windows that could not be read
    analysis: bytes
    detector: str = ""  # its version and settings. Empty in format 1, and in a copy of the summaries
    baseline: int = 0
    offset: int = 0  # the windows before the analysis's first
    first: int = 0  # the first window that the detector was given
    time: float | None = None
    backup: bytes = b""  # of the incident log, in case the catalogue is lost


def checkpoint_paths(folder: Path) -> list[Path]:
    return [folder / FOLDER / name for name in NAMES]


def read_checkpoint(path: Path) -> Checkpoint:
    """Decode a checkpoint file, or raise DamageError."""
    return _decode(read_file(path))


def readable_checkpoints(folder: Path) -> list[Checkpoint]:
    """The folder's undamaged checkpoints, the newest first."""
    found = []
    for path in checkpoint_paths(folder):
        try:
            found.append(read_checkpoint(path))
        except DamageError:
            continue
    return sorted(found, key=lambda checkpoint: -checkpoint.step)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    path.parent.mkdir(exist_ok=True)
    replace_file(path, _encode(checkpoint))


def delete_checkpoints(folder: Path) -> None:
    """Delete both checkpoints, and any draft that a crash has left."""
    for path in (folder / FOLDER).glob("*"):
        path.unlink()


def read_summaries(catalogue: Catalogue) -> Checkpoint | None:
    """The catalogue's copy of the summaries, if it has one. Raises DamageError."""
    data = catalogue.value("SELECT checkpoint FROM summaries")
    return None if data is None else _decode(data)


def write_summaries(catalogue: Catalogue, checkpoint: Checkpoint | None) -> None:
    if checkpoint is None:
        catalogue.run("DELETE FROM summaries")
    else:
        catalogue.run("REPLACE INTO summaries VALUES (1, ?)", _encode(checkpoint))


def _encode(checkpoint: Checkpoint) -> bytes:
    return add_checksum(msgspec.msgpack.encode(checkpoint))


def _decode(data: bytes) -> Checkpoint:
    try:
        return msgspec.msgpack.decode(strip_checksum(data), type=Checkpoint)
    except msgspec.DecodeError:
        raise DamageError("it is not a checkpoint") from None
