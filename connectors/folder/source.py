"""Reads each row of a folder's files once, however they are appended to, rotated, copied or saved again."""

import sqlite3
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace as with_fields
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from driftkeel.connectors.files import read_file
from driftkeel.connectors.folder import hashing
from driftkeel.connectors.folder.deduplication import Deduplicator, Read, hash_stored
from driftkeel.connectors.folder.header import is_csv, with_header
from driftkeel.connectors.folder.history import FileHistory
from driftkeel.connectors.folder.ledger import Chunk, Ledger
from driftkeel.connectors.folder.scanner import ChangedFile, FolderScanner, Identity
from driftkeel.connectors.folder.settings import FolderSettings
from driftkeel.connectors.folder.snapshot import FileSnapshot
from driftkeel.connectors.folder.tracking import FileTracker
from driftkeel.connectors.folder.upgrade import UnhashedFiles, to_rehash
from driftkeel.connectors.folder.version import FileVersion
from driftkeel.connectors.locations import File, is_rotated, original_name
from driftkeel.connectors.ranges import FileChangedError
from driftkeel.connectors.source import Batch, Position, Reject, SourceContext
from driftkeel.core.errors import InputError

# Multiples of `settle` for which a file must be quiet before a doubtful end is believed.
SHORT_PATIENCE = 10  # a file that cannot be read, or a last CSV line that lacks only its line end
LONG_PATIENCE = 300  # a last line that looks half written
WRITE_BUFFER = 4096
REWRITE_SECONDS = 600  # for which a file may still turn out to repeat the ones that it replaced
RETRY_SECONDS = (2, 300)  # the least and the most between attempts at a file that may not be read

Batches = Iterator[Batch | None]


class _Wait(NamedTuple):
    file: File
    seconds: float
    holds_up_others: bool


class _FileRead:
    """One pass over one file. `version` records how far it has come."""

    def __init__(self, change: ChangedFile, snapshot: FileSnapshot, version: FileVersion) -> None:
        self.change = change
        self.snapshot = snapshot
        self.version = version
        self.appendable = snapshot.is_appendable(version.suffix)

    def check(self) -> None:
        self.snapshot.check(appendable=self.appendable)


class FolderSource:
    """A `Source` whose position is the number of an entry in its ledger, and whose lag is in files."""

    def __init__(self, settings: FolderSettings, context: SourceContext) -> None:
        self._settle = settings.settle
        self._options = options = context.options
        state = context.state_folder
        self._hashing = hashing.hash_text(
            f"{hashing.VERSION}{options.model_dump_json(exclude_defaults=True)}"
        )
        self._scanner = FolderScanner(settings.path, settings.settle, state)
        self._stored: int = (context.position or {}).get("ledger", 0)
        with _ledger_errors():
            self._history = FileHistory(Ledger(state, self._stored, self._scanner.single_name))
            self._unhashed = UnhashedFiles(self._history)
        self._tracker = FileTracker(self._history)
        self._rows = Deduplicator(self._history, corrects=context.role == "labels")
        self._stale = to_rehash(self._history, self._hashing)
        # A changed option may have mended what could not be read, so each start tries again.
        self._faulty = {version.id for version in self._history.versions.values() if version.fault}
        self._waits: dict[Identity, _Wait] = {}
        self._retries: dict[Identity, tuple[float, float]] = {}  # when, and after how long a pause
        self._batches = self._follow()

    def poll(self) -> Batch | None:
        with _ledger_errors():
            return next(self._batches)

    def acknowledge(self, position: Position) -> None:
        self._stored = position["ledger"]

    def lag(self) -> float:
        return len(self._scanner.changes)

    def close(self) -> None:
        self._batches.close()
        self._tracker.close()
        self._history.ledger.close()

    def _follow(self) -> Generator[Batch | None]:
        while True:
            followed = {version.inode for version in self._history.present.values()} - {0}
            if (present := self._scanner.files(followed)) is not None:
                yield from self._read_all(present)
                self._rows.release()
                self._history.tidy(self._stored)
            yield None

    def _read_all(self, present: dict[str, File]) -> Batches:
        self._tracker.update(present)
        unlisted = self._tracker.unlisted(present, SHORT_PATIENCE * self._settle)
        unread = [(version.key, held.file) for version, held in unlisted.values()]
        self._scanner.update(
            unread + [entry for entry in present.items() if self._is_unread(*entry)], present
        )
        changes = self._scanner.changes
        self._waits = {identity: wait for identity, wait in self._waits.items() if identity in changes}
        self._retries = {identity: retry for identity, retry in self._retries.items() if identity in changes}
        settling = set()  # logs whose later lines must not overtake a rotation
        # What was stored must be hashed before anything is compared with it.
        for change in sorted(changes.values(), key=lambda change: self._rank(change, unlisted)):
            if not (self._is_waiting(change) or original_name(change.key) in settling):
                try:
                    with suppress(
                        FileNotFoundError, FileChangedError
                    ):  # the next listing tells what happened
                        yield from self._open(change, unlisted.get(change.file.inode))
                except PermissionError:
                    yield from self._refused(change)
            if is_rotated(change.key) and not change.watched:
                settling.add(original_name(change.key))
            if self._holds_up_others(change):
                break

    def _is_unread(self, key: str, file: File) -> bool:
        version = self._history.by_key.get(key)
        if version is None or version.ended:
            return self._scanner.holds(key)
        is_read = version.finished and version.describes(file)
        return not is_read or version.id in self._stale or version.id in self._faulty

    def _rank(
        self, change: ChangedFile, unlisted: dict[int, tuple[FileVersion, FileSnapshot]]
    ) -> tuple[bool, bool]:
        version = self._history.by_key.get(change.key)
        return not (
            version and not version.ended and version.id in self._stale
        ), change.file.inode not in unlisted

    def _is_waiting(self, change: ChangedFile) -> bool:
        if time.monotonic() < self._retries.get(change.identity, (0, 0))[0]:
            return True
        wait = self._waits.get(change.identity)
        return wait is not None and wait.file == change.file and change.quiet < wait.seconds

    def _holds_up_others(self, change: ChangedFile) -> bool:
        wait = self._waits.get(change.identity)
        return wait is not None and wait.holds_up_others and self._is_waiting(change)

    def _must_wait(self, change: ChangedFile, patience: int, *, holds_up_others: bool = False) -> bool:
        self._waits[change.identity] = _Wait(change.file, patience * self._settle, holds_up_others)
        return self._is_waiting(change)

    def _refused(self, change: ChangedFile) -> Batches:
        """Report a file that may not be read once, and retry it with backoff while the others go on."""
        least, most = RETRY_SECONDS
        pause = min(max(2 * self._retries.get(change.identity, (0, 0))[1], least), most)
        self._retries[change.identity] = time.monotonic() + pause, pause
        version = self._history.by_key.get(change.key) or self._tracker.new_version(change.key)
        yield from self._report(
            change, version, f"Access to {change.file.name} is denied. It is tried again."
        )

    def _report(self, change: ChangedFile, version: FileVersion, fault: str) -> Batches:
        if version.fault != fault:
            reject = Reject(change.file.name, fault, "")
            yield self._deliver(replace(version, fault=fault), Batch(pa.table({}), [reject]))

    def _open(self, change: ChangedFile, unlisted: tuple[FileVersion, FileSnapshot] | None) -> Batches:
        self._waits.pop(change.identity, None)
        if not (change.settled or self._may_start(change) or self._is_known(change) or unlisted):
            return
        with closing(FileSnapshot(change.file, unlisted and unlisted[1].descriptor)) as snapshot:
            snapshot.check(appendable=True)  # which fixes its fingerprint
            known = unlisted[0] if unlisted else self._tracker.version_of(change.key, snapshot)
            if not (known or self._scanner.holds(change.key)):
                return
            reading = _FileRead(change, snapshot, known or self._new_version(change.key, snapshot))
            grows = reading.appendable and (known is not None or self._may_start(change))
            if change.settled or grows or (known and known.size == snapshot.size):
                yield from self._read_file(reading)

    def _is_known(self, change: ChangedFile) -> bool:
        version = self._history.by_key.get(change.key)
        return version is not None and not version.ended

    def _may_start(self, change: ChangedFile) -> bool:
        """Whether to read a file before it has settled, as a growing log or a rotation of one can be."""
        is_rotation = is_rotated(change.key) and original_name(change.key) in self._history.by_key
        return change.file.is_local and (change.watched or is_rotation)

    def _new_version(self, key: str, snapshot: FileSnapshot) -> FileVersion:
        version = replace(self._tracker.new_version(key), hashing=self._hashing)
        return self._unhashed.recognise(version, snapshot)

    def _read_file(self, reading: _FileRead) -> Batches:
        change = reading.change
        self._prepare(reading)
        if reading.version.hashing != self._hashing:
            yield from self._rehash(reading)
        self._stale.discard(reading.version.id)
        try:
            if not reading.version.finished:
                yield from self._read(reading)
        except InputError as error:
            reading.check()
            if not change.settled or self._must_wait(change, SHORT_PATIENCE):
                return
            yield from self._report(change, reading.version, str(error))
            reading.version = replace(reading.version, fault=str(error))
        if reading.version.finished or (change.settled and not self._is_waiting(change)):
            self._finish(reading)

    def _prepare(self, reading: _FileRead) -> None:
        version, snapshot, file = reading.version, reading.snapshot, reading.change.file
        finished = version.finished and version.size in (0, file.size) and version.id not in self._faulty
        if not version.resume or not (version.hashing or version.header):
            earlier = b"" if version.resume else self._history.headers.get(version.log, b"")
            version = with_header(snapshot, version, earlier, self._options, settled=reading.change.settled)
        status = {"size": file.size, "modified": file.modified, "inode": file.inode}
        reading.version = replace(version, **status, fingerprint=snapshot.own_fingerprint, finished=finished)

    def _reader(self, reading: _FileRead, resume: Position, *, growing: bool = False) -> Read:
        return partial(
            read_file, reading.snapshot.as_version(reading.version), self._options, resume, growing=growing
        )

    def _rehash(self, reading: _FileRead) -> Batches:
        version, unread = reading.version, 0
        if version.resume or version.finished:
            with suppress(InputError):
                for batch in [] if version.finished else self._reader(reading, version.resume)():
                    unread += batch.table.num_rows
            for hashed, chunk in hash_stored(version, self._reader(reading, {})(), unread):
                reading.check()
                reading.version = replace(hashed, hashing=0)
                self._history.record(reading.version, chunk=chunk)
                yield None
        reading.version = replace(reading.version, hashing=self._hashing)
        self._history.record(reading.version)

    def _read(self, reading: _FileRead) -> Batches:
        change = reading.change
        is_young = time.monotonic() - change.first_seen < SHORT_PATIENCE * self._settle
        read = self._reader(reading, reading.version.resume, growing=reading.appendable)
        yield from self._deliver_new(reading, read, incomplete=is_young and not change.settled)
        if reading.appendable and change.settled and (last_line := self._last_line(reading)):
            yield from self._deliver_new(reading, lambda: last_line, cut_short=True)
        if reading.version.replaces and time.time() - reading.version.began > REWRITE_SECONDS:
            self._stop_comparing(reading)

    def _stop_comparing(self, reading: _FileRead) -> None:
        """Stop comparing a log with the versions that it replaced, which would otherwise go on for ever."""
        if reading.version.rows and not self._is_waiting(reading.change):
            reading.version = replace(reading.version, replaces=())
            self._history.record(reading.version)

    def _deliver_new(self, reading: _FileRead, read: Read, **state: bool) -> Batches:
        for step in self._rows.steps(reading.version, read, **state):
            if step:
                reading.check()
                reading.version = step.version
                if reading.appendable:
                    self._tracker.keep_open(step.version, reading.snapshot)
                if step.batch.table.num_rows or step.batch.rejects:
                    yield self._deliver(step.version, step.batch, step.chunk)
                    continue
                self._history.record(step.version, chunk=step.chunk)
            yield None

    def _last_line(self, reading: _FileRead) -> list[Batch]:
        """What follows the last line end, once it is safe to believe that no more of it is coming."""
        change, version = reading.change, reading.version
        read_bytes = (
            version.resume.get("offset", 0) + version.padding - len(version.header) * version.headless
        )
        if read_bytes == version.size or not (rest := list(self._reader(reading, version.resume)())):
            return []
        if not reading.snapshot.is_unchanged():
            raise FileChangedError(change.file.name)
        csv = is_csv(reading.snapshot, version)
        if any(batch.rejects for batch in rest) or (csv and version.size % WRITE_BUFFER == 0):
            return [] if self._must_wait(change, LONG_PATIENCE) else rest
        # Only JSON shows that a record is complete. Later files wait too, so that the rows stay in order.
        return [] if csv and self._must_wait(change, SHORT_PATIENCE, holds_up_others=True) else rest

    def _finish(self, reading: _FileRead) -> None:
        reading.check()
        replaces = reading.version.replaces if reading.version.rows else ()
        version = replace(reading.version, finished=True, replaces=replaces)
        self._history.record(version)
        self._faulty.discard(version.id)
        self._scanner.changes.pop(reading.change.identity)
        self._waits.pop(reading.change.identity, None)

    def _deliver(self, version: FileVersion, batch: Batch, chunk: Chunk | None = None) -> Batch:
        self._history.record(version, chunk=chunk, delivers=True)
        return with_fields(batch, position={"ledger": self._history.ledger.number})


@contextmanager
def _ledger_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep the record of which files have been read: {error}") from error
