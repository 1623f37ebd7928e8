"""The `Source` protocol, and the batches that a source gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import pyarrow as pa

from driftkeel.connectors.options import ReadOptions

Position = dict[str, Any]  # JSON
Role = Literal["rows", "labels"]  # what a source or a request brings


@dataclass(frozen=True)
class Reject:
    """A row that cannot be used, kept for the quarantine."""

    origin: str  # such as "orders.csv, line 17"
    reason: str  # holds no row values, so that it can be logged
    text: str


@dataclass(frozen=True)
class Batch:
    """Rows, and the position of the next unread one. The store makes both durable in one step."""

    table: pa.Table
    rejects: list[Reject] = field(default_factory=list)
    position: Position | None = None
    origin: str = ""  # such as "orders.csv", for rows that are rejected later


@dataclass(frozen=True)
class SourceContext:
    """What a source is given besides its settings."""

    stream: str  # its name
    role: Role
    options: ReadOptions  # how to parse values
    position: Position | None  # the last that was stored, or None at the first start
    state_folder: Path  # for files of the source's own. It is kept and backed up with the stream's data


class Source(Protocol):
    """Built from its settings and a `SourceContext`, and used from one thread.

    Any call may raise. The caller then closes the source, backs off, and builds a new one.
    Files of its own hold no cell's value, and a copy of them made just after a position was stored
    resumes from that position, as a backup needs.
    """

    def poll(self) -> Batch | None:
        """The next batch, or None if nothing came within about a second."""

    def acknowledge(self, position: Position) -> None:
        """Everything before `position` is durable."""

    def lag(self) -> float | None:
        """How much is waiting to be read, in the source's own unit, if that is known."""

    def close(self) -> None: ...
