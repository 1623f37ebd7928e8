"""Where a stream's baseline begins, and what is kept of the time before it.

Each baseline has an analysis of its own, with its own bins. That analysis numbers its windows from 0.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa

from driftkeel.core.checks.check import FEWEST_ROWS
from driftkeel.core.columns.values import as_text
from driftkeel.core.errors import InputError
from driftkeel.core.report import Rebaseline, SchemaChange, StreamReport, Timeline
from driftkeel.core.window import Window
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.settings import StreamSettings

FINGERPRINT_ROWS = 10_000
NOTHING_YET = "no row was judged, because too few have come since the new baseline began"
MOST_STRETCHES, MOST_POINTS, MOST_CHANGES = 120, 400, 1000  # kept of earlier baselines


@dataclass(frozen=True)
class StreamProgress:
    """The rows and windows that a stream has been through, and its event time by then."""

    row: int = 0
    window: int = 0
    time: float | None = None


@dataclass(frozen=True)
class PendingBaseline:
    """A baseline that begins at an event time or, without one, after a number of rows."""

    reference: str | None
    row: int = 0
    time: float | None = None

    def start_in(self, window: Window, settings: StreamSettings) -> Rebaseline | None:
        """Where the baseline begins, or None if `window` ends before that."""
        row, time = self.row, self.time
        if time is None:
            time, reached = window.start, window.first_row + len(window.table) > row
        else:
            whole = window.start is not None and window.start >= time
            reached = whole or (window.end is not None and window.end > time)
            row = window.first_row + (_rows_before(time, window, settings) if reached and not whole else 0)
        return Rebaseline(row, window.number, time, self.reference) if reached else None


@dataclass(frozen=True)
class Baseline:
    """The current baseline, with the start of each earlier one (`marks`) and what was reported under them."""

    reference: str | None = None  # its fingerprint
    number: int = 0
    marks: list[Rebaseline] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)  # under the earlier baselines
    schema_changes: list[SchemaChange] = field(default_factory=list)

    @property
    def start(self) -> Rebaseline:
        return self.marks[-1] if self.marks else Rebaseline(0, 0)

    def count_own(self, first_row: int, rows: int) -> int:
        """How many of the `rows` rows from `first_row` on came after this baseline began."""
        return max(min(rows, first_row + rows - self.start.row), 0)

    def own_part(self, window: Window) -> Window | None:
        """The window without the rows from before this baseline, or None if that leaves too few."""
        own = self.count_own(window.first_row, len(window.table))
        if window.first_row >= self.start.row:
            return window
        if own < FEWEST_ROWS:
            return None
        return replace(window, first_row=self.start.row, table=window.table[-own:], unfinished=True)

    def followed_by(self, mark: Rebaseline, report: StreamReport) -> "Baseline":
        """The baseline from `mark` on. `report` is of the whole stream so far."""
        changes = [change for change in report.schema_changes if change.row < mark.row]
        marks = [*(earlier for earlier in self.marks if earlier.row < mark.row), mark]
        timeline = _thinned(_until(report.timeline, mark))
        return Baseline(mark.reference, self.number + 1, marks, timeline, changes[-MOST_CHANGES:])

    def whole_report(self, report: StreamReport, offset: int) -> StreamReport:
        """The stream's report, from that of an analysis which began after `offset` windows."""
        if not (offset or self.marks):
            return report
        changes = [replace(change, window=change.window + offset) for change in report.schema_changes]
        return replace(
            report,
            windows=report.windows + offset,
            timeline=_joined(self.timeline, _renumbered(report.timeline, offset=offset)),
            schema_changes=self.schema_changes + changes,
            rebaselines=self.marks,
            unjudged=NOTHING_YET if self.marks and not report.windows else report.unjudged,
            model=report.model and report.model.after(offset),
            estimate=report.estimate and report.estimate.after(offset),
        )

    def recut(self, windows: int) -> Self:
        """This baseline with its window numbers rescaled, after the rows before it were cut into
        `windows`."""
        if abs(windows - self.start.window) <= 1:  # the window with rows from both sides may count or not
            return self
        scale = windows / max(self.start.window, 1)
        return replace(
            self,
            marks=[replace(mark, window=round(mark.window * scale)) for mark in self.marks],
            timeline=_renumbered(self.timeline, scale),
            schema_changes=[replace(each, window=round(each.window * scale)) for each in self.schema_changes],
        )


def fingerprint(table: pa.Table | None) -> str | None:
    """A hash of a table's size, column names and sampled values. It does not depend on Arrow's layout."""
    if table is None:
        return None
    sample = table.take(np.arange(0, len(table), len(table) // FINGERPRINT_ROWS + 1))
    cells = [len(table), table.column_names, [as_text(column).to_pylist() for column in sample.columns]]
    return hashlib.sha256(msgspec.json.encode(cells)).hexdigest()


def _rows_before(time: float, window: Window, settings: StreamSettings) -> int:
    """The window's rows up to the last that is earlier than `time`, or all if their dates are ambiguous."""
    try:
        earlier = np.flatnonzero(RowTimes(settings).read(window.table) < time)
    except InputError:
        return len(window.table)
    return int(earlier.max(initial=-1)) + 1


def _until(timeline: Timeline, mark: Rebaseline) -> Timeline:
    """The timeline up to `mark`. A stretch of windows that goes past it is cut there."""
    whole = sum(end <= mark.window for end in timeline.windows)
    ends = list(zip(timeline.windows, timeline.rows, timeline.times, strict=True))[:whole]
    if whole < len(timeline.windows) and mark.window > (ends[-1][0] if ends else 0):
        ends.append((mark.window, mark.row, mark.time))
    return Timeline(
        [point for point in timeline.stability if point.window <= mark.window],
        [end[0] for end in ends],
        [end[1] for end in ends],
        [end[2] for end in ends],
        {name: values[: len(ends)] for name, values in timeline.relevance.items()},
    )


def _thinned(timeline: Timeline) -> Timeline:
    """Halve a timeline that has too many points, so that daily retraining does not grow the report."""
    if len(timeline.stability) > MOST_POINTS:
        timeline = replace(timeline, stability=timeline.stability[::-2][::-1])
    if (count := len(timeline.windows)) <= MOST_STRETCHES:
        return timeline
    firsts = range(0, count, 2)
    lasts = [min(first + 1, count - 1) for first in firsts]
    return Timeline(
        timeline.stability,
        [timeline.windows[last] for last in lasts],
        [timeline.rows[last] for last in lasts],
        [timeline.times[last] for last in lasts],
        {name: [_mean(values[at : at + 2]) for at in firsts] for name, values in timeline.relevance.items()},
    )


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 3) if known else None


def _renumbered(timeline: Timeline, scale: float = 1, offset: int = 0) -> Timeline:
    points = [replace(point, window=round(point.window * scale) + offset) for point in timeline.stability]
    return replace(timeline, stability=points, windows=[round(w * scale) + offset for w in timeline.windows])


def _joined(early: Timeline, late: Timeline) -> Timeline:
    def values(part: Timeline, name: str) -> list[float | None]:
        return part.relevance.get(name) or [None] * len(part.windows)

    return Timeline(
        early.stability + late.stability,
        early.windows + late.windows,
        early.rows + late.rows,
        early.times + late.times,
        {name: values(early, name) + values(late, name) for name in early.relevance | late.relevance},
    )
