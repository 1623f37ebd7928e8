"""Reads the unread part of a file, and leaves out the rows that were read before from other files."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace as with_fields
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from driftkeel.connectors.folder.duplicates import DuplicateFinder, RowVerdicts, UnreadHashes
from driftkeel.connectors.folder.hashing import NO_ROWS, RUN, Rows, column_key, hash_rows, hash_text
from driftkeel.connectors.folder.history import FileHistory
from driftkeel.connectors.folder.ledger import Chunk
from driftkeel.connectors.folder.matching import CORRECTED, NEW, HashedRows
from driftkeel.connectors.folder.version import FileVersion
from driftkeel.connectors.limits import MIB
from driftkeel.connectors.source import Batch
from driftkeel.connectors.values.cells import reject_rows
from driftkeel.core.arrays import Codes
from driftkeel.core.errors import InputError

LOOK_AHEAD_BYTES = 64 * MIB  # a file with more than this is read twice if it may repeat another
REJECT_BYTES = 300
CORRECTION = "the row is one that was stored before, with one cell changed"

log = logging.getLogger("driftkeel.folder")

Read = Callable[[], Iterable[Batch]]  # gives the same batches each time


class DeduplicatedBatch(NamedTuple):
    """A batch without its repeats, and what to record with it."""

    batch: Batch
    version: FileVersion
    chunk: Chunk


class _HashedBatch(NamedTuple):
    batch: Batch
    rows: Rows
    size: int  # in memory


class Deduplicator:
    """With `corrects`, a repeated row with one cell changed is passed on. Otherwise it is rejected."""

    def __init__(self, history: FileHistory, *, corrects: bool) -> None:
        self._history = history
        self._corrects = corrects
        self._duplicates = DuplicateFinder(history)

    def release(self) -> None:
        self._duplicates.replaced_rows.release()

    def steps(
        self, version: FileVersion, read: Read, *, incomplete: bool = False, cut_short: bool = False
    ) -> Iterator[DeduplicatedBatch | None]:
        """The file's next batches without their duplicates. None is yielded at times while a large file is
        hashed.

        An `incomplete` file that has only old rows so far gives nothing: it may merely begin like another.
        """
        rest = _pieces(read())
        ahead, error = _look_ahead(rest)
        pieces: Iterable[_HashedBatch] = chain(ahead, rest)
        comparison = None
        first = HashedRows(_joined(ahead))
        if len(first) and self._duplicates.may_repeat(version, first):
            if _size(ahead) >= LOOK_AHEAD_BYTES:
                ahead = []
                unread = yield from self._hash_all(version, pieces, cut_short=cut_short)
                pieces = _pieces(read())
            else:
                unread = yield from self._hash_all(version, ahead, cut_short=cut_short)
                unread.hashed = with_fields(first, columns=unread.hashed.columns)  # sorted already
            comparison = self._duplicates.compare(version, unread)
            if incomplete and not version.rows and comparison.verdicts.all():
                return
            if self._corrects:
                comparison.verdicts[comparison.verdicts == CORRECTED] = NEW
            _log_repeats(version, comparison.verdicts)
        yield from self._without_repeats(version, pieces, comparison)
        if error:
            raise error

    def _hash_all(
        self, version: FileVersion, pieces: Iterable[_HashedBatch], *, cut_short: bool
    ) -> Generator[None, None, UnreadHashes]:
        old = self._duplicates.overwritten(version)
        old_columns = self._history.ledger.columns(old) if old else set()
        rows, narrowed, columns, first_rows = [NO_ROWS], [NO_ROWS], set[int](), None
        with suppress(InputError):  # it is raised again after the rows before it have been delivered
            for number, (batch, hashes, _) in enumerate(pieces):
                keys = _columns(batch)
                rows.append(hashes)
                narrowed.append(hash_rows(batch.table, old_columns) if old and keys - old_columns else hashes)
                columns |= keys
                first_rows = first_rows or batch.table.slice(0, RUN)
                if number % 16 == 15:
                    yield None
        reshaped = old and columns != old_columns and columns & old_columns and len(old_columns - columns) < 2
        hashed = HashedRows(np.concatenate(rows), columns)
        return UnreadHashes(hashed, first_rows, np.concatenate(narrowed) if reshaped else None, cut_short)

    def _without_repeats(
        self, version: FileVersion, pieces: Iterable[_HashedBatch], comparison: RowVerdicts | None
    ) -> Iterator[DeduplicatedBatch]:
        first = version.rows
        version = replace(version, shifts=version.shifts | (comparison.shifts if comparison else {}))
        replaces = self._duplicates.still_replaced(version)
        rejected: set[int] | None = None
        for batch, rows, _ in pieces:
            rejects = _reject_hashes(batch)
            chunk = Chunk(version.rows, rows, _columns(batch), rejects)
            if rejects and version.shifts:
                rejected = self._rejected_before(version) if rejected is None else rejected
                unseen = [
                    each for each, key in zip(batch.rejects, rejects, strict=True) if key not in rejected
                ]
                batch = with_fields(batch, rejects=unseen)
            version = replace(_with_rows(version, rows), resume=batch.position or {}, fault=None)
            if len(rows):
                version = replace(version, replaces=replaces)
            if comparison:
                batch = _new_rows(batch, comparison.verdicts[chunk.start - first : version.rows - first])
                if version.rows - first == len(comparison.verdicts):
                    version = replace(version, shifts=version.shifts | dict.fromkeys(comparison.parted))
            yield DeduplicatedBatch(batch, version, chunk)

    def _rejected_before(self, version: FileVersion) -> set[int]:
        repeated = filter(None, map(self._history.versions.get, version.shifts))
        return set[int]().union(*map(self._history.ledger.rejects, repeated))


def hash_stored(
    version: FileVersion, batches: Iterable[Batch], unread: int
) -> Iterator[tuple[FileVersion, Chunk]]:
    """Hashes anew the rows of a version that are stored already: all but the `unread` last ones."""
    version = replace(version, rows=0, head=b"", tail=b"")
    waiting = NO_ROWS
    with suppress(InputError):
        for batch, rows, _ in _pieces(batches):
            rows, waiting = np.split(
                np.concatenate([waiting, rows]), [max(len(waiting) + len(rows) - unread, 0)]
            )
            chunk = Chunk(version.rows, rows, _columns(batch), _reject_hashes(batch))
            version = _with_rows(version, rows)
            yield replace(version, resume=version.resume or batch.position or {}), chunk


def _log_repeats(version: FileVersion, verdicts: Codes) -> None:
    if repeated := np.count_nonzero(verdicts):
        fields = {"file": version.path.decode(errors="backslashreplace"), "rows": int(repeated)}
        log.info("rows were read before, and are not stored again", extra={"fields": fields})


def _reject_hashes(batch: Batch) -> list[int]:
    return [hash_text(reject.text) for reject in batch.rejects]


def _with_rows(version: FileVersion, rows: Rows) -> FileVersion:
    head = (version.head + rows["hash"][:RUN].tobytes())[: 8 * RUN]
    tail = (version.tail + rows["hash"][-RUN:].tobytes())[-8 * RUN :]
    return replace(version, rows=version.rows + len(rows), head=head, tail=tail)


def _pieces(batches: Iterable[Batch]) -> Iterator[_HashedBatch]:
    for batch in batches:
        rows = hash_rows(batch.table)
        rejected = sum(REJECT_BYTES + len(reject.text) for reject in batch.rejects)
        yield _HashedBatch(batch, rows, batch.table.get_total_buffer_size() + rows.nbytes + rejected)


def _look_ahead(pieces: Iterator[_HashedBatch]) -> tuple[list[_HashedBatch], InputError | None]:
    ahead: list[_HashedBatch] = []
    try:
        while _size(ahead) < LOOK_AHEAD_BYTES and (piece := next(pieces, None)):
            ahead.append(piece)
    except InputError as error:
        return ahead, error
    return ahead, None


def _size(pieces: list[_HashedBatch]) -> int:
    return sum(piece.size for piece in pieces)


def _joined(pieces: list[_HashedBatch]) -> Rows:
    return np.concatenate([NO_ROWS, *(piece.rows for piece in pieces)])


def _columns(batch: Batch) -> set[int]:
    return set(map(column_key, batch.table.column_names))


def _new_rows(batch: Batch, verdicts: Codes) -> Batch:
    if not verdicts.any():
        return batch
    corrected = verdicts == CORRECTED
    rejects = reject_rows(batch.table, corrected, CORRECTION) if corrected.any() else []
    rejects = [with_fields(reject, origin=batch.origin) for reject in rejects]
    return with_fields(batch, table=batch.table.filter(verdicts == NEW), rejects=batch.rejects + rejects)
