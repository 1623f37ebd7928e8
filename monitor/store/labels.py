"""Joins late labels to their rows by id."""

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.columns.values import as_text
from driftkeel.core.names import find
from driftkeel.core.window import Window
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.label_feed import note_arrival
from driftkeel.monitor.store.label_matching import LabelBatch, LabelMatcher
from driftkeel.monitor.store.label_revisions import revise_if_due
from driftkeel.monitor.store.label_waits import LabelCoverage, LabelWaits
from driftkeel.monitor.store.row_ids import RowIdIndex, UnlabelledRows, as_json, text_column
from driftkeel.monitor.store.steps import log_step

# The label of the row `r`, among the first ?1 batches: the latest with its time, or else for its use.
LATEST = "(SELECT l.value FROM labels l WHERE l.id = r.id AND {} AND batch <= ?1 ORDER BY number DESC)"
LABEL = f"coalesce({LATEST.format('l.time = r.time')}, {LATEST.format('l.use = r.use')})"


class LabelStore:
    """The late labels of one stream, and the index of the rows that await them.

    Methods that write must be called inside a transaction, and `admit` and `receive` in order of arrival.
    """

    def __init__(self, catalogue: Catalogue, settings: StreamSettings) -> None:
        self._catalogue, self._settings = catalogue, settings
        self._row_ids, self.waits = RowIdIndex(catalogue, settings), LabelWaits(catalogue, settings)

    def admit(self, window: Window, age: float) -> None:
        """Index a sealed window's unlabelled rows, and queue the window for analysis."""
        table, settings = window.table, self._settings
        rows_sealed = window.first_row + len(table)
        if not settings.joins_labels:
            log_step(self._catalogue, "window", rows_sealed, window.number)
            return
        rows = self._row_ids.unlabelled(table, window.first_row)
        self._row_ids.add(window.number, rows, self._row_ids.uses(rows))
        early = self._take_early_labels(window) if rows.ids else 0
        labelled = len(table) - text_column(table, settings.target, settings).null_count + early
        time = self.waits.clock(window.end, age)
        self.waits.begin(
            LabelCoverage(window.number, time, len(table), labelled, len(rows.ids) - early), rows_sealed
        )

    def receive(self, batch: LabelBatch, rows_sealed: int, age: float) -> None:
        """Store a batch of labels, and release the windows that then have enough."""
        newest, first = self.waits.newest(), self.waits.first_waiting()
        first_waiting = first.window if first else newest.window + 1 if newest else 0
        matching = LabelMatcher(self._catalogue, self._row_ids, first_waiting)
        matching.store(batch, rows_sealed, age)
        if newest is not None:
            note_arrival(self._catalogue, newest.window, matching.labelled)
            self.waits.add(matching.labelled, newest, rows_sealed)
            revise_if_due(self._catalogue, rows_sealed)

    def fill(self, window: Window, label_batches: int, *, waiting: bool = False) -> Window:
        """The window, with what the first `label_batches` batches say of its unlabelled rows.

        Unless it is still `waiting`, the others get the `label_default`.
        """
        settings, table = self._settings, window.table
        default = None if waiting else settings.label_default
        if not settings.joins_labels or (not label_batches and default is None):
            return window
        rows = self._row_ids.unlabelled(table, window.first_row)
        late = pa.array(self._values(window, rows, label_batches) if rows.ids else [], pa.string())
        if (late := late.fill_null(pa.scalar(default, pa.string()))).null_count == len(late):
            return window
        places = np.full(len(table), -1)
        places[np.array(rows.numbers) - window.first_row] = np.arange(len(late))
        own = text_column(table, settings.target, settings)
        filled = _typed(pc.coalesce(own, late.take(pa.array(places, mask=places < 0))))
        name = find(settings.target or "", table.column_names)
        if name is None:
            return replace(window, table=table.append_column(settings.target, filled))
        return replace(window, table=table.set_column(table.column_names.index(name), name, filled))

    def erase(self, ids: list[str]) -> int:
        """Delete these ids' labels and stop waiting for them. Returns how many labels were deleted."""
        catalogue, chosen = self._catalogue, "WHERE id IN (SELECT value FROM json_each(?2))"
        values = catalogue.counters["label_batches"], as_json(ids)
        catalogue.run_many(
            "UPDATE coverage SET awaited = awaited - ?2, row_count = row_count - ?2 WHERE window_number = ?1",
            catalogue.run(
                f"SELECT window_number, count(*) FROM row_ids r {chosen} AND {LABEL} IS NULL GROUP BY 1",
                *values,
            ),
        )
        catalogue.run(f"DELETE FROM row_ids {chosen}", *values)
        return len(catalogue.run(f"DELETE FROM labels {chosen} RETURNING 1", *values))

    def _take_early_labels(self, window: Window) -> int:
        """How many of the newest window's rows have a label that came before it was sealed."""
        catalogue, own = self._catalogue, f"row >= {window.first_row}"
        batches = catalogue.count("label_batches", 0)
        early = batches and catalogue.value(f"SELECT count({LABEL}) FROM row_ids r WHERE {own}", batches)
        if early:
            theirs = f"NOT matched AND id IN (SELECT id FROM row_ids WHERE {own})"
            found = catalogue.run(f"UPDATE labels SET matched = 1 WHERE {theirs} RETURNING 1")
            catalogue.count("unmatched_labels", -len(found))
            note_arrival(catalogue, window.number, {window.number: early})
        return int(early)

    def _values(self, window: Window, rows: UnlabelledRows, batches: int) -> Sequence[str | None]:
        own = self._row_ids.of_window(window)
        found = self._catalogue.run(f"SELECT id, {LABEL} FROM row_ids r WHERE {own} ORDER BY row", batches)
        if [key for key, _ in found] == rows.ids:
            return [value for _, value in found]
        # The window is open, or other rows lack a label now that `missing` has changed.
        indexed = defaultdict[str, deque[str | None]](deque)
        for key, value in found:
            indexed[key].append(value)
        query = f"SELECT {LABEL} FROM (SELECT ?2 AS id, ?3 AS time, ?4 AS use) r"
        return [
            indexed[key].popleft()
            if indexed.get(key)
            else self._catalogue.value(query, batches, key, time, use)
            for key, time, use in zip(rows.ids, rows.times, self._row_ids.uses(rows), strict=True)
        ]


def expire_labels(catalogue: Catalogue, last_window: int) -> None:
    """Forget the rows up to the end of `last_window`, and the labels that no other row has."""
    end = catalogue.value("SELECT row FROM row_ids WHERE window_number > ? ORDER BY row LIMIT 1", last_window)
    gone = "1" if end is None else f"row < {end}"
    uses = catalogue.run(f"SELECT id, max(use) FROM row_ids WHERE {gone} GROUP BY +id")
    catalogue.run(f"DELETE FROM row_ids WHERE {gone}")
    unused = "NOT EXISTS (SELECT 1 FROM row_ids r WHERE r.id = ?1 {})"
    catalogue.run_many(
        f"DELETE FROM labels WHERE id = ?1 AND use <= ?2 AND {unused.format('AND r.use = labels.use')}", uses
    )
    # The next use of an id that is forgotten will be number 0.
    catalogue.run_many(f"UPDATE labels SET use = use - ?2 - 1 WHERE id = ?1 AND {unused.format('')}", uses)


def _typed(text: pa.Array) -> pa.Array:
    for kind in pa.bool_(), pa.int64(), pa.float64():
        with suppress(pa.ArrowInvalid):
            if as_text(typed := text.cast(kind)).equals(text):
                return typed
    return text
