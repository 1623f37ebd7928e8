"""Reads each row of a folder's files once, however they are written, appended to, renamed or replaced."""

import hashlib
import sqlite3
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from driftkeel.connectors.files import read_file
from driftkeel.connectors.folder.ledger import Ledger, Progress
from driftkeel.connectors.folder.watch import Change, Watch
from driftkeel.connectors.locations import File
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.registry import FolderSettings
from driftkeel.connectors.source import Batch, Position, Reject
from driftkeel.core.errors import InputError

# Multiples of `settle` for which a file must be quiet before a doubtful end is believed.
SHORT_PATIENCE = 10  # a file that cannot be read, or a last CSV line that lacks only its line end
LONG_PATIENCE = 300  # a last line that looks half written
WRITE_BUFFER = 4096
FINGERPRINT_BYTES = 64 * 1024


class _Wait(NamedTuple):
    file: File
    seconds: float
    holds_up_others: bool


class FolderSource:
    """Its position is the number of an entry in its ledger. Its lag is in files."""

    def __init__(
        self, settings: FolderSettings, options: ReadOptions, position: Position | None, state: Path
    ) -> None:
        self._settle = settings.settle
        self._options = options
        self._watch = Watch(settings.path, settings.settle, state)
        with _ledger_errors():
            self._ledger = Ledger(state, (position or {}).get("ledger", 0))
        self._waits: dict[str, _Wait] = {}
        self._batches = self._follow()

    def poll(self) -> Batch | None:
        with _ledger_errors():
            return next(self._batches)

    def acknowledge(self, position: Position) -> None:
        with _ledger_errors():
            self._ledger.confirm(position["ledger"])

    def lag(self) -> float:
        return len(self._watch.changes)

    def close(self) -> None:
        self._batches.close()
        self._ledger.close()

    def _follow(self) -> Generator[Batch | None]:
        while True:
            changes = self._watch.scan(self._ledger.files)
            # A renamed file is noted before another that has taken its name.
            for change in sorted(changes, key=lambda change: not self._is_renamed(change)):
                with suppress(FileNotFoundError):  # removed or renamed since the scan
                    if not self._is_waiting(change) and change.file.is_current():
                        yield from self._visit(change)
                if self._is_waiting(change) and self._waits[change.key].holds_up_others:
                    break
            yield None

    def _is_renamed(self, change: Change) -> bool:
        known = self._ledger.inodes.get(change.file.inode)
        named = self._ledger.files.get(change.key)
        return (
            known is not None
            and (named is None or named.inode != known.inode)
            and _is_same(change.file, known)
        )

    def _is_waiting(self, change: Change) -> bool:
        wait = self._waits.get(change.key)
        return wait is not None and wait.file == change.file and change.quiet < wait.seconds

    def _must_wait(self, change: Change, patience: int, *, holds_up_others: bool = False) -> bool:
        self._waits[change.key] = _Wait(change.file, patience * self._settle, holds_up_others)
        return self._is_waiting(change)

    def _visit(self, change: Change) -> Iterator[Batch]:
        self._waits.pop(change.key, None)
        progress = self._starting_point(change)
        if progress is None:
            return
        try:
            if not progress.finished:
                for batch in self._read(change, progress.resume):
                    progress = replace(progress, resume=batch.position or {}, fault=None)
                    yield self._deliver(change, progress, batch)
        except InputError as error:
            if not change.settled or self._must_wait(change, SHORT_PATIENCE):
                return
            if progress.fault != str(error):
                progress = replace(progress, fault=str(error))
                reject = Reject(change.file.name, str(error), "")
                yield self._deliver(change, progress, Batch(pa.table({}), [reject]))
        if progress.finished or (change.settled and not self._is_waiting(change)):
            self._ledger.record(change.key, replace(progress, finished=True))
            self._watch.changes.pop(change.key)
            self._waits.pop(change.key, None)

    def _starting_point(self, change: Change) -> Progress | None:
        """Where to start reading the file as it is now, or None if it should be left a while longer."""
        file, named = change.file, self._ledger.files.get(change.key)
        same = self._ledger.inodes[file.inode] if self._is_renamed(change) else named
        if same and _continues(file, same):
            if same.size == file.size:
                return replace(same, modified=file.modified, inode=file.inode)
            resume, ready = same.resume, file.is_appendable
        else:
            # A log never falls quiet, but its whole lines can be read. One being replaced must wait.
            shrunk = named is not None and named.size > file.size
            resume, ready = {}, file.is_appendable and change.watched and not shrunk
        if not (ready or change.settled):
            return None
        return Progress(file.size, file.modified, file.inode, _fingerprint(file, file.size), resume)

    def _read(self, change: Change, resume: Position) -> Iterator[Batch]:
        file = change.file
        for batch in read_file(file, self._options, resume, growing=file.is_appendable):
            resume = batch.position or {}
            yield batch
        if file.is_appendable and change.settled and resume.get("offset") != file.size:
            yield from self._read_last_line(change, resume)

    def _read_last_line(self, change: Change, resume: Position) -> Iterable[Batch]:
        """What follows the last line end, once it is safe to believe that no more of it is coming."""
        file = change.file
        rest = list(read_file(file, self._options, resume))
        if not rest or not file.is_current():
            return []
        if any(batch.rejects for batch in rest) or (file.format == "CSV" and file.size % WRITE_BUFFER == 0):
            return [] if self._must_wait(change, LONG_PATIENCE) else rest
        # Only JSON shows that a record is complete. Later files wait too, so that the rows stay in order.
        waits = file.format == "CSV" and self._must_wait(change, SHORT_PATIENCE, holds_up_others=True)
        return [] if waits else rest

    def _deliver(self, change: Change, progress: Progress, batch: Batch) -> Batch:
        self._ledger.record(change.key, progress)
        return replace(batch, position={"ledger": self._ledger.number})


def _is_same(file: File, known: Progress) -> bool:
    """Whether a file with a known inode is that file. Inodes are used again, but a rename keeps the time."""
    try:
        return (file.modified == known.modified or file.size > known.size) and _continues(file, known)
    except FileNotFoundError:
        return False


def _continues(file: File, known: Progress) -> bool:
    return file.size >= known.size and _fingerprint(file, known.size) == known.fingerprint


def _fingerprint(file: File, size: int) -> str:
    """A hash of both ends of the file's first `size` bytes."""
    length = min(size, FINGERPRINT_BYTES)
    with file.open() as stream:
        ends = stream.read_at(length, 0) + stream.read_at(length, size - length)
    return hashlib.blake2b(ends, digest_size=16).hexdigest()


@contextmanager
def _ledger_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep the record of which files have been read: {error}") from error
