"""The unit in which a stream is stored and judged."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Window:
    """A sealed, non-empty run of rows. Windows are numbered from 0 without gaps.

    `start` and `end` are event times in seconds since the epoch: the bounds of a time window, or the
    times of a counted window's first and last rows. Without a time column they are None.
    """

    number: int
    first_row: int
    table: pa.Table
    start: float | None = None
    end: float | None = None
