"""The Parquet files under windows/, kept in step with the catalogue.

A new file is written to staging/ and synced. One transaction then records it with the renames and
deletions that it calls for. Those are done after the commit, and again after a crash. So windows/
never shows a half-written file, or one that a crash takes back.
"""

import os
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from driftkeel.core.window import Window
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.common_schema import CommonSchema
from driftkeel.monitor.store.disk import read_file, sync
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.parquet import decode_windows, encode_parquet, file_table

WINDOWS, STAGING, REBUILDING, DAMAGED, UNKNOWN = "windows", "staging", "rebuilding", "damaged", "unknown"
REFERENCES = "references"


class WindowFile(NamedTuple):
    """The catalogue's record of a Parquet file, which holds one window or several consecutive ones."""

    first_window: int
    last_window: int
    row_count: int
    bytes: int
    checksum: int
    age: float
    damaged: bool = False

    @property
    def name(self) -> str:
        last = f"-{self.last_window:09d}" if self.last_window > self.first_window else ""
        return f"{self.first_window:09d}{last}.parquet"


def list_files(catalogue: Catalogue, start: int = 0, limit: int = -1) -> list[WindowFile]:
    """The files that begin at window `start` or later, in order."""
    query = "SELECT * FROM files WHERE first_window >= ? ORDER BY first_window LIMIT ?"
    return [WindowFile(*row) for row in catalogue.run(query, start, limit)]


class Archive:
    """Reads and changes the window files. One thread may read while another makes a change."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.folder = catalogue.folder
        self.catalogue = catalogue
        self.schema = CommonSchema(self.folder / WINDOWS, self.folder / STAGING)
        self._lock = threading.Lock()
        # Two, because late labels have the analysis read at two places in the stream.
        self._read = lru_cache(2)(self._read_windows)
        self._unfinished = True
        for name in WINDOWS, STAGING:
            (self.folder / name).mkdir(exist_ok=True)
        sync(self.folder)
        self._finish()
        self.damaged = self._list_damaged()

    @contextmanager
    def change(self, runs: Sequence[Sequence[Window]] = (), age: float = 0) -> Iterator[list[WindowFile]]:
        """A transaction that adds a file for each run of windows. `remove` and `move` belong inside one."""
        with self._lock:
            self._finish()
            self._unfinished = True
            files = self._stage(runs, age)
            with self.catalogue.transaction():
                self.catalogue.run("DELETE FROM moves")
                yield files
                self.catalogue.run_many("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", files)
                for file in files:
                    self.move(f"{STAGING}/{file.name}", f"{WINDOWS}/{file.name}")
            self._finish()

    def rewrite(self, file: WindowFile, windows: Sequence[Window]) -> None:
        """Put a file with fewer rows or columns in the place of `file`."""
        with self.change():
            pass  # or after a crash, the last change's renames might take up the new file too early
        with self.change([windows], file.age) as (new,):
            self.catalogue.run("DELETE FROM files WHERE first_window = ?", file.first_window)
            self.catalogue.count("erased_rows", file.row_count - new.row_count)

    def remove(self, file: WindowFile, keep_as: str | None = None) -> None:
        self.catalogue.run("DELETE FROM files WHERE first_window = ?", file.first_window)
        self.move(f"{WINDOWS}/{file.name}", keep_as)

    def move(self, source: str, target: str | None) -> None:
        self.catalogue.run("INSERT INTO moves (source, target) VALUES (?, ?)", source, target)

    def file_from(self, number: int) -> WindowFile | None:
        """The file that has window `number`, or else the next file."""
        query = "SELECT * FROM files WHERE first_window <= ? ORDER BY first_window DESC LIMIT 1"
        found = [
            file
            for row in self.catalogue.run(query, number)
            if number <= (file := WindowFile(*row)).last_window
        ]
        return next(iter(found or list_files(self.catalogue, number, 1)), None)

    def window(self, number: int) -> Window | None:
        """The stored window of this number, or None if it is damaged or has expired."""
        file = self.file_from(number)
        if file is None or number < file.first_window or not (windows := self.read(file)):
            return None
        return windows[number - file.first_window]

    def read(self, file: WindowFile) -> list[Window]:
        """The file's windows, or none if it is damaged."""
        with self._lock:
            self._finish()
            try:
                return self._read(file)
            except DamageError as error:
                self._mark_damaged(file, error)
                return []

    def check(self, file: WindowFile) -> None:
        """Verify a file's checksum, and mark it as damaged or as restored."""
        self._finish()
        try:
            read_file(self.folder / WINDOWS / file.name, file.checksum)
        except DamageError as error:
            self._mark_damaged(file, error)
        else:
            if file.damaged:
                (self.folder / DAMAGED / file.name).unlink(missing_ok=True)
                self._mark(file, damaged=False)

    def reconcile(self) -> None:
        """Compare the files under windows/ with the catalogue. Check those that differ, and set unknown ones
        aside."""
        self._finish()
        found = {entry.name: entry.stat().st_size for entry in os.scandir(self.folder / WINDOWS)}
        for file in list_files(self.catalogue):
            if found.pop(file.name, None) != (None if file.damaged else file.bytes):
                self.check(file)
        for name in (name for name in found if name.endswith(".parquet")):
            log.warning(
                "%s is not in the catalogue, and was moved to %s/", self.folder / WINDOWS / name, UNKNOWN
            )
            self._set_aside(self.folder / WINDOWS / name, UNKNOWN)
        self.damaged = self._list_damaged()

    def keep_damaged(self, name: str, data: bytes, error: DamageError) -> None:
        """Report stored rows that cannot be read, and keep what is left of them."""
        (self.folder / DAMAGED).mkdir(exist_ok=True)
        (self.folder / DAMAGED / name).write_bytes(data)
        self._report(name, error)

    def set_aside_damaged(self, path: Path, error: DamageError) -> None:
        if path.exists():
            self._set_aside(path, DAMAGED)
            self._report(path.name, error)
        elif not (self.folder / DAMAGED / path.name).exists():
            self.keep_damaged(path.name, b"", error)

    def _stage(self, runs: Sequence[Sequence[Window]], age: float) -> list[WindowFile]:
        files = [self._write(run, age) for run in runs]
        for file in files:
            sync(self.folder / STAGING / file.name)
        if files:
            sync(self.folder / STAGING)
        return files

    def _finish(self) -> None:
        """Complete the last change that was committed, and discard any that was not."""
        if not self._unfinished:
            return
        touched = set()
        for source, target in self.catalogue.run("SELECT source, target FROM moves ORDER BY number"):
            with suppress(FileNotFoundError):  # done before
                if target is None:
                    (self.folder / source).unlink()
                else:
                    (self.folder / source).replace(self.folder / target)
            touched.add((target or source).partition("/")[0])
        for name in touched:
            with suppress(FileNotFoundError):
                sync(self.folder / name)
        for path in (self.folder / STAGING).iterdir():
            path.unlink()
        self._unfinished = False

    def _write(self, run: Sequence[Window], age: float) -> WindowFile:
        data = encode_parquet(table := file_table(run))
        self.schema.include(table)
        rows = sum(window.table.num_rows for window in run)
        file = WindowFile(run[0].number, run[-1].number, rows, data.size, zlib.crc32(data), age)
        (self.folder / STAGING / file.name).write_bytes(data)
        return file

    def _read_windows(self, file: WindowFile) -> list[Window]:
        return decode_windows(read_file(self.folder / WINDOWS / file.name, file.checksum))

    def _mark_damaged(self, file: WindowFile, error: DamageError) -> None:
        path = self.folder / WINDOWS / file.name
        if path.exists() or not file.damaged:
            self.set_aside_damaged(path, error)
            self._mark(file, damaged=True)

    def _mark(self, file: WindowFile, damaged: bool) -> None:
        self.catalogue.run("UPDATE files SET damaged = ? WHERE first_window = ?", damaged, file.first_window)
        self.damaged = self._list_damaged()

    def _set_aside(self, path: Path, place: str) -> None:
        (self.folder / place).mkdir(exist_ok=True)
        target = self.folder / place / path.name
        while place == UNKNOWN and target.exists():
            target = target.with_stem(f"{target.stem}+")
        path.replace(target)

    def _report(self, name: str, error: DamageError) -> None:
        log.error("%s is damaged: %s. The stream goes on without it", self.folder / DAMAGED / name, error)
        self.damaged = self._list_damaged()

    def _list_damaged(self) -> list[str]:
        return [f"{DAMAGED}/{path.name} cannot be read" for path in sorted((self.folder / DAMAGED).glob("*"))]
