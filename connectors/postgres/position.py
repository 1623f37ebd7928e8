"""How far a table has been read. Where that cannot be known any more, reading stops with an error."""

import pyarrow as pa

from driftkeel.connectors.postgres.catalogue import INTEGERS, TIMES
from driftkeel.connectors.postgres.continuity import TableChange, was_truncated
from driftkeel.connectors.postgres.fingerprint import TableFingerprint, TableState
from driftkeel.connectors.postgres.keyset import Key, Keyset
from driftkeel.connectors.source import Position
from driftkeel.core.errors import InputError

COUNTED_ROWS = 1_000_000


class ReadPosition:
    """The last row read, with the table's fingerprint at that time."""

    def __init__(self, position: Position) -> None:
        self.last: Key = dict(position.get("after", []))
        self._resumed: str | None = position.get("resumed")
        self._fingerprint = TableFingerprint.parse(position["seen"]) if "seen" in position else None
        self._file: int | None = position.get("storage")  # all that release 0.1.0 noted of the table
        self._was_emptied = False
        # A value of the cursor, and how many rows there are after it up to the position
        self._counted: tuple[str | None, int] | None = position.get("counted")

    @property
    def cursor(self) -> str | None:
        return next(iter(self.last), None)

    def position(self, table: str) -> Position:
        position = {"table": table, "after": list(map(list, self.last.items()))}
        noted: Position = {"seen": self._fingerprint and str(self._fingerprint), "resumed": self._resumed}
        noted["counted"] = self._counted and list(self._counted)
        return position | {name: value for name, value in noted.items() if value is not None}

    def has_read(self, now: TableState) -> bool:
        return self._fingerprint is not None and self._fingerprint.storage.table == now.storage.table

    def advance(self, keyset: Keyset, now: TableState, page: pa.Table) -> None:
        self.last, self._was_emptied = keyset.last_key(page), False
        rows = self._fingerprint.rows if self._fingerprint else ()
        self._fingerprint = TableFingerprint(now.storage, now.oldest, rows).with_page(page, keyset)
        if self._counted:
            self._counted = self._counted[0], self._counted[1] + page.num_rows

    def resume_after(self, keyset: Keyset, value: object) -> None:
        """Move to the value of the `resume_after` setting, once for each value that it is given."""
        asked = None if value is None else str(value)
        if asked is not None and asked != self._resumed:
            self._move_to({keyset.cursor.name: asked})
        self._resumed = asked

    def change_cursor(self, old: Keyset, new: Keyset) -> None:
        """Switch to another cursor column. Raises unless the rows that were read are the first in its order
        too."""
        last = new.last_key(new.page(old.through(self.last), 1, last=True))
        if new.exists(new.through(last), old.after(self.last)):
            raise self._unknown(old, f"In the order of {new.cursor.name!r}, read and unread rows are mixed")
        self._move_to(last)

    def _move_to(self, last: Key) -> None:
        self.last, self._was_emptied = last, False
        self._fingerprint = self._file = self._counted = None

    def verify(self, keyset: Keyset, now: TableState, bound: str | None = None) -> bool:
        """Goes back to the start, and returns False, if the table was emptied and numbered anew.

        `bound` is a value of the cursor that the table is known to hold.
        """
        if keyset.cursor.type == "xid8":
            self._check_transaction_ids(keyset, now)
        if not self.last:
            return True
        before = self._fingerprint
        cursor = self.last[keyset.cursor.name]
        reaches = cursor == bound or keyset.reaches(keyset.cursor_is(">=", cursor))
        if before and before.storage == now.storage and reaches and not self._was_emptied:
            return True
        if not keyset.exists(keyset.through(self.last)):
            self._was_emptied = True  # what fills it may yet be the old rows
            self._fingerprint = before or TableFingerprint(now.storage, now.oldest)
            return True
        if before is None:
            is_new = self._file is not None and not reaches and was_truncated(keyset, self._file, now)
            is_stale = True
        else:
            change = TableChange(keyset, self.last, before, now, reaches, self._was_emptied)
            if (verdict := change.verdict()) == "unknown":
                raise self._unknown(
                    keyset, "Its rows were replaced or restored, or its sequence was set back"
                )
            is_new, is_stale = (
                verdict == "new",
                before.storage != now.storage and not change.awaits_sequence(),
            )
        if is_new:
            self._move_to({})
        elif is_stale:
            self._fingerprint = TableFingerprint.take(keyset, now, self.last)
        self._was_emptied = False
        return not is_new

    def _check_transaction_ids(self, keyset: Keyset, now: TableState) -> None:
        """Raise if an xid8 cursor holds another cluster's ids, which new transactions may not exceed."""
        read = int(self.last.get(keyset.cursor.name, 0))
        moved = self._fingerprint is not None and self._fingerprint.storage.table != now.storage.table
        ahead = f"t.{keyset.cursor.sql} >= pg_snapshot_xmax(pg_current_snapshot())"
        if read >= now.next or (moved and now.created <= read) or keyset.reaches(ahead):
            raise self._unknown(
                keyset,
                f"{keyset.cursor.name!r} holds the transaction ids of another cluster, as after a restore, "
                "so it no longer orders the rows. Name another cursor, or drop the column and add it again",
            )

    def check_for_late_rows(self, keyset: Keyset) -> None:
        """Raise if rows have appeared behind the position, as a view's filter or join can make them."""
        since, expected = self._counted or (None, None)
        read = keyset.through(self.last)
        if expected is None:
            since = keyset.cursor_before(read, COUNTED_ROWS // 2)
        found = keyset.count(read + ("" if since is None else f" AND {keyset.cursor_is('>', since)}"))
        if expected is not None and found > expected:
            raise self._unknown(
                keyset,
                f"{found - expected:,} appeared behind rows already read. "
                "A view must show each row from the moment that it is inserted",
            )
        self._counted = (since, found) if found <= COUNTED_ROWS else None

    def _unknown(self, keyset: Keyset, cause: str) -> InputError:
        # A key of another type may be personal data, which stays out of the log.
        shown = [key.name for key in keyset.keys if key.type in (*INTEGERS, *TIMES, "xid8")]
        last = ", ".join(f"{name} {self.last[name]}" for name in shown if name in self.last)
        remedy = f" Set resume_after to the cursor's value to go on after. The last row read had {last}."
        return InputError(
            f"Cannot tell which rows of {keyset.table} are new. {cause}.{remedy if last else ''}"
        )
