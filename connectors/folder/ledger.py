"""Remembers how far each file has been read."""

import os
import sqlite3
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from driftkeel.connectors.source import Position
from driftkeel.core.errors import InputError

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, file BLOB NOT NULL, progress TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS entries_by_file ON entries (file, number);
"""


@dataclass(frozen=True, slots=True)
class Progress:
    """A file as it was when it was read, and where reading stopped."""

    size: int
    modified: int
    inode: int
    fingerprint: str
    resume: Position
    finished: bool = False  # nothing is left to read until the file changes
    fault: str | None = None  # why the rest cannot be read


class Ledger:
    """A write-ahead log. An entry is durable before its batch leaves, and counts once that is stored.

    The stored position is the number of the last entry that counts, so it stays small however many files
    there have been. Opening the ledger takes back the entries after it.
    """

    def __init__(self, folder: Path, stored: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(folder / "ledger.sqlite", check_same_thread=False)
        self._unconfirmed: list[tuple[bytes, int]] = []
        try:
            self.files = self._recover(stored)
        except BaseException:
            self.close()
            raise
        self.inodes = {progress.inode: progress for progress in self.files.values() if progress.inode}
        self.number = stored

    def _recover(self, stored: int) -> dict[str, Progress]:
        self._database.executescript(SCHEMA)
        with self._database:
            self._database.execute("DELETE FROM entries WHERE number > ?", (stored,))
        if self._database.execute("SELECT coalesce(max(number), 0) FROM entries").fetchone()[0] != stored:
            raise InputError(
                "The record of which files have been read (ledger.sqlite) does not match the stored rows. "
                "Restore the stream's whole data folder from one backup."
            )
        entries = self._database.execute("SELECT file, progress FROM entries ORDER BY number")
        files = {
            os.fsdecode(file): msgspec.json.decode(progress, type=Progress) for file, progress in entries
        }
        # A changed option may have mended what could not be read, so each start tries again.
        return {
            file: replace(known, finished=False) if known.fault else known for file, known in files.items()
        }

    def record(self, file: str, progress: Progress) -> None:
        entry = self.number + 1, os.fsencode(file), msgspec.json.encode(progress).decode()
        with self._database:
            self._database.execute("INSERT INTO entries VALUES (?, ?, ?)", entry)
        self.number += 1
        self.files[file] = progress
        if progress.inode:
            self.inodes[progress.inode] = progress
        self._unconfirmed.append((entry[1], self.number))

    def confirm(self, stored: int) -> None:
        """Drops the entries that those up to `stored` have replaced."""
        confirmed = [entry for entry in self._unconfirmed if entry[1] <= stored]
        with self._database:
            self._database.executemany("DELETE FROM entries WHERE file = ? AND number < ?", confirmed)
        del self._unconfirmed[: len(confirmed)]

    def close(self) -> None:
        self._database.close()
