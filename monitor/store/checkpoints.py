"""Two copies of the analysis's state, written in turn, so that one outlasts damage to the other."""

from pathlib import Path

import msgspec

from driftkeel.monitor.store.disk import add_checksum, read_file, replace_file, strip_checksum

FOLDER = "checkpoints"
NAMES = ("a.checkpoint", "b.checkpoint")


class Checkpoint(msgspec.Struct):
    generation: str  # of the settings and steps that it stems from
    step: int
    rows: int
    skipped: list[int]  # windows that could not be read
    analysis: bytes


def checkpoint_paths(folder: Path) -> list[Path]:
    return [folder / FOLDER / name for name in NAMES]


def read_checkpoint(path: Path) -> Checkpoint:
    """Raises DamageError."""
    return msgspec.msgpack.decode(strip_checksum(read_file(path)), type=Checkpoint)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    path.parent.mkdir(exist_ok=True)
    replace_file(path, add_checksum(msgspec.msgpack.encode(checkpoint)))
