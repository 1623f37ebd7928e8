"""All that is kept of a window once its rows have been read, and the figures of a run of windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from driftkeel.core.arrays import Floats, Hashes, Records
from driftkeel.core.columns.coding import MISSING, Coding
from driftkeel.core.columns.sketches import NUMBERS, RareValues
from driftkeel.core.columns.summary import BINS, Summary
from driftkeel.core.performance.model import ModelWindow
from driftkeel.core.window import Moment


@dataclass(frozen=True)
class WindowSummary:
    """Dictionaries keyed by a truth value have an entry for the checks without labels, and one for those
    with."""

    version: int  # of the layout
    start: Moment
    end: Moment
    names: list[str]  # the window's columns, in order
    unknown_columns: dict[str, float]  # those that have values, with the share of rows filled
    dropped: list[int]
    retyped: list[int]
    unobserved: list[int]  # dropped, retyped or muted columns; -1 stands for the rows as such
    tables: dict[bool, Summary]  # by bin and by class of the prediction, or of the target
    measured: dict[bool, Floats]  # each statistic's value, and the rows behind it
    numbers: Records  # by column: sketches.NUMBERS
    rare: dict[int, RareValues]
    segments: int  # the layout's `segment_key`
    segment_sums: Floats
    row_hashes: Hashes  # the lowest distinct ones, which are a sample that every window draws alike
    sample: Floats  # columns by rows, in random order
    unfinished: bool = False
    model: ModelWindow | None = None

    @property
    def rows(self) -> int:
        return self.end.row - self.start.row


@dataclass(frozen=True)
class ColumnFigures:
    """One column over a run of windows. Every figure is exact."""

    coding: Coding
    table: Floats  # rows by bin and class
    moments: Floats  # by class: the sums of x and x², about the coding's origin
    cross: Floats  # with a numeric outcome: the sums of y, y² and xy
    numbers: Records  # by window

    @cached_property
    def counts(self) -> Floats:
        return np.asarray(self.table.sum(axis=1))

    @cached_property
    def rows(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def present(self) -> float:
        return float(self.counts[:MISSING].sum())

    @cached_property
    def shares(self) -> Floats:
        """Each bin's share of the values that are present."""
        return self.counts[:BINS] / max(self.present, 1.0)

    @cached_property
    def mean(self) -> float:
        return self.coding.origin + float(self.moments[:, 0].sum()) / max(self.present, 1.0)

    @cached_property
    def deviation(self) -> float:
        if self.low == self.high:
            return 0.0
        total, squares = self.moments.sum(axis=0).tolist()
        return math.sqrt(max(squares - total**2 / max(self.present, 1.0), 0.0) / max(self.present - 1, 1.0))

    @cached_property
    def low(self) -> float:
        return float(self.numbers["extreme"][:, 0].min())

    @cached_property
    def high(self) -> float:
        return float(self.numbers["extreme"][:, 1].max())

    def share_of(self, value: float) -> float | None:
        """The share of rows that hold exactly this value, or None if some window did not count them."""
        sketches, total = self.numbers, 0.0
        for values, counts, (low, high) in zip(
            np.hstack([sketches["extreme"], sketches["mode"]]),
            np.hstack([sketches["at_extreme"], sketches["at_mode"]]),
            sketches["extreme"],
            strict=True,
        ):
            if (values == value).any():
                total += counts[values == value][0]
            elif low < value < high:
                return None
        return float(total / self.rows)


@dataclass(frozen=True)
class Period:
    """Consecutive windows, as the checks with labels saw them, or those without."""

    windows: Sequence[WindowSummary]
    labelled: bool
    _columns: dict[int, ColumnFigures] = field(default_factory=dict, compare=False, repr=False)

    @property
    def rows(self) -> int:
        return sum(window.rows for window in self.windows)

    def column(self, index: int, coding: Coding) -> ColumnFigures:
        if index not in self._columns:
            self._columns[index] = self._add_up(index, coding)
        return self._columns[index]

    def _add_up(self, index: int, coding: Coding) -> ColumnFigures:
        tables = [window.tables[self.labelled] for window in self.windows]
        # Joined as bytes, since numpy would compare the fields of each record's type.
        numbers = bytearray().join(window.numbers[index : index + 1].tobytes() for window in self.windows)
        return ColumnFigures(
            coding,
            np.array([table.counts[index] for table in tables]).sum(axis=0),
            np.array([table.moments[index] for table in tables]).sum(axis=0),
            np.array([table.cross[index] for table in tables]).sum(axis=0),
            np.frombuffer(numbers, NUMBERS),
        )

    def pooled(self, statistic: int) -> float:
        """A statistic that is a mean over rows, over all the rows of the period."""
        values, rows = np.array([window.measured[self.labelled][:, statistic] for window in self.windows]).T
        return float(values[rows > 0] @ rows[rows > 0] / rows.sum()) if rows.any() else math.nan

    def sampled(self, column: int) -> Floats:
        """One row of `sample`, without the cost of the others."""
        return side_by_side([window.sample[column : column + 1] for window in self.windows], 1)[0, :]

    @cached_property
    def sample(self) -> Floats:
        return side_by_side([window.sample for window in self.windows], len(self.windows[-1].sample))


def side_by_side(samples: Sequence[Floats], width: int) -> Floats:
    """Columns that came later are missing in the earlier samples."""
    return np.concatenate([each if len(each) == width else _widened(each, width) for each in samples], axis=1)


def _widened(sample: Floats, width: int) -> Floats:
    return np.vstack([sample, np.full((width - len(sample), sample.shape[1]), np.nan)])
