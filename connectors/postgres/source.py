"""Follows the rows that are inserted into a table, or that appear in a view."""

import math
import time
from dataclasses import replace

import pyarrow as pa

from driftkeel.connectors.formats.columns import read_typed
from driftkeel.connectors.formats.json_value import parse
from driftkeel.connectors.formats.records import flat_columns
from driftkeel.connectors.limits import MIB
from driftkeel.connectors.postgres.catalogue import DECIMALS, JSON, Column, find_table, is_view, read_columns
from driftkeel.connectors.postgres.cursor import check_cursor, choose_cursor, named_cursor
from driftkeel.connectors.postgres.database import Database
from driftkeel.connectors.postgres.fingerprint import StorageDigest, observe
from driftkeel.connectors.postgres.keyset import Keyset
from driftkeel.connectors.postgres.position import ReadPosition
from driftkeel.connectors.postgres.settings import PostgresSettings
from driftkeel.connectors.postgres.watermark import Watermark
from driftkeel.connectors.source import Batch, Position, Reject, SourceContext
from driftkeel.connectors.tables import join
from driftkeel.connectors.values.cells import row_text
from driftkeel.connectors.values.numerals import plain_numbers
from driftkeel.core.errors import InputError

FIRST_PAGE_ROWS = 1_000
PAGE_ROWS = 100_000
PAGE_BYTES = 16 * MIB
IDLE_SECONDS = 0.5
LAG_SECONDS = 5.0
RECOUNT_SECONDS = 5.0
RECOUNT_REST = 50  # times as long as counting took
LAG_ROWS = 1_000_000  # counted no further


class PostgresSource:
    """A `Source` whose position is the cursor and primary key of the last row read, and whose lag is in
    rows."""

    def __init__(self, settings: PostgresSettings, context: SourceContext) -> None:
        self._options = context.options
        self._database = Database(settings.dsn)
        try:
            with self._database.transaction():
                self._resume(settings, context.position or {})
        except BaseException:
            self._database.close()
            raise
        self._storage: StorageDigest | None = None
        self._reset_watermark()
        self._page_rows = FIRST_PAGE_ROWS
        self._lag, self._lag_due = 0, 0.0

    def _resume(self, settings: PostgresSettings, position: Position) -> None:
        table = find_table(self._database, settings.table)
        columns = read_columns(self._database, table)
        progress = self._progress = ReadPosition(position if position.get("table") == table else {})
        self._recount_due = 0.0 if is_view(self._database, table) else math.inf
        self._reported = progress.position(table)
        cursor = choose_cursor(self._database, table, columns, settings.cursor or progress.cursor)
        self._keyset = Keyset(self._database, table, columns, cursor)
        progress.resume_after(self._keyset, settings.resume_after)
        if progress.cursor not in (None, cursor.name):
            earlier = next((column for column in columns if column.name == progress.cursor), None)
            if earlier is None:
                raise InputError(
                    f"cursor: this stream has followed {progress.cursor!r}, which is gone. "
                    f"Set resume_after to the value of {cursor.name!r} to go on after."
                )
            old = replace(self._keyset, cursor=earlier)
            progress.verify(old, observe(old))
            progress.change_cursor(old, self._keyset)

    def _reset_watermark(self) -> None:
        self._watermark = Watermark(self._database, self._keyset.table, self._keyset.cursor)
        self._bound: str | None = None  # rows up to this value of the cursor are safe to read

    def poll(self) -> Batch | None:
        with self._database.transaction():
            page = self._next_page()
            self._recount()
        table = self._keyset.table
        position = self._progress.position(table)
        if page is None and position == self._reported:
            time.sleep(IDLE_SECONDS)
            return None
        self._reported = position
        batch = Batch(pa.table({})) if page is None else self._convert(page)
        return replace(batch, position=position, origin=f"table {table}")

    def _next_page(self) -> pa.Table | None:
        keyset = self._keyset = self._describe()
        now = observe(keyset)
        if now.storage != self._storage:
            self._storage = now.storage
            self._reset_watermark()
        # The bound comes first, so that all rows up to it are there to be seen by the checks.
        if self._bound is None:
            self._bound = self._watermark.advance()
            was_read = self._progress.has_read(now)
            check_cursor(self._database, keyset.table, keyset.columns, keyset.cursor, was_read=was_read)
        if not self._progress.verify(keyset, now, self._bound):
            self._reset_watermark()
        if self._bound is None:
            return None
        unread = f"{keyset.after(self._progress.last)} AND {keyset.cursor_is('<=', self._bound)}"
        page = keyset.page(unread, self._page_rows, ties=True)  # rows of equal keys must share a page
        if page.num_rows < self._page_rows:
            self._bound, self._lag_due = None, min(self._lag_due, time.monotonic() + IDLE_SECONDS)
        if not page.num_rows:
            return None
        self._page_rows = max(min(PAGE_ROWS, PAGE_BYTES * page.num_rows // page.nbytes), 1)
        self._progress.advance(keyset, now, page)
        self._lag = max(self._lag - page.num_rows, 0)
        return page

    def _recount(self) -> None:
        if self._progress.last and (started := time.monotonic()) >= self._recount_due:
            self._progress.check_for_late_rows(self._keyset)
            self._recount_due = started + max(RECOUNT_SECONDS, RECOUNT_REST * (time.monotonic() - started))

    def _describe(self) -> Keyset:
        """The table as it is now. Selecting from it keeps TRUNCATE and ALTER out of this transaction."""
        table, name = self._keyset.table, self._keyset.cursor.name
        self._database.table(f"SELECT 1 AS locked FROM {table} LIMIT 0")
        columns = read_columns(self._database, table)
        return Keyset(self._database, table, columns, named_cursor(columns, name))

    def _convert(self, page: pa.Table) -> Batch:
        """The page's rows. One whose JSON is past a limit is found by halving, and rejected."""
        keyset, columns = self._keyset, self._keyset.values

        def origin(row: int) -> str:
            return f"{keyset.table}, {keyset.cursor.name} {page[len(columns)][row]}"

        try:
            arrays = [pair for n, column in enumerate(columns) for pair in _arrays(column, page[n])]
        except InputError as error:
            if (half := page.num_rows // 2) > 0:
                return join(self._convert(part) for part in (page[:half], page[half:]))
            row = pa.table(page.columns[: len(columns)], [column.name for column in columns])
            return Batch(pa.table({}), [Reject(origin(0), str(error), row_text(row, 0))])
        table = pa.Table.from_arrays([array for _, array in arrays], [name for name, _ in arrays])
        return read_typed(table, self._options, origin)

    def acknowledge(self, position: Position) -> None:
        """The database keeps nothing for us."""

    def lag(self) -> float:
        if time.monotonic() >= self._lag_due:
            with self._database.transaction():
                self._lag = self._keyset.count(self._keyset.after(self._progress.last), LAG_ROWS)
            self._lag_due = time.monotonic() + LAG_SECONDS
        return self._lag

    def close(self) -> None:
        self._database.close()


def _arrays(column: Column, values: pa.ChunkedArray) -> list[tuple[str, pa.Array]]:
    if column.type in DECIMALS:
        return [(column.name, plain_numbers(values) or values)]
    if column.type in JSON:
        return flat_columns([{column.name: text and parse(text.encode())} for text in values.to_pylist()])
    return [(column.name, values)]
