"""Finds the cursor value up to which no row can still appear.

Ids and now() are drawn before a transaction commits, so a reader that simply follows them passes slow
transactions for good. Instead, note the highest value and the transactions that are open at that moment.
Once those have ended, every row up to that value is visible.
"""

from collections import deque

from driftkeel.connectors.postgres.catalogue import INTEGERS, Column, parts
from driftkeel.connectors.postgres.database import Database

PENDING_MARKS = 100

# An insert holds this lock on the table until it ends, and nextval holds it on the sequence.
WRITERS = """
SELECT DISTINCT virtualtransaction AS id FROM pg_locks
WHERE mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND (relation IN ({parts}) OR relation = {sequence})
"""
# now() is a transaction's start, which may be long before its first lock on the table.
EVERYONE = """
SELECT l.virtualtransaction AS id FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
WHERE l.locktype = 'virtualxid' AND a.datname = current_database() AND a.usesysid IS NOT NULL
      AND l.pid <> pg_backend_pid()
"""


class Watermark:
    """Tracks the highest cursor value that is safe to read up to."""

    def __init__(self, database: Database, table: str, cursor: Column) -> None:
        self._database = database
        self._table = table
        self._cursor = cursor
        self._marks: deque[tuple[str, set[str]]] = deque()

    def advance(self) -> str | None:
        """A value that has become safe since the last call, if there is one."""
        if self._cursor.type == "xid8":
            return self._highest("WHERE {cursor} < pg_snapshot_xmin(pg_current_snapshot())")
        highest = self._highest(
            "WHERE {cursor} <= clock_timestamp()" if self._cursor.type == "timestamptz" else ""
        )
        still_open = self._open_transactions()
        is_new = highest is not None and not (self._marks and self._marks[-1][0] == highest)
        if highest is not None and is_new and len(self._marks) < PENDING_MARKS:
            self._marks.append((highest, still_open))
        safe = None
        while self._marks and self._marks[0][1].isdisjoint(still_open):
            safe, _ = self._marks.popleft()
        return safe

    def _highest(self, condition: str) -> str | None:
        cursor = f"t.{self._cursor.sql}"
        rows = self._database.rows(
            f"SELECT {cursor}::text AS value FROM {self._table} t {condition.format(cursor=cursor)}"
            f" ORDER BY {cursor} DESC LIMIT 1"
        )
        return rows[0]["value"] if rows else None

    def _open_transactions(self) -> set[str]:
        writers = WRITERS.format(parts=parts(self._table), sequence=self._cursor.sequence)
        is_counter = self._cursor.type in INTEGERS
        return {
            row["id"] for row in self._database.rows(writers if is_counter else f"{writers} UNION {EVERYONE}")
        }
