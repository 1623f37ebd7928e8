"""What a stream answers to a command. The command line reads these without importing the store."""

from dataclasses import dataclass

from driftkeel.core.report import Rebaseline


@dataclass(frozen=True)
class Erased:
    rows: int
    labels: int
    rejected_rows: int


@dataclass(frozen=True)
class Rebaselined:
    rebaseline: Rebaseline | None  # None until a window reaches the time that was asked for
