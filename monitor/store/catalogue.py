"""The SQLite database of a stream's folder. It lists the window files, and holds the journal and the logs."""

import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from driftkeel.core.errors import InputError
from driftkeel.monitor.store.errors import StorageError

Value = TypeVar("Value")

FORMAT = 2
FILE_NAME = "catalogue.sqlite"
RESTORE = ". Restore a backup, or move this file away to have it rebuilt from the windows"
REMEDIES = {
    sqlite3.SQLITE_CORRUPT: RESTORE,
    sqlite3.SQLITE_NOTADB: RESTORE,
    sqlite3.SQLITE_IOERR: ". The disk may be full",
}
PRAGMAS = """
    PRAGMA page_size = 32768;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = FAST;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 67108864;
"""


class Catalogue:
    """One SQLite connection behind a lock, so that any thread may use it."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        with self._using():
            self._db = (
                connect_read_only(folder / FILE_NAME)
                if read_only
                else _connect(folder / FILE_NAME, "mode=rwc")
            )
            try:
                self._prepare(read_only)
                # As last committed, so that reading them never waits.
                self.counters = self._read_counters() if self.format else Counter[str]()
            except BaseException:
                self._db.close()
                raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's writes durably, or roll all of them back if it raises."""
        with self._using():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                counters = self._read_counters()
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise
            self.counters = counters

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """A read transaction, whose queries see one state while another process writes."""
        self.run("BEGIN")
        try:
            self.counters = self._read_counters()
            yield
        finally:
            self._db.rollback()

    def run(self, sql: str, *values: object) -> list[Any]:
        with self._using():
            return self._db.execute(sql, values).fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._using():
            self._db.executemany(sql, rows)

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    def count(self, name: str, change: int) -> int:
        """Add to a counter, inside a transaction, and return its new value."""
        upsert = "INSERT INTO counters VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value"
        return int(self.value(f"{upsert} RETURNING value", name, change))

    def get(self, name: str, kind: type[Value]) -> Value | None:
        """A named value of the `state` table, decoded from JSON as `kind`, or None."""
        stored = self.value("SELECT json FROM state WHERE name = ?", name)
        return None if stored is None else msgspec.json.decode(stored, type=kind)

    def put(self, name: str, value: object) -> None:
        """Store a named value as JSON. None deletes it."""
        if value is None:
            self.run("DELETE FROM state WHERE name = ?", name)
        else:
            self.run("REPLACE INTO state VALUES (?, ?)", name, msgspec.json.encode(value))

    def vacuum(self) -> None:
        """Leave nothing that was deleted in the free pages or in the write-ahead log."""
        with self._using():
            self._db.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY;")
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StorageError(f"{self.folder / FILE_NAME}: another process is reading it")

    def close(self) -> None:
        with self._using():
            self._db.close()

    def _prepare(self, read_only: bool) -> None:
        self.format: int = self.value("PRAGMA user_version")  # 0 until the tables exist
        if self.format > FORMAT:
            raise InputError(
                f"{self.folder} has format {self.format}, which is newer than format {FORMAT}, the one "
                "that this version of Driftkeel reads. Upgrade Driftkeel, or choose another data folder."
            )
        if read_only:
            return
        self._db.executescript(PRAGMAS)
        if not self.format:
            tables = read_sql("catalogue") + read_sql("labels")
            self._db.executescript(f"BEGIN; {tables} PRAGMA user_version = {FORMAT}; COMMIT;")
            self.format = FORMAT

    def _read_counters(self) -> Counter[str]:
        return Counter(dict(self.run("SELECT name, value FROM counters")))

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            remedy = REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
            raise StorageError(f"{self.folder / FILE_NAME}: {error}{remedy}") from error


def connect_read_only(path: Path) -> sqlite3.Connection:
    """Open a database for reading, also in a read-only folder, where SQLite cannot create its side files."""
    if os.access(path.parent, os.W_OK) or Path(f"{path}-shm").exists():
        return _connect(path, "mode=ro")
    if not Path(f"{path}-wal").exists():
        return _connect(path, "immutable=1")
    # With an exclusive lock, the index of the write-ahead log is kept in memory.
    database = _connect(path, "mode=ro&vfs=unix-none")
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    return database


def _connect(path: Path, options: str) -> sqlite3.Connection:
    address = f"{path.resolve().as_uri()}?{options}"
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


def read_sql(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sql").read_text()


def stream_folders(path: Path) -> list[Path]:
    """`path` if it is one stream's folder, and otherwise the streams' folders inside it."""
    inside = sorted(path.iterdir()) if path.is_dir() else []
    if (path / FILE_NAME).exists() or any((path / "windows").glob("*.parquet")):
        return [path]
    if found := [each for each in inside if (each / FILE_NAME).exists() or (each / "windows").is_dir()]:
        return found
    raise InputError(f"{path} is not a data folder: it holds no {FILE_NAME}, and neither do its folders.")
