"""Tells whether a table that has changed still holds the rows that were read, or new ones under their keys.

VACUUM FULL, a restored dump and TRUNCATE all give a table new files, but only the last can give it new rows
under old numbers. The evidence is the transactions that wrote the rows, the sequence, and the digests of some
rows that were read.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from driftkeel.connectors.postgres.catalogue import shows_xmin
from driftkeel.connectors.postgres.fingerprint import (
    FIRST_ROWS,
    XID_RANGE,
    TableFingerprint,
    TableState,
    row_digests,
)
from driftkeel.connectors.postgres.keyset import Key, Keyset

SEARCHED_ROWS = 1_000
# VACUUM FULL and CLUSTER carry such rows into the new file. After TRUNCATE there are none.
OLDER_THAN_FILE = "age(t.xmin) > (SELECT age(c.xmin) FROM pg_class c WHERE c.oid = t.tableoid)"

Verdict = Literal["same", "new", "unknown"]


@dataclass(frozen=True)
class TableChange:
    """Compares a table with its earlier fingerprint, given that it still has rows up to the key `last`."""

    keyset: Keyset
    last: Key
    before: TableFingerprint
    now: TableState
    reaches_last: bool  # the cursor's highest value is not below the last one read
    was_emptied: bool

    def verdict(self) -> Verdict:
        if self._has_old_rows():
            return "unknown" if self.awaits_sequence() and self._exists(self._written_since) else "same"
        restarted = self._same("table") and self._same("columns") and not self._same("sequence")
        if restarted and self._replaced and self._has_xmin:
            return "new"  # TRUNCATE ... RESTART IDENTITY, even if equal rows came again
        has_first, has_last = self._find_rows()
        if has_last or (has_first and self._same("table")):
            return "same"
        if restarted and (self._replaced or not self.reaches_last):
            return "new"
        if self._was_edited():
            return "same"
        refilled = not self.reaches_last or (self._same("table") and self.was_emptied)
        return "new" if self._replaced and refilled and not has_first else "unknown"

    def awaits_sequence(self) -> bool:
        """Whether only the sequence was altered, and no row has yet shown that it was not set back."""
        old, new = self.before.storage, self.now.storage
        only_sequence = old != new and replace(old, sequence=new.sequence) == new
        return only_sequence and not self.keyset.exists(self.keyset.after(self.last))

    def _same(self, part: str) -> bool:
        return bool(getattr(self.before.storage, part) == getattr(self.now.storage, part))

    @property
    def _replaced(self) -> bool:
        return self.was_emptied or not (self._same("table") and self._same("files"))

    @cached_property
    def _has_xmin(self) -> bool:
        return shows_xmin(self.keyset.database, self.keyset.table)

    @property
    def _written_since(self) -> str:
        return f"age(t.xmin) <= age('{self.before.xid % XID_RANGE}'::xid)"

    def _exists(self, condition: str) -> bool:
        return self.keyset.exists(self.keyset.through(self.last), condition)

    def _has_old_rows(self) -> bool:
        """Whether rows written before the fingerprint remain. VACUUM FULL and pg_upgrade keep their ids."""
        comparable = self._same("table") or self.now.created >= self.before.xid
        return self._has_xmin and comparable and self._exists(f"NOT {self._written_since}")

    def _find_rows(self) -> tuple[bool, bool]:
        """Whether any of the first rows read is still there unchanged, and any of the last."""
        read, rows = self.keyset.through(self.last), self.before.rows
        pages = [self.keyset.page(read, SEARCHED_ROWS, last=last) for last in (False, True)]
        found = {digest for page in pages for digest in row_digests(page, self.keyset)}
        return not found.isdisjoint(rows[:FIRST_ROWS]), not found.isdisjoint(rows[FIRST_ROWS:])

    def _was_edited(self) -> bool:
        """Whether UPDATE or ALTER TABLE accounts for the rows' being different."""
        if self.was_emptied or not self._same("table"):
            return False
        if not self._same("files") and not self._same("columns"):
            return self.reaches_last or self._same("sequence")
        if not self._same("sequence"):
            return False
        if not self._has_xmin:
            return self._same("files") or self.reaches_last
        return self.reaches_last if self._same("files") else self._exists(OLDER_THAN_FILE)


def was_truncated(keyset: Keyset, file: int, now: TableState) -> bool:
    """Whether the table was truncated, for a position of release 0.1.0, which noted only the table's file."""
    if str(file) in now.files:
        return False
    return not (shows_xmin(keyset.database, keyset.table) and keyset.exists(OLDER_THAN_FILE))
