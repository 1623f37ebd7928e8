"""The results of `erase` and `rebaseline`, in a module that the command line can import without the store."""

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
