"""An index in memory of the ledger's file versions: by name, inode, first and last rows, and removal."""

import time
from collections import defaultdict
from itertools import accumulate
from posixpath import dirname

import numpy as np
from msgspec.structs import replace

from driftkeel.connectors.folder.hashing import RUN, Hashes, hash_runs
from driftkeel.connectors.folder.ledger import REWIND_SECONDS, Chunk, Ledger
from driftkeel.connectors.folder.version import FileVersion

KEPT_SECONDS = 7 * 86_400  # for which the hashes of a file's rows outlive it
KEPT_ROWS = 20_000_000
TOGETHER_SECONDS = 10  # files that go within this time of each other went together
REPLACED_SECONDS = 86_400  # within which a new file may be taking their place
TIDY_SECONDS = 600
FILTER_SIZE = 2**22


class FileHistory:
    """The latest state of each file version. Changes are written through to the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.versions: dict[int, FileVersion] = {}
        self.present: dict[int, FileVersion] = {}
        self.by_key: dict[str, FileVersion] = {}  # the last to have each name
        self.by_inode: dict[int, FileVersion] = {}
        self.headers: dict[str, bytes] = {}  # by log
        self.boundaries = BoundaryIndex()
        self._gone: defaultdict[str, dict[int, float]] = defaultdict(dict)  # by folder, the latest last
        self._repeaters: defaultdict[int, set[int]] = defaultdict(set)
        self._tidy_due = 0.0
        for version in ledger.versions():
            self._note(version)

    def next_id(self) -> int:
        """An id for a new version. It is unused until the next `record`."""
        return self.ledger.number + 1

    def record(self, *versions: FileVersion, chunk: Chunk | None = None, delivers: bool = False) -> None:
        self.ledger.record(versions, chunk, delivers=delivers)
        for version in versions:
            self._note(version)

    def _note(self, version: FileVersion) -> None:
        had_name = (before := self.versions.get(version.id)) and self.by_key.get(before.key) is before
        if before:
            self._drop(before)
        self.versions[version.id] = version
        holder = self.by_key.get(version.key)
        if not version.ended or had_name or holder is None or 0 < holder.ended <= version.ended:
            self.by_key[version.key] = version
        if not version.ended:
            self.present[version.id] = version
        elif version.rows:
            self._gone[dirname(version.key)][version.id] = version.ended
        other = self.by_inode.get(version.inode)
        if version.inode and (not version.ended or other is None or other.id < version.id):
            self.by_inode[version.inode] = version
        if version.header and not version.ended:
            self.headers[version.log] = version.header
        elif version.header:
            self.headers.setdefault(version.log, version.header)
        for repeated in version.shifts:
            self._repeaters[repeated].add(version.id)
        self.boundaries.add(version)

    def _drop(self, version: FileVersion) -> None:
        del self.versions[version.id]
        self.present.pop(version.id, None)
        self._gone[dirname(version.key)].pop(version.id, None)
        if self.by_key.get(version.key) is version:
            del self.by_key[version.key]
        if self.by_inode.get(version.inode) is version:
            del self.by_inode[version.inode]
        self.boundaries.remove(version)

    def last_gone(self, key: str) -> list[int]:
        """The versions that were most recently removed together from the folder that holds `key`."""
        gone = self._gone[dirname(key)]
        latest = max([*gone.values(), time.time() - REPLACED_SECONDS])
        return [number for number, ended in gone.items() if ended >= latest - TOGETHER_SECONDS]

    def aligned_with(self, version: FileVersion) -> list[tuple[FileVersion, int]]:
        """The versions whose row i + shift is this one's row i, unless either has found that they part."""
        shifts = dict(version.shifts)
        for number in self._repeaters.get(version.id, set()) & self.versions.keys():
            if (shift := self.versions[number].shifts.get(version.id)) is None:
                shifts[number] = None
            else:
                shifts.setdefault(number, -shift)
        known = ((self.versions.get(number), shift) for number, shift in shifts.items())
        return [(other, shift) for other, shift in known if other and shift is not None]

    def tidy(self, stored: int) -> None:
        """Compact the ledger, and forget the row hashes of files that have long been gone."""
        if time.monotonic() < self._tidy_due:
            return
        self._tidy_due = time.monotonic() + TIDY_SECONDS
        self.ledger.compact(stored)
        expired = self._expired()
        hashed = [version for version in expired if version.rows]
        self.record(*(replace(version, hashing=0, rows=0, head=b"", tail=b"") for version in hashed))
        nameless = [old for old in expired if not old.rows and self.by_key.get(old.key) is not old]
        self.ledger.forget([old.id for old in hashed + nameless], [old.id for old in nameless])
        for version in nameless:
            self._drop(version)
            self._repeaters.pop(version.id, None)

    def _expired(self) -> list[FileVersion]:
        needed = {number for new in self.present.values() if not new.finished for number in new.replaces}
        gone = [old for old in self.versions.values() if old.ended and old.id not in needed]
        gone.sort(key=lambda version: -version.ended)
        # The newest is kept whatever its size, as what replaces it may take hours to write.
        newer_rows = accumulate((version.rows for version in gone), initial=0)
        return [
            version
            for version, rows in zip(gone, newer_rows, strict=False)
            if time.time() - version.ended > (KEPT_SECONDS if rows < KEPT_ROWS else 2 * REWIND_SECONDS)
        ]


class BoundaryIndex:
    """Finds the versions whose first or last row, or run of rows, occurs among some rows."""

    def __init__(self) -> None:
        self._versions: dict[int, dict[int, None]] = {}  # by hash, the most recently recorded last
        self._filter = np.zeros(FILTER_SIZE, np.uint16)  # spares most rows the dictionary

    def add(self, version: FileVersion) -> None:
        for boundary in _boundaries(version):
            if boundary not in self._versions:
                self._filter[boundary % FILTER_SIZE] += 1
            self._versions.setdefault(boundary, {})[version.id] = None

    def remove(self, version: FileVersion) -> None:
        for boundary in _boundaries(version):
            del self._versions[boundary][version.id]
            if not self._versions[boundary]:
                del self._versions[boundary]
                self._filter[boundary % FILTER_SIZE] -= 1

    def find(self, hashes: Hashes) -> list[dict[int, None]]:
        """For each boundary among the hashes, the versions that have it."""
        likely = np.unique(hashes[self._filter[(hashes % FILTER_SIZE).view(np.int64)] > 0])
        return [self._versions[boundary] for boundary in likely.tolist() if boundary in self._versions]


def _boundaries(version: FileVersion) -> set[int]:
    ends = np.frombuffer(version.head + version.tail, "<u8")
    runs = hash_runs(ends, RUN)[::RUN].tolist() if version.rows >= RUN else []
    return {*ends[:1].tolist(), *ends[-1:].tolist(), *runs}
