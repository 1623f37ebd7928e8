"""Lists a location, and notes for how long each file with something unread has been quiet."""

import logging
import time
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from driftkeel.connectors.locations import File, FileLocation, is_rotated, natural_order, original_name
from driftkeel.connectors.table_formats import refuse_tables

SCAN_SHARE = 0.1  # of the time, at most, goes to listing a large folder
INTERVAL = 0.2
UNFINISHED = {".tmp", ".temp", ".part", ".partial", ".crdownload", ".inprogress"}
SUFFIXES_REPORTED = 20

log = logging.getLogger("driftkeel.folder")

Identity = tuple[int, str]


@dataclass(frozen=True)
class ChangedFile:
    """A file that may hold unread rows. Times are on the monotonic clock."""

    key: str
    file: File
    first_seen: float
    last_changed: float
    quiet: float = 0  # seconds for which it has not changed
    settled: bool = False
    watched: bool = False  # for as long as it takes to settle, changing or not

    @property
    def identity(self) -> Identity:
        return _identity(self.key, self.file)

    def is_new_or_readable(self, before: "ChangedFile | None") -> bool:
        """Whether the last scan did not list it, or listed it as `before`, not yet watched or settled."""
        return before is None or self.watched > before.watched or self.settled > before.settled


def _identity(key: str, file: File) -> Identity:
    """The key of a changed file. It survives rotation, so that the file's wait to settle does not restart."""
    return file.inode, original_name(key) if file.inode else key


class FolderScanner:
    """Lists the files at intervals. `changes` holds those with something unread, in reading order."""

    def __init__(self, address: str, settle: float, state: Path) -> None:
        # The windows that we write are Parquet files too, in DATA/STREAM beside the source's state.
        self.location = FileLocation(address, excluded=[state, *state.absolute().parents[:2]], rotations=True)
        self.single_name = PurePosixPath(address).name  # the key, where the location is one file
        self._settle = settle
        self._due = self._listed = 0.0
        self._reported = set(UNFINISHED)
        self.changes: dict[Identity, ChangedFile] = {}

    def files(self, followed: Container[int]) -> dict[str, File] | None:
        """The files that are not empty, by key. None if it is too soon to look again."""
        if (wait := self._due - time.monotonic()) > 0:
            time.sleep(min(wait, 1))
            if wait > 1:
                return None
        started = time.monotonic()
        present = self.location.files(followed)
        self._listed = time.monotonic()
        self._due = self._listed + max(INTERVAL, (self._listed - started) / SCAN_SHARE)
        self._report_skipped()
        return {key or self.single_name: file for key, file in present.items() if file.size}

    def holds(self, key: str) -> bool:
        return key == self.single_name or self.location.holds(key)

    def _report_skipped(self) -> None:
        for name in self.location.skipped:
            suffix = "".join(name.rpartition("/")[2].rpartition(".")[1:]) if "." in name else ""
            if suffix not in self._reported and len(self._reported) < SUFFIXES_REPORTED:
                self._reported.add(suffix)
                fields = {"path": self.location.address, "example": ascii(name)[1:-1]}
                log.warning("files of this kind are skipped; a glob can name them", extra={"fields": fields})

    def update(self, unread: Iterable[tuple[str, File]], present: dict[str, File]) -> None:
        """Replace `changes` with the `unread` files, ordered by name, and with a log's rotations before
        it."""
        changes = (self._change(key, file) for key, file in sorted(unread, key=_reading_order))
        before, self.changes = self.changes, {change.identity: change for change in changes}
        # This costs many requests in S3, so it is not repeated at every scan.
        refuse_tables(
            change.file
            for identity, change in self.changes.items()
            if change.is_new_or_readable(before.get(identity))
        )
        if dropped := [change for identity, change in before.items() if identity not in self.changes]:
            _report_removed(dropped, present)

    def _change(self, key: str, file: File) -> ChangedFile:
        now, before = self._listed, self.changes.get(_identity(key, file))
        if before is None:
            return ChangedFile(key, file, now, now)
        watched = now - before.first_seen >= self._settle
        if (file.size, file.modified) != (before.file.size, before.file.modified):
            return ChangedFile(key, file, before.first_seen, now, watched=watched)
        quiet = now - before.last_changed
        if settled := quiet >= self._settle:  # another machine's clock is trusted only once ours agrees
            quiet = max(quiet, time.time() - file.modified / 1e9)
        return ChangedFile(key, file, before.first_seen, before.last_changed, quiet, settled, watched)


def _report_removed(dropped: list[ChangedFile], present: dict[str, File]) -> None:
    inodes = {file.inode for file in present.values()} - {0}
    for change in dropped:
        if change.key not in present and change.file.inode not in inodes:
            log.warning(
                "a file was removed before it had been read", extra={"fields": {"file": change.file.name}}
            )


def _reading_order(entry: tuple[str, File]) -> tuple[list[str], bool, int]:
    key, file = entry
    return natural_order(original_name(key)), not is_rotated(key), file.modified
