"""Keyset pagination: the rows in the order of their cursor and primary key, before or after one of them."""

from dataclasses import dataclass
from itertools import takewhile

import pyarrow as pa

from driftkeel.connectors.postgres.catalogue import Column
from driftkeel.connectors.postgres.database import Database, literal

Key = dict[str, str]  # a row's cursor, then its primary key, as text. Empty before the first row


@dataclass(frozen=True)
class Keyset:
    """Builds and runs the queries on one table. Its SQL conditions call that table `t`."""

    database: Database
    table: str
    columns: list[Column]
    cursor: Column

    @property
    def values(self) -> list[Column]:
        return [column for column in self.columns if column.type != "xid8"]

    @property
    def keys(self) -> list[Column]:
        own = [column for column in self.columns if column.origin == self.cursor.origin]
        return [self.cursor, *(column for column in own if column.in_key and column.name != self.cursor.name)]

    def after(self, key: Key) -> str:
        return self._compared(key, ">=", ">") if key else "true"

    def through(self, key: Key) -> str:
        return self._compared(key, "<=", "<=") if key else "false"

    def cursor_is(self, operator: str, value: str) -> str:
        return f"t.{self.cursor.sql} {operator} {literal(value)}"

    def _compared(self, key: Key, of_cursor: str, of_row: str) -> str:
        """The cursor is also compared alone, for an index that lacks the other keys."""
        keys = list(takewhile(lambda column: column.name in key, self.keys))
        names = ", ".join(f"t.{column.sql}" for column in keys)
        values = ", ".join(literal(key[column.name]) for column in keys)
        return f"{self.cursor_is(of_cursor, key[self.cursor.name])} AND ({names}) {of_row} ({values})"

    def page(self, condition: str, rows: int, *, last: bool = False, ties: bool = False) -> pa.Table:
        """The first or last rows, with their keys as text after their values."""
        selections = [column.selection for column in self.values] + [f"{key.sql}::text" for key in self.keys]
        selected = ", ".join(f"{selection} AS c{n}" for n, selection in enumerate(selections))
        order = ", ".join(f"t.{key.sql} {'DESC' if last else 'ASC'}" for key in self.keys)
        return self.database.table(
            f"SELECT {selected} FROM {self.table} t WHERE {condition}"
            f" ORDER BY {order} FETCH FIRST {rows} ROWS {'WITH TIES' if ties else 'ONLY'}"
        )

    def last_key(self, page: pa.Table) -> Key:
        if not page.num_rows:
            return {}
        return {key.name: page[n][-1].as_py() for n, key in enumerate(self.keys, len(self.values))}

    def exists(self, *conditions: str) -> bool:
        return self.database.exists(f"SELECT FROM {self.table} t WHERE {' AND '.join(conditions)}")

    def reaches(self, condition: str) -> bool:
        """Whether a high cursor meets the condition. Unlike `exists`, this is sure to use the index."""
        highest = f"SELECT t.{self.cursor.sql} FROM {self.table} t WHERE {condition} ORDER BY 1 DESC LIMIT 1"
        return bool(self.database.table(f"SELECT true AS found FROM ({highest}) highest").num_rows)

    def cursor_before(self, condition: str, rows: int) -> str | None:
        """The cursor of the row that has so many after it."""
        cursor = f"t.{self.cursor.sql}"
        found = self.database.rows(
            f"SELECT {cursor}::text AS c FROM {self.table} t WHERE {condition}"
            f" ORDER BY {cursor} DESC OFFSET {rows} LIMIT 1"
        )
        return found[0]["c"] if found else None

    def count(self, condition: str, most: int | None = None) -> int:
        found = f"SELECT FROM {self.table} t WHERE {condition} LIMIT {most or 'ALL'}"
        return int(self.database.rows(f"SELECT count(*) AS n FROM ({found}) found")[0]["n"])
