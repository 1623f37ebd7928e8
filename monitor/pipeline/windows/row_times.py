"""Reads the event times of one stream's rows, and remembers what earlier rows proved about their spelling."""

from typing import Any

import numpy as np
import pyarrow as pa

from driftkeel.connectors.source import Reject
from driftkeel.connectors.values.cells import reject_rows
from driftkeel.connectors.values.times import event_times, settle
from driftkeel.core.arrays import Floats
from driftkeel.core.errors import InputError
from driftkeel.core.names import find
from driftkeel.monitor.pipeline.dropping import without_codes
from driftkeel.monitor.settings import StreamSettings

Bounds = tuple[float | None, float | None]

EDGE_ROWS = 3
WILD_SECONDS = 30 * 86_400


class RowTimes:
    def __init__(self, settings: StreamSettings, proven: dict[str, Any] | None = None) -> None:
        self._options = settings.model_copy(update=proven)

    @property
    def proven(self) -> dict[str, Any]:
        return {"day_first": self._options.day_first, "time_numbers": self._options.time_numbers}

    def read(self, table: pa.Table) -> Floats:
        """Each row's time, or NaN. Ambiguous dates are an error."""
        if self._options.missing:
            table = self._clock(table)
        self._options = settle(table, self._options.time, self._options)
        return self._read(table)

    def screen(self, table: pa.Table) -> tuple[pa.Table, Floats, list[Reject]]:
        """The rows that have a usable time, their times, and the others. Ambiguous dates are an error."""
        times = self.read(table)
        usable = np.isfinite(times)
        if usable.all():
            return table, times, []
        absent = [name for name in self._options.time if find(name, table.column_names) is None]
        reason = (
            f"there is no column {absent[0]!r}" if absent else f"no usable time in {self._options.time[0]!r}"
        )
        return table.filter(usable), times[usable], reject_rows(table, ~usable, reason)

    def bounds(self, tables: list[pa.Table]) -> list[Bounds]:
        """For tables of one length, the times of the first and last rows that have a believable one."""
        wanted = self._options.time
        if not wanted:
            return [(None, None)] * len(tables)
        clocks = list(map(self._clock, tables))
        if len(clocks) > 1 and len(wanted) == 1 and _are_timestamps(clocks):  # one read is far quicker
            times = self._read(pa.concat_tables([edge for clock in clocks for edge in _edges(clock)]))
            if np.isfinite(times).all():
                return [_ends(edges) for edges in times.reshape(len(clocks), -1)]
        return [self._bounds(clock) for clock in clocks]

    def _clock(self, table: pa.Table) -> pa.Table:
        names = [name for each in self._options.time if (name := find(each, table.schema.names))]
        return without_codes(table.select(names), self._options)

    def _bounds(self, clock: pa.Table) -> Bounds:
        self._options = settle(clock, self._options.time, self._options)
        try:
            times = self._read(pa.concat_tables(_edges(clock)))
            if np.isnan(times).any():
                times = self._read(clock)
        except InputError:
            return None, None
        return _ends(times[np.isfinite(times)])

    def _read(self, table: pa.Table) -> Floats:
        return event_times(table, self._options.time, self._options)


def _are_timestamps(clocks: list[pa.Table]) -> bool:
    schema = clocks[0].schema
    return all(clock.schema == schema for clock in clocks) and any(map(pa.types.is_timestamp, schema.types))


def _edges(table: pa.Table) -> list[pa.Table]:
    return [table.slice(0, EDGE_ROWS), table.slice(max(EDGE_ROWS, len(table) - EDGE_ROWS))]


def _ends(times: Floats) -> Bounds:
    return _first(times[:EDGE_ROWS].tolist()), _first(times[::-1][:EDGE_ROWS].tolist())


def _first(times: list[float]) -> float | None:
    if len(times) == EDGE_ROWS and abs(times[0] - times[1]) > max(
        WILD_SECONDS, 100 * abs(times[1] - times[2])
    ):
        return times[1]
    return times[0] if times else None
