"""Joins late labels to their rows by id, and decides when a window has waited long enough for them."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.source import Reject
from driftkeel.connectors.values.cells import reject_rows
from driftkeel.core.names import find, require
from driftkeel.core.values import as_text
from driftkeel.core.window import Window
from driftkeel.monitor.settings import LABEL_WAIT, StreamSettings
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.steps import log_step

TRACKED_WINDOWS = 100  # past their wait, they still count towards the coverage and the usual delay


class _Coverage(NamedTuple):
    window: int
    end: float | None
    rows: int
    labelled: int
    awaited: int  # rows with an id and no label


def screen_labels(table: pa.Table, settings: StreamSettings) -> tuple[pa.Table, list[Reject]]:
    """The ids and labels as canonical text, and the rows that lack either."""
    key = require(settings.id or "", table.column_names, "id")
    target = require(settings.target or "", table.column_names, "target")
    labels = pa.table({"id": as_text(table[key]), "value": as_text(table[target])})
    whole = labels.drop_null()
    if len(whole) == len(labels):
        return labels, []
    lacking = pc.or_(labels["id"].is_null(), labels["value"].is_null()).to_numpy()
    return whole, reject_rows(table, lacking, f"a label needs both {key!r} and {target!r}")


class Labels:
    """`admit` and `receive` are called inside a transaction, in order of arrival, and log steps."""

    def __init__(self, catalogue: Catalogue, settings: StreamSettings) -> None:
        self._catalogue, self._settings = catalogue, settings

    def admit(self, window: Window) -> None:
        """Have a sealed window judged: whole if its labels are in, and otherwise without them."""
        catalogue, rows_sealed = self._catalogue, window.first_row + len(window.table)
        if not self._settings.joins_labels:
            log_step(catalogue, "window", rows_sealed, window.number)
            return
        own = self._track(window)
        self._release(own, rows_sealed, before=window.number)
        if self._first_waiting() == own and self._has_enough(own, own):
            self._end_wait(own)
            log_step(catalogue, "window", rows_sealed, window.number)
        else:
            log_step(catalogue, "pending", rows_sealed, window.number)

    def receive(self, labels: pa.Table, rows_sealed: int) -> None:
        """Keep each id's first label, and release the windows that then have enough."""
        catalogue, ids = self._catalogue, labels["id"].to_pylist()
        batch = catalogue.count("label_batches", 1)
        pairs = zip(ids, labels["value"].to_pylist(), strict=True)
        catalogue.run_many(f"INSERT OR IGNORE INTO labels VALUES (?, ?, {batch})", pairs)
        newest = self._coverage("ORDER BY window_number DESC")
        if newest is None:
            return
        found = Counter[int]()
        matches = "DELETE FROM awaited WHERE id IN (SELECT value FROM json_each(?))"
        for window, rows in catalogue.run(f"{matches} RETURNING window_number, row_count", _json(ids)):
            found[window] += rows
        catalogue.run_many(
            "UPDATE coverage SET labelled = labelled + ?2, awaited = awaited - ?2, "
            "delay = ?3 - window_number WHERE window_number = ?1",
            ((window, rows, newest.window) for window, rows in found.items()),
        )
        self._release(newest, rows_sealed, before=newest.window + 1)

    def fill(self, window: Window, label_batches: int) -> Window:
        """The window, with what the first `label_batches` batches say of its unlabelled rows."""
        if not label_batches or not self._settings.joins_labels:
            return window
        table = window.table
        unlabelled = self._unlabelled_ids(table)[1]
        if not unlabelled:
            return window
        found = self._known(unlabelled, label_batches)
        if not found:
            return window
        late = pa.array(
            [found.get(key) for key in as_text(self._column(table, "id")).to_pylist()], pa.string()
        )
        filled = pc.coalesce(as_text(self._column(table, "target")), late)
        for kind in pa.bool_(), pa.int64(), pa.float64():
            with suppress(pa.ArrowInvalid):
                if (typed := filled.cast(kind)) and as_text(typed).equals(filled):
                    filled = typed
                    break
        name = find(self._settings.target or "", table.column_names)
        if name is None:
            return replace(window, table=table.append_column(self._settings.target, filled))
        return replace(window, table=table.set_column(table.column_names.index(name), name, filled))

    def erase(self, ids: list[str]) -> int:
        """Delete and count these ids' labels, and wait for them no longer. Call it inside a transaction."""
        catalogue, chosen = self._catalogue, "WHERE id IN (SELECT value FROM json_each(?))"
        catalogue.run_many(
            "UPDATE coverage SET awaited = awaited - ?2, row_count = row_count - ?2 WHERE window_number = ?1",
            catalogue.run(f"DELETE FROM awaited {chosen} RETURNING window_number, row_count", _json(ids)),
        )
        return len(catalogue.run(f"DELETE FROM labels {chosen} RETURNING 1", _json(ids)))

    def coverage(self) -> float | None:
        """The share of rows with a label, in the waiting windows and the latest of the others."""
        share: float | None = self._catalogue.value(
            "SELECT 1.0 * sum(labelled) / sum(row_count) FROM coverage"
        )
        return share

    def _track(self, window: Window) -> _Coverage:
        rows = len(window.table)
        missing, ids = self._unlabelled_ids(window.table)
        known = self._known(ids, self._catalogue.count("label_batches", 0))
        awaited = Counter(key for key in ids if key not in known)
        self._catalogue.run_many(f"INSERT INTO awaited VALUES ({window.number}, ?, ?)", awaited.items())
        labelled = rows - missing + len(ids) - awaited.total()
        own = _Coverage(window.number, window.end, rows, labelled, awaited.total())
        self._catalogue.run("INSERT INTO coverage VALUES (?, ?, ?, ?, ?, 1, NULL)", *own)
        return own

    def _release(self, newest: _Coverage, rows_sealed: int, before: int) -> None:
        while (first := self._first_waiting()) and first.window < before and self._has_enough(first, newest):
            self._end_wait(first)
            log_step(self._catalogue, "release", rows_sealed, first.window)

    def _has_enough(self, own: _Coverage, newest: _Coverage) -> bool:
        share = own.labelled / (own.labelled + own.awaited) if own.awaited else 1
        if share >= self._settings.label_coverage or self._has_waited(own, newest):
            return True
        if share < 0.5:
            return False
        # The rest may never come: wait twice as long as the slowest recent label took.
        delay = self._catalogue.value("SELECT max(delay) FROM coverage")
        return bool(delay is None or newest.window - own.window > 2 * (delay + 1))

    def _has_waited(self, own: _Coverage, newest: _Coverage) -> bool:
        wait = self._settings.label_wait
        if isinstance(wait, timedelta) and own.end is not None and newest.end is not None:
            return newest.end - own.end >= wait.total_seconds()
        return newest.window - own.window >= (wait if isinstance(wait, int) else LABEL_WAIT)

    def _end_wait(self, own: _Coverage) -> None:
        self._catalogue.run("UPDATE coverage SET waiting = 0 WHERE window_number = ?", own.window)
        for table in "coverage", "awaited":
            self._catalogue.run(f"DELETE FROM {table} WHERE window_number <= ?", own.window - TRACKED_WINDOWS)

    def _first_waiting(self) -> _Coverage | None:
        return self._coverage("WHERE waiting = 1 ORDER BY window_number")

    def _coverage(self, choice: str) -> _Coverage | None:
        columns = "window_number, end_time, row_count, labelled, awaited"
        rows = self._catalogue.run(f"SELECT {columns} FROM coverage {choice} LIMIT 1")
        return _Coverage(*rows[0]) if rows else None

    def _known(self, ids: list[str], label_batches: int) -> dict[str, str]:
        query = "SELECT id, value FROM labels WHERE id IN (SELECT value FROM json_each(?)) AND batch <= ?"
        return dict(self._catalogue.run(query, _json(ids), label_batches)) if ids and label_batches else {}

    def _unlabelled_ids(self, table: pa.Table) -> tuple[int, list[str]]:
        """How many rows have no label of their own, and the ids of those that have an id."""
        missing = as_text(self._column(table, "target")).is_null()
        if not missing.true_count:
            return 0, []
        return missing.true_count, as_text(self._column(table, "id").filter(missing)).drop_null().to_pylist()

    def _column(self, table: pa.Table, setting: str) -> pa.ChunkedArray:
        name = find(getattr(self._settings, setting), table.column_names)
        return pa.chunked_array([pa.nulls(len(table), pa.string())]) if name is None else table[name]


def _json(ids: list[str]) -> str:
    return msgspec.json.encode(ids).decode()
