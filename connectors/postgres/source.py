"""Follows the rows that are inserted into a table."""

import time
from dataclasses import replace
from itertools import takewhile

import pyarrow as pa

from driftkeel.connectors.formats.json import parse
from driftkeel.connectors.formats.records import flat_columns
from driftkeel.connectors.limits import MIB
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.postgres.catalogue import (
    DECIMALS,
    JSON,
    Column,
    choose_cursor,
    find_table,
    read_columns,
)
from driftkeel.connectors.postgres.database import Database, literal
from driftkeel.connectors.postgres.fence import Fence
from driftkeel.connectors.registry import PostgresSettings
from driftkeel.connectors.source import Batch, Position, Reject
from driftkeel.connectors.tables import join
from driftkeel.connectors.values.cells import row_text, screen, tidy
from driftkeel.connectors.values.numerals import plain_numbers
from driftkeel.core.errors import InputError

FIRST_PAGE_ROWS = 1_000
PAGE_ROWS = 100_000
PAGE_BYTES = 16 * MIB
IDLE_SECONDS = 0.5
LAG_SECONDS = 5.0
LAG_ROWS = 1_000_000  # counted no further


class PostgresSource:
    """Its position is the cursor and the primary key of the last row read. Its lag is in rows."""

    def __init__(self, settings: PostgresSettings, options: ReadOptions, position: Position | None) -> None:
        self._options = options
        self._database = Database(settings.dsn)
        try:
            self._table = find_table(self._database, settings.table)
            self._columns = read_columns(self._database, self._table)
            followed = position if position and position.get("table") == self._table else {}
            self._after: dict[str, str] = dict(followed.get("after", []))
            earlier = next(iter(self._after), None)
            self._cursor = choose_cursor(
                self._database, self._table, self._columns, settings.cursor or earlier
            )
            if earlier not in (None, self._cursor.name):
                raise InputError(
                    f"cursor: this stream has followed {earlier!r}. Start a new stream to follow another."
                )
        except BaseException:
            self._database.close()
            raise
        self._storage = followed.get("storage", self._cursor.storage)
        self._fence = Fence(self._database, self._table, self._cursor)
        self._bound: str | None = None  # rows up to this value of the cursor are safe to read
        self._page_rows = FIRST_PAGE_ROWS
        self._lag, self._lag_due = 0, 0.0

    def poll(self) -> Batch | None:
        self._columns = read_columns(self._database, self._table)
        if self._columns[0].storage != self._storage:
            self._notice_new_storage()
        if self._bound is None:
            self._bound = self._fence.advance()
        batch = None if self._bound is None else self._read_page(self._bound)
        if batch is None:
            time.sleep(IDLE_SECONDS)
        return batch

    def _notice_new_storage(self) -> None:
        """A rewrite keeps the rows, but a truncation may have started the numbering again."""
        self._fence, self._bound = Fence(self._database, self._table, self._cursor), None
        if self._after and not self._count(
            f"t.{self._cursor.sql} >= {literal(self._after[self._cursor.name])}", 1
        ):
            self._after = {}
        self._storage = self._columns[0].storage

    def _keys(self) -> list[Column]:
        return [self._cursor, *(c for c in self._columns if c.in_key and c.name != self._cursor.name)]

    def _unread(self) -> str:
        keys = list(takewhile(lambda key: key.name in self._after, self._keys()))
        if not keys:
            return "true"
        names = ", ".join(f"t.{key.sql}" for key in keys)
        values = [literal(self._after[key.name]) for key in keys]
        return f"t.{self._cursor.sql} >= {values[0]} AND ({names}) > ({', '.join(values)})"

    def _read_page(self, bound: str) -> Batch | None:
        columns = [column for column in self._columns if column.type != "xid8"]
        keys = self._keys()
        page = self._database.table(self._page_query(columns, keys, bound))
        if page.num_rows < self._page_rows:
            self._bound, self._lag_due = None, min(self._lag_due, time.monotonic() + IDLE_SECONDS)
        if not page.num_rows:
            return None
        self._page_rows = max(min(PAGE_ROWS, PAGE_BYTES * page.num_rows // page.nbytes), 1)
        batch = self._convert(page, columns)
        self._after = {key.name: page[len(columns) + n][-1].as_py() for n, key in enumerate(keys)}
        self._lag = max(self._lag - page.num_rows, 0)
        position = {
            "table": self._table,
            "storage": self._storage,
            "after": list(map(list, self._after.items())),
        }
        return replace(batch, position=position, origin=f"table {self._table}")

    def _page_query(self, columns: list[Column], keys: list[Column], bound: str) -> str:
        """The next rows, with their keys as text after their columns. Rows of equal keys share a page."""
        selections = [column.selection for column in columns] + [f"{key.sql}::text" for key in keys]
        selected = ", ".join(f"{selection} AS c{n}" for n, selection in enumerate(selections))
        order = ", ".join(f"t.{key.sql}" for key in keys)
        return (
            f"SELECT {selected} FROM {self._table} t"
            f" WHERE {self._unread()} AND t.{self._cursor.sql} <= {literal(bound)}"
            f" ORDER BY {order} FETCH FIRST {self._page_rows} ROWS WITH TIES"
        )

    def _convert(self, page: pa.Table, columns: list[Column]) -> Batch:
        """The page's rows. One whose JSON is past a limit is found by halving, and rejected."""

        def origin(row: int) -> str:
            return f"{self._table}, {self._cursor.name} {page[len(columns)][row]}"

        try:
            arrays = [pair for n, column in enumerate(columns) for pair in _arrays(column, page[n])]
        except InputError as error:
            if (half := page.num_rows // 2) > 0:
                return join(self._convert(part, columns) for part in (page[:half], page[half:]))
            row = pa.table(page.columns[: len(columns)], [column.name for column in columns])
            return Batch(pa.table({}), [Reject(origin(0), str(error), row_text(row, 0))])
        table = tidy(
            pa.Table.from_arrays([array for _, array in arrays], [name for name, _ in arrays]), self._options
        )
        return screen(table, origin)

    def _count(self, condition: str, most: int) -> int:
        query = (
            f"SELECT count(*) AS n FROM (SELECT FROM {self._table} t WHERE {condition} LIMIT {most}) found"
        )
        return int(self._database.rows(query)[0]["n"])

    def acknowledge(self, position: Position) -> None:
        """The database keeps nothing for us."""

    def lag(self) -> float:
        if time.monotonic() >= self._lag_due:
            self._lag, self._lag_due = self._count(self._unread(), LAG_ROWS), time.monotonic() + LAG_SECONDS
        return self._lag

    def close(self) -> None:
        self._database.close()


def _arrays(column: Column, values: pa.ChunkedArray) -> list[tuple[str, pa.Array]]:
    if column.type in DECIMALS:
        return [(column.name, plain_numbers(values) or values)]
    if column.type in JSON:
        return flat_columns([{column.name: text and parse(text.encode())} for text in values.to_pylist()])
    return [(column.name, values)]
