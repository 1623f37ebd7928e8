"""Stores how far each file has been read, and the hashes of its rows."""

import sqlite3
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from driftkeel.connectors.folder.hashing import NO_ROWS, ROW, Rows
from driftkeel.connectors.folder.version import FileVersion, as_path, suffix_of
from driftkeel.core.errors import InputError

# A copy of the ledger resumes from any position that was current this recently, as a backup's must.
REWIND_SECONDS = 3600

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS states (
    number INTEGER PRIMARY KEY, version INTEGER NOT NULL, delivers INTEGER NOT NULL, written REAL NOT NULL,
    state BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS states_by_version ON states (version, number);
CREATE TABLE IF NOT EXISTS hashes (
    number INTEGER PRIMARY KEY, version INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL,
    columns BLOB NOT NULL, rejects BLOB NOT NULL, rows BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS hashes_by_version ON hashes (version, stop);
CREATE TABLE IF NOT EXISTS compacted (number INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS upgraded (path BLOB PRIMARY KEY, modified INTEGER NOT NULL);
"""


class Chunk(NamedTuple):
    """The hashes of consecutive rows of one version, and of the lines rejected among them."""

    start: int
    rows: Rows = NO_ROWS
    columns: Collection[int] = ()
    rejects: Collection[int] = ()


class Ledger:
    """A write-ahead log. An entry is durable before its batch leaves, and counts once that is stored.

    The stored position is the number of an entry, so it stays small however many files there have been.
    Opening the ledger takes back the first batch after that position, and all that followed.
    """

    def __init__(self, folder: Path, stored: int, single_name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(folder / "ledger.sqlite", check_same_thread=False)
        try:
            self._database.executescript(SCHEMA)
            with self._database:
                self._database.execute("BEGIN")
                self._upgrade(stored, single_name)
                self._rewind(stored)
        except BaseException:
            self.close()
            raise

    def _value(self, query: str, *parameters: object) -> int:
        return int(self._database.execute(query, parameters).fetchone()[0] or 0)

    def _upgrade(self, stored: int, single_name: str) -> None:
        """Converts the ledger of release 0.1, which has an entry for each name and no hashes of rows."""
        if not self._value("SELECT count(*) FROM sqlite_master WHERE name = 'entries'"):
            return
        query = "SELECT max(number), file, progress FROM entries WHERE number <= ? GROUP BY file"
        for number, name, progress in self._database.execute(query, (stored,)).fetchall():
            key = name.decode(errors="surrogateescape") or single_name
            version = FileVersion(number, as_path(key), suffix_of(key), **msgspec.json.decode(progress))
            self._insert(number, version, delivers=True)
            self._database.execute("REPLACE INTO upgraded VALUES (?, ?)", (version.path, version.modified))
        self._database.execute("INSERT INTO compacted VALUES (?)", (stored,))
        self._database.execute("DROP TABLE entries")

    def _rewind(self, stored: int) -> None:
        if not stored:
            for table in "states", "hashes", "compacted", "upgraded":
                self._database.execute(f"DELETE FROM {table}")
        if unstored := self._value("SELECT min(number) FROM states WHERE delivers AND number > ?", stored):
            for table in "states", "hashes":
                self._database.execute(f"DELETE FROM {table} WHERE number >= ?", (unstored,))
        self.number = self._value("SELECT max(number) FROM states")
        if not self._value("SELECT max(number) FROM compacted") <= stored <= self.number:
            raise InputError(
                "The record of which files have been read (ledger.sqlite) does not match the stored rows. "
                "Restore the stream's whole data folder from one backup."
            )

    def versions(self) -> list[FileVersion]:
        """Each in its latest state, the most recently recorded last."""
        query = "SELECT max(number) AS latest, state FROM states GROUP BY version ORDER BY latest"
        return [msgspec.json.decode(state, type=FileVersion) for _, state in self._database.execute(query)]

    def upgraded(self) -> dict[bytes, int]:
        """For each name that release 0.1 read, the time of change of what it read last."""
        return dict(self._database.execute("SELECT path, modified FROM upgraded"))

    def record(self, versions: Iterable[FileVersion], chunk: Chunk | None, *, delivers: bool) -> None:
        """Append the versions' new states. `chunk` belongs to the last, and `delivers` says that a batch
        follows."""
        # An entry without a batch can be made again, so it need not wait for the disk.
        self._database.execute(f"PRAGMA synchronous = {'FULL' if delivers else 'NORMAL'}")
        with self._database:
            for version in versions:
                self.number += 1
                self._insert(self.number, version, delivers=delivers)
            if chunk:
                span = chunk.start, chunk.start + len(chunk.rows)
                blobs = _pack(chunk.columns), _pack(chunk.rejects), chunk.rows.tobytes()
                entry = self.number, version.id, *span, *blobs
                self._database.execute("INSERT INTO hashes VALUES (?, ?, ?, ?, ?, ?, ?)", entry)

    def _insert(self, number: int, version: FileVersion, *, delivers: bool) -> None:
        entry = number, version.id, delivers, time.time(), msgspec.json.encode(version)
        self._database.execute("INSERT INTO states VALUES (?, ?, ?, ?, ?)", entry)

    def rows(self, version: FileVersion, start: int = 0, stop: int | None = None) -> Rows:
        stop = version.rows if stop is None else stop
        rows = np.zeros(stop - start, ROW)
        query = "SELECT start, rows FROM hashes WHERE version = ? AND stop > ? AND start < ? ORDER BY +number"
        for first, blob in self._database.execute(query, (version.id, start, stop)):
            chunk = np.frombuffer(blob, ROW)[max(start - first, 0) : stop - first]
            rows[max(first - start, 0) :][: len(chunk)] = chunk
        return rows

    def columns(self, version: FileVersion) -> set[int]:
        return self._union("columns", version)

    def rejects(self, version: FileVersion) -> set[int]:
        return self._union("rejects", version)

    def _union(self, field: str, version: FileVersion) -> set[int]:
        blobs = self._database.execute(
            f"SELECT DISTINCT {field} FROM hashes WHERE version = ?", (version.id,)
        )
        return {value for (blob,) in blobs for value in np.frombuffer(blob, "<u8").tolist()}

    def compact(self, stored: int) -> None:
        """Drops the states that had been replaced by the oldest position that must stay resumable."""
        before = self._value("SELECT max(number) FROM compacted")
        query = "SELECT max(number) FROM states WHERE delivers AND number BETWEEN ? AND ? AND written < ?"
        oldest = self._value(query, before, stored, time.time() - REWIND_SECONDS) or before
        query = "SELECT version, max(number) FROM states WHERE number > ? AND number <= ? GROUP BY version"
        with self._database:
            latest = self._database.execute(query, (before, oldest)).fetchall()
            self._database.executemany("DELETE FROM states WHERE version = ? AND number < ?", latest)
            self._database.execute("DELETE FROM compacted")
            self._database.execute("INSERT INTO compacted VALUES (?)", (oldest,))

    def forget(self, hashes_of: Iterable[int], all_of: Iterable[int]) -> None:
        with self._database:
            self._database.executemany("DELETE FROM hashes WHERE version = ?", zip(hashes_of))
            self._database.executemany(
                "DELETE FROM states WHERE version = ?1 AND NOT EXISTS "
                "(SELECT 1 FROM states WHERE version = ?1 AND number >= (SELECT number FROM compacted))",
                zip(all_of),
            )

    def close(self) -> None:
        self._database.close()


def _pack(values: Collection[int]) -> bytes:
    return np.array(list(values), "<u8").tobytes()
