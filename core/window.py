"""The unit in which a stream is stored and judged."""

from dataclasses import dataclass

import pyarrow as pa

from driftkeel.core.incident import RowRange
from driftkeel.core.names import find


@dataclass(frozen=True)
class Moment:
    """A point in a stream: the windows and rows before it, and its event time."""

    window: int
    row: int
    time: float | None


def row_range(start: Moment, end: Moment) -> RowRange:
    return RowRange(start.row, end.row, start.time, end.time)


@dataclass(frozen=True)
class Window:
    """A sealed, non-empty run of rows. Windows are numbered from 0 without gaps.

    `start` and `end` are event times in seconds since the epoch: the bounds of a time window, or the
    times of a counted window's first and last rows. Without a time column they are None.

    A muted column is to be treated as not observed: it raises no finding and stays out of the baseline.
    """

    number: int
    first_row: int
    table: pa.Table
    start: float | None = None
    end: float | None = None
    muted: bool = False  # every column, and what has no column, such as the row count
    muted_columns: tuple[str, ...] = ()
    unfinished: bool = False  # the input ended within it, so its row count says nothing

    def is_muted(self, column: str) -> bool:
        return self.muted or find(column, self.muted_columns) is not None
