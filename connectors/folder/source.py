"""Reads each row of a folder's files once, however they are appended to, rotated, copied or saved again."""

import sqlite3
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace as with_fields
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from driftkeel.connectors.files import read_file
from driftkeel.connectors.folder import hashing
from driftkeel.connectors.folder.header import is_csv, with_header
from driftkeel.connectors.folder.history import History
from driftkeel.connectors.folder.ledger import Chunk, Ledger
from driftkeel.connectors.folder.snapshot import Snapshot
from driftkeel.connectors.folder.tracking import Tracker
from driftkeel.connectors.folder.unread import Read, UnreadRows, hash_stored
from driftkeel.connectors.folder.upgrade import Unhashed, to_rehash
from driftkeel.connectors.folder.version import Version
from driftkeel.connectors.folder.watch import Change, Identity, Watch
from driftkeel.connectors.locations import File, is_rotated, original_name
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.ranges import FileChangedError
from driftkeel.connectors.registry import FolderSettings
from driftkeel.connectors.source import Batch, Position, Reject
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


class _Visit:
    """One reading of one file. `version` is as far as that has come."""

    def __init__(self, change: Change, snapshot: Snapshot, version: Version) -> None:
        self.change = change
        self.snapshot = snapshot
        self.version = version
        self.appendable = snapshot.is_appendable(version.suffix)

    def check(self) -> None:
        self.snapshot.check(appendable=self.appendable)


class FolderSource:
    """Its position is the number of an entry in its ledger. Its lag is in files."""

    def __init__(
        self,
        settings: FolderSettings,
        options: ReadOptions,
        position: Position | None,
        state: Path,
        *,
        labels: bool,
    ) -> None:
        self._settle = settings.settle
        self._options = options
        self._hashing = hashing.hash_text(
            f"{hashing.VERSION}{options.model_dump_json(exclude_defaults=True)}"
        )
        self._watch = Watch(settings.path, settings.settle, state)
        self._stored: int = (position or {}).get("ledger", 0)
        with _ledger_errors():
            self._history = History(Ledger(state, self._stored, self._watch.single_name))
            self._unhashed = Unhashed(self._history)
        self._tracker = Tracker(self._history)
        self._rows = UnreadRows(self._history, corrects=labels)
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
        return len(self._watch.changes)

    def close(self) -> None:
        self._batches.close()
        self._tracker.close()
        self._history.ledger.close()

    def _follow(self) -> Generator[Batch | None]:
        while True:
            followed = {version.inode for version in self._history.present.values()} - {0}
            if (present := self._watch.files(followed)) is not None:
                yield from self._read_all(present)
                self._rows.release()
                self._history.tidy(self._stored)
            yield None

    def _read_all(self, present: dict[str, File]) -> Batches:
        self._tracker.update(present)
        unlisted = self._tracker.unlisted(present, SHORT_PATIENCE * self._settle)
        unread = [(version.key, held.file) for version, held in unlisted.values()]
        self._watch.update(unread + [entry for entry in present.items() if self._is_unread(*entry)], present)
        changes = self._watch.changes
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
            return self._watch.holds(key)
        is_read = version.finished and version.describes(file)
        return not is_read or version.id in self._stale or version.id in self._faulty

    def _rank(self, change: Change, unlisted: dict[int, tuple[Version, Snapshot]]) -> tuple[bool, bool]:
        version = self._history.by_key.get(change.key)
        return not (
            version and not version.ended and version.id in self._stale
        ), change.file.inode not in unlisted

    def _is_waiting(self, change: Change) -> bool:
        if time.monotonic() < self._retries.get(change.identity, (0, 0))[0]:
            return True
        wait = self._waits.get(change.identity)
        return wait is not None and wait.file == change.file and change.quiet < wait.seconds

    def _holds_up_others(self, change: Change) -> bool:
        wait = self._waits.get(change.identity)
        return wait is not None and wait.holds_up_others and self._is_waiting(change)

    def _must_wait(self, change: Change, patience: int, *, holds_up_others: bool = False) -> bool:
        self._waits[change.identity] = _Wait(change.file, patience * self._settle, holds_up_others)
        return self._is_waiting(change)

    def _refused(self, change: Change) -> Batches:
        """One file that may not be read is reported once and tried again, and the others go on."""
        least, most = RETRY_SECONDS
        pause = min(max(2 * self._retries.get(change.identity, (0, 0))[1], least), most)
        self._retries[change.identity] = time.monotonic() + pause, pause
        version = self._history.by_key.get(change.key) or self._tracker.new_version(change.key)
        yield from self._report(
            change, version, f"Access to {change.file.name} is denied. It is tried again."
        )

    def _report(self, change: Change, version: Version, fault: str) -> Batches:
        if version.fault != fault:
            reject = Reject(change.file.name, fault, "")
            yield self._deliver(replace(version, fault=fault), Batch(pa.table({}), [reject]))

    def _open(self, change: Change, unlisted: tuple[Version, Snapshot] | None) -> Batches:
        self._waits.pop(change.identity, None)
        if not (change.settled or self._may_start(change) or self._is_known(change) or unlisted):
            return
        with closing(Snapshot(change.file, unlisted and unlisted[1].descriptor)) as snapshot:
            snapshot.check(appendable=True)  # which fixes its fingerprint
            known = unlisted[0] if unlisted else self._tracker.version_of(change.key, snapshot)
            if not (known or self._watch.holds(change.key)):
                return
            visit = _Visit(change, snapshot, known or self._new_version(change.key, snapshot))
            grows = visit.appendable and (known is not None or self._may_start(change))
            if change.settled or grows or (known and known.size == snapshot.size):
                yield from self._visit(visit)

    def _is_known(self, change: Change) -> bool:
        version = self._history.by_key.get(change.key)
        return version is not None and not version.ended

    def _may_start(self, change: Change) -> bool:
        """A log never falls quiet, but its whole lines can be read. What it is rotated to need not wait."""
        is_rotation = is_rotated(change.key) and original_name(change.key) in self._history.by_key
        return change.file.is_local and (change.watched or is_rotation)

    def _new_version(self, key: str, snapshot: Snapshot) -> Version:
        version = replace(self._tracker.new_version(key), hashing=self._hashing)
        return self._unhashed.recognise(version, snapshot)

    def _visit(self, visit: _Visit) -> Batches:
        change = visit.change
        self._prepare(visit)
        if visit.version.hashing != self._hashing:
            yield from self._rehash(visit)
        self._stale.discard(visit.version.id)
        try:
            if not visit.version.finished:
                yield from self._read(visit)
        except InputError as error:
            visit.check()
            if not change.settled or self._must_wait(change, SHORT_PATIENCE):
                return
            yield from self._report(change, visit.version, str(error))
            visit.version = replace(visit.version, fault=str(error))
        if visit.version.finished or (change.settled and not self._is_waiting(change)):
            self._finish(visit)

    def _prepare(self, visit: _Visit) -> None:
        version, snapshot, file = visit.version, visit.snapshot, visit.change.file
        finished = version.finished and version.size in (0, file.size) and version.id not in self._faulty
        if not version.resume or not (version.hashing or version.header):
            earlier = b"" if version.resume else self._history.headers.get(version.log, b"")
            version = with_header(snapshot, version, earlier, self._options, settled=visit.change.settled)
        status = {"size": file.size, "modified": file.modified, "inode": file.inode}
        visit.version = replace(version, **status, fingerprint=snapshot.own_fingerprint, finished=finished)

    def _reader(self, visit: _Visit, resume: Position, *, growing: bool = False) -> Read:
        return partial(
            read_file, visit.snapshot.as_version(visit.version), self._options, resume, growing=growing
        )

    def _rehash(self, visit: _Visit) -> Batches:
        version, unread = visit.version, 0
        if version.resume or version.finished:
            with suppress(InputError):
                for batch in [] if version.finished else self._reader(visit, version.resume)():
                    unread += batch.table.num_rows
            for hashed, chunk in hash_stored(version, self._reader(visit, {})(), unread):
                visit.check()
                visit.version = replace(hashed, hashing=0)
                self._history.record(visit.version, chunk=chunk)
                yield None
        visit.version = replace(visit.version, hashing=self._hashing)
        self._history.record(visit.version)

    def _read(self, visit: _Visit) -> Batches:
        change = visit.change
        is_young = time.monotonic() - change.first_seen < SHORT_PATIENCE * self._settle
        read = self._reader(visit, visit.version.resume, growing=visit.appendable)
        yield from self._deliver_new(visit, read, incomplete=is_young and not change.settled)
        if visit.appendable and change.settled and (last_line := self._last_line(visit)):
            yield from self._deliver_new(visit, lambda: last_line, cut_short=True)
        if visit.version.replaces and time.time() - visit.version.began > REWRITE_SECONDS:
            self._stop_comparing(visit)

    def _stop_comparing(self, visit: _Visit) -> None:
        """A log would otherwise be compared for ever with the one that it followed."""
        if visit.version.rows and not self._is_waiting(visit.change):
            visit.version = replace(visit.version, replaces=())
            self._history.record(visit.version)

    def _deliver_new(self, visit: _Visit, read: Read, **state: bool) -> Batches:
        for step in self._rows.steps(visit.version, read, **state):
            if step:
                visit.check()
                visit.version = step.version
                if visit.appendable:
                    self._tracker.keep_open(step.version, visit.snapshot)
                if step.batch.table.num_rows or step.batch.rejects:
                    yield self._deliver(step.version, step.batch, step.chunk)
                    continue
                self._history.record(step.version, chunk=step.chunk)
            yield None

    def _last_line(self, visit: _Visit) -> list[Batch]:
        """What follows the last line end, once it is safe to believe that no more of it is coming."""
        change, version = visit.change, visit.version
        read_bytes = (
            version.resume.get("offset", 0) + version.padding - len(version.header) * version.headless
        )
        if read_bytes == version.size or not (rest := list(self._reader(visit, version.resume)())):
            return []
        if not visit.snapshot.is_unchanged():
            raise FileChangedError(change.file.name)
        csv = is_csv(visit.snapshot, version)
        if any(batch.rejects for batch in rest) or (csv and version.size % WRITE_BUFFER == 0):
            return [] if self._must_wait(change, LONG_PATIENCE) else rest
        # Only JSON shows that a record is complete. Later files wait too, so that the rows stay in order.
        return [] if csv and self._must_wait(change, SHORT_PATIENCE, holds_up_others=True) else rest

    def _finish(self, visit: _Visit) -> None:
        visit.check()
        replaces = visit.version.replaces if visit.version.rows else ()
        version = replace(visit.version, finished=True, replaces=replaces)
        self._history.record(version)
        self._faulty.discard(version.id)
        self._watch.changes.pop(visit.change.identity)
        self._waits.pop(visit.change.identity, None)

    def _deliver(self, version: Version, batch: Batch, chunk: Chunk | None = None) -> Batch:
        self._history.record(version, chunk=chunk, delivers=True)
        return with_fields(batch, position={"ledger": self._history.ledger.number})


@contextmanager
def _ledger_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep the record of which files have been read: {error}") from error
