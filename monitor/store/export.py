"""Reads the stored rows of an incident or a period, with their late labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Ints
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.window import Window
from driftkeel.monitor.pipeline.dropping import as_configured
from driftkeel.monitor.pipeline.time_arguments import Moment, to_event_time
from driftkeel.monitor.pipeline.windows.row_queue import window_table
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.archive import Archive
from driftkeel.monitor.store.labels import LabelStore
from driftkeel.monitor.store.steps import last_window_within
from driftkeel.monitor.store.window_writer import WindowWriter


@dataclass(frozen=True)
class ExportRange:
    """A range of row numbers and one of event times. Neither includes its end."""

    rows: tuple[float, float] = (0, math.inf)
    times: tuple[float, float] | None = None

    def rows_in(self, window: Window, times: RowTimes) -> Ints:
        """The positions, within the window, of the rows that are in the range."""
        table, first = window.table, window.first_row
        start, end = (int(min(max(row - first, 0), len(table))) for row in self.rows)
        if self.times is None or start == end:
            return np.arange(start, end)
        seconds = times.read(table[start:end])
        return start + np.flatnonzero((seconds >= self.times[0]) & (seconds < self.times[1]))


class RowReader:
    """Reads the rows of an ExportRange a file at a time. Windows may be sealed, merged or deleted
    meanwhile."""

    def __init__(
        self, archive: Archive, settings: StreamSettings, window_writer: WindowWriter, selection: ExportRange
    ) -> None:
        catalogue = archive.catalogue
        self._archive, self._settings, self._selection = archive, settings, selection
        self._labels, self._times = (
            LabelStore(catalogue, settings),
            RowTimes(settings, catalogue.get("proven", dict)),
        )
        before = last_window_within(catalogue, int(selection.rows[0]))
        self._next, self._end = before.window + 1 if before else 0, window_writer.windows
        self._open: Window | None = Window(
            self._end, window_writer.sealed_rows, window_table(window_writer.open_tables())
        )

    def read(self) -> list[pa.Table] | None:
        """The next file's rows, and last the rows that were in no window yet. None at the end."""
        file = self._archive.file_from(self._next) if self._next < self._end else None
        if file is None:
            windows, self._open = [self._open] if self._open else [], None
            return list(map(self._rows, windows)) or None
        windows = [each for each in self._archive.read(file) if self._next <= each.number < self._end]
        past = any(window.first_row >= self._selection.rows[1] for window in windows)
        self._next = self._end if past else file.last_window + 1
        return list(map(self._rows, windows))

    def _rows(self, window: Window) -> pa.Table:
        if not len(chosen := self._selection.rows_in(window, self._times)):
            return as_configured(window.table[:0], self._settings)
        first = self._labels.waits.first_waiting()
        window = self._labels.fill(
            replace(window, table=as_configured(window.table, self._settings)),
            self._archive.catalogue.counters["label_batches"],
            waiting=window.number >= (first.window if first else self._end),
        )
        return window.table if len(chosen) == len(window.table) else window.table.take(chosen)


def select(
    settings: StreamSettings,
    incidents: Sequence[Incident],
    incident_id: int | None,
    start: Moment | int | None,
    end: Moment | int | None,
) -> ExportRange:
    """The range to export: an incident's rows from onset to end, or those between two bounds.

    The bounds are event times, or row numbers in a stream that has no event time.
    """
    if incident_id is not None:
        if start is not None or end is not None:
            raise InputError("Choose the rows either by an incident, or by `from` and `to`.")
        incident = next((each for each in incidents if each.id == incident_id), None)
        if incident is None:
            raise InputError(f"Incident {incident_id} does not exist.")
        return ExportRange((incident.onset_row, incident.closed_at_row or math.inf))
    if start is None and end is None:
        return ExportRange()
    first = -math.inf if start is None else _bound(start, settings, "from")
    last = math.inf if end is None else _bound(end, settings, "to")
    if first >= last:
        raise InputError("`from` must come before `to`.")
    return ExportRange(times=(first, last)) if settings.time else ExportRange((max(first, 0), last))


def _bound(bound: Moment | int, settings: StreamSettings, name: str) -> float:
    if not settings.time and str(bound).isdecimal() and len(str(bound)) < 19:
        return int(str(bound))
    return to_event_time(str(bound), settings, name)
