"""The index of the rows that came without a label, and which use of its id each belongs to.

An id may be shared by the rows of one request or session, and may come again for other rows. Its uses are
numbered from 0, and a label belongs to one of them.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.columns.values import as_text
from driftkeel.core.errors import InputError
from driftkeel.core.names import find
from driftkeel.core.window import Window
from driftkeel.monitor.pipeline.dropping import without_codes
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.pipeline.windows.windower import WindowerState
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.catalogue import Catalogue

REQUEST_SECONDS = 1  # rows this close are one use, even if a label came between them
SESSION_SECONDS = 6 * 3600  # rows further apart never are


class UnlabelledRows(NamedTuple):
    """Rows that have an id and no label of their own."""

    numbers: list[int]
    ids: list[str]
    times: Sequence[float | None]


def as_json(values: Iterable[object]) -> str:
    """For SQLite's json_each, which passes any number of values to one statement."""
    return msgspec.json.encode(list(values)).decode()


def text_column(table: pa.Table, name: str | None, settings: StreamSettings) -> pa.Array:
    found = find(name or "", table.column_names)
    if found is None:
        return pa.nulls(len(table), pa.string())
    return as_text(without_codes(table.select([found]), settings).column(0))


def read_times(table: pa.Table, settings: StreamSettings, proven: dict[str, Any]) -> Sequence[float | None]:
    """Each row's event time or None, rounded to milliseconds so that two spellings of one time are equal."""
    if settings.time and all(find(name, table.column_names) for name in settings.time):
        with suppress(InputError):  # ambiguous dates
            times = RowTimes(settings, proven).read(table).round(3)
            return list(np.where(np.isfinite(times), times, None))  # type: ignore[call-overload]
    return [None] * len(table)


class RowIdIndex:
    """Finds unlabelled rows by id, with their window, time and use."""

    def __init__(self, catalogue: Catalogue, settings: StreamSettings) -> None:
        self._catalogue, self._settings = catalogue, settings
        self._open: dict[int, tuple[pa.Table, pa.Array]] = {}  # by the table's identity

    def unlabelled(self, table: pa.Table, first_row: int) -> UnlabelledRows:
        return self._rows(table, first_row, self._unlabelled_ids(table))

    def among_open(self, tables: Sequence[pa.Table], first_row: int, wanted: pa.Array) -> UnlabelledRows:
        """The unlabelled rows with these ids. A table's ids are read once, for as long as it stays open."""
        known = self._open
        self._open = {
            id(table): known.get(id(table)) or (table, self._unlabelled_ids(table)) for table in tables
        }
        numbers, ids, times = list[int](), list[str](), list[float | None]()
        for table in tables:
            own = self._open[id(table)][1]
            if (chosen := pc.is_in(own, wanted)).true_count:
                found = self._rows(table, first_row, pc.if_else(chosen, own, None))
                numbers += found.numbers
                ids += found.ids
                times += found.times
            first_row += len(table)
        return UnlabelledRows(numbers, ids, times)

    def add(self, window: int, rows: UnlabelledRows, uses: Sequence[int]) -> None:
        entries = zip(*rows, uses, strict=True)
        self._catalogue.run_many(f"INSERT INTO row_ids VALUES (?, {window}, ?, ?, ?)", entries)

    def uses(self, rows: UnlabelledRows) -> list[int]:
        """Which use of its id each row belongs to. The rows must follow those in the index."""
        newest = "SELECT row FROM row_ids WHERE id = j.value ORDER BY use DESC, row DESC"
        query = f"SELECT r.id, row, time, use FROM json_each(?) j CROSS JOIN row_ids r ON row = ({newest})"
        last = {key: rest for key, *rest in self._catalogue.run(query, as_json(set(rows.ids)))}
        uses = []
        for number, key, time in zip(*rows, strict=True):
            before = last.get(key)
            use = 0 if before is None else before[2] + self._begins_use(key, number, time, before)
            last[key] = [number, time, use]
            uses.append(use)
        return uses

    def known(self, ids: Collection[str]) -> set[str]:
        query = "SELECT j.value FROM json_each(?) j WHERE EXISTS (SELECT 1 FROM row_ids WHERE id = j.value)"
        return {key for (key,) in self._catalogue.run(query, as_json(ids))}

    def of_window(self, window: Window) -> str:
        """An SQL condition for a window's rows. Erased rows leave gaps, so its length does not give its
        end."""
        after = f"SELECT row FROM row_ids WHERE row >= {window.first_row} AND window_number > {window.number}"
        end = self._catalogue.value(f"{after} ORDER BY row LIMIT 1")
        return f"row >= {window.first_row}" + ("" if end is None else f" AND row < {end}")

    def _unlabelled_ids(self, table: pa.Table) -> pa.Array:
        """Each row's id, or null if the row has a label of its own."""
        lacking = text_column(table, self._settings.target, self._settings).is_null()
        if not lacking.true_count:
            return pa.nulls(len(table), pa.string())
        return pc.if_else(lacking, text_column(table, self._settings.id, self._settings), None)

    def _rows(self, table: pa.Table, first_row: int, ids: pa.Array) -> UnlabelledRows:
        chosen, settings = ids.is_valid(), self._settings
        if not chosen.true_count:
            return UnlabelledRows([], [], [])
        clock = table.select([name for each in settings.time if (name := find(each, table.column_names))])
        numbers = (first_row + pc.indices_nonzero(chosen).to_numpy()).tolist()
        times: Sequence[float | None] = [None] * len(numbers)
        if clock.num_columns:
            times = read_times(clock.filter(chosen), settings, proven_spelling(self._catalogue))
        return UnlabelledRows(numbers, ids.drop_null().to_pylist(), times)

    def _begins_use(self, key: str, number: int, time: float | None, before: list[Any]) -> bool:
        last_number, last_time, use = before
        if time is None or last_time is None:
            if number == last_number + 1:
                return False
        elif not REQUEST_SECONDS < (gap := abs(time - last_time)) <= SESSION_SECONDS:
            return bool(gap > SESSION_SECONDS)
        between = "SELECT 1 FROM labels WHERE id = ? AND use = ? AND rows_before > ? AND rows_before <= ?"
        return bool(self._catalogue.value(f"{between} LIMIT 1", key, use, last_number, number))


def proven_spelling(catalogue: Catalogue) -> dict[str, Any]:
    """What the stream's rows have proved about how their times are written."""
    state = catalogue.get("windower", WindowerState)
    proofs = [state.proven if state else {}, catalogue.get("proven", dict[str, Any]) or {}]
    return {name: value for proof in proofs for name, value in proof.items() if value is not None}
