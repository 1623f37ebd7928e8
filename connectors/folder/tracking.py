"""Works out from names, inodes and bytes which version each listed file is."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace as with_fields

from msgspec.structs import replace

from driftkeel.connectors.folder.history import FileHistory
from driftkeel.connectors.folder.snapshot import FINGERPRINT_BYTES, FileSnapshot
from driftkeel.connectors.folder.version import FileVersion, as_path, suffix_of
from driftkeel.connectors.locations import File

OPEN_LOGS = 32
MOST_REPLACED = 10_000


class FileTracker:
    """Matches listed files to versions. It keeps recent logs open, to read their last lines after a move."""

    def __init__(self, history: FileHistory) -> None:
        self._history = history
        self._open: dict[int, FileSnapshot] = {}  # by version, the most recently read last

    def update(self, present: dict[str, File]) -> None:
        """Records which versions have been renamed, and then which have been overwritten or removed."""
        history = self._history
        if moved := list({version.id: version for version in self._moved(present)}.values()):
            history.record(*moved)
        ended = [version for version in history.present.values() if not self._is_there(version, present)]
        if ended:
            now = time.time()
            history.record(*(replace(version, ended=now) for version in ended))

    def _moved(self, present: dict[str, File]) -> Iterator[FileVersion]:
        for key, file in present.items():
            version = self._history.by_inode.get(file.inode)
            if version is None or (version.key == key and self._history.by_key.get(key) is version):
                continue
            if version.key != key and (other := present.get(version.key)) and other.inode == file.inode:
                continue  # a link
            # Inodes are used again, but a rename keeps the time.
            if (file.modified == version.modified or file.size > version.size) and _continues(file, version):
                yield replace(version, path=as_path(key), ended=0)

    def _is_there(self, version: FileVersion, present: dict[str, File]) -> bool:
        file = present.get(version.key)
        if file is None or self._history.by_key.get(version.key) is not version:
            return False
        # A download would be wasted on an object, which is looked at again when it is read.
        return version.describes(file) or (
            file.is_local and not is_doubtful(file, version) and _continues(file, version)
        )

    def version_of(self, key: str, snapshot: FileSnapshot) -> FileVersion | None:
        """The known version that the file goes on from."""
        version = self._history.by_key.get(key)
        if version is None or is_doubtful(snapshot.file, version) or not snapshot.continues(version):
            return None
        return replace(version, ended=0)

    def new_version(self, key: str) -> FileVersion:
        history = self._history
        overwritten = history.by_key.get(key)
        replaced = {*history.last_gone(key), *([overwritten.id] if overwritten else [])}
        # What was not read to its end, or is one part of several, may not hold all the rows before it.
        for old in [history.versions[number] for number in replaced]:
            replaced.update(number for number, shift in old.shifts.items() if shift is None)
            replaced.update(() if old.finished else old.replaces)
        gone = (number for number in replaced if number not in history.present)
        replaces = tuple(sorted(gone)[-MOST_REPLACED:])
        return FileVersion(
            self._history.next_id(), as_path(key), suffix_of(key), began=time.time(), replaces=replaces
        )

    def keep_open(self, version: FileVersion, snapshot: FileSnapshot) -> None:
        kept = FileSnapshot(snapshot.file, snapshot.descriptor)
        self._release(version.id)
        self._open[version.id] = kept
        if len(self._open) > OPEN_LOGS:
            self._release(next(iter(self._open)))

    def unlisted(
        self, present: dict[str, File], patience: float
    ) -> dict[int, tuple[FileVersion, FileSnapshot]]:
        """By inode, the open logs that have left the location and have something unread."""
        found, inodes = {}, {file.inode for file in present.values()}
        for number, held in list(self._open.items()):
            version = self._history.versions.get(number)
            if version is None or version.inode != held.file.inode:
                self._release(number)
            elif version.ended and version.inode not in inodes:
                assert held.descriptor is not None
                status = os.fstat(held.descriptor)
                held.file = with_fields(held.file, size=status.st_size, modified=status.st_mtime_ns)
                if not _continues(held.file, version, held.descriptor):
                    self._release(number)
                elif not (version.finished and version.describes(held.file)):
                    found[version.inode] = version, held
                elif time.time() - version.ended > patience:
                    self._release(number)
        return found

    def _release(self, number: int) -> None:
        if held := self._open.pop(number, None):
            held.close()

    def close(self) -> None:
        for number in list(self._open):
            self._release(number)


def is_doubtful(file: File, version: FileVersion) -> bool:
    """Whether it was saved again at the same size, and may have changed between its fingerprinted ends."""
    comparable = version.finished and bool(version.hashing) and not version.fault
    return (
        comparable and file.size == version.size > 2 * FINGERPRINT_BYTES and file.modified != version.modified
    )


def _continues(file: File, version: FileVersion, descriptor: int | None = None) -> bool:
    with suppress(OSError), closing(FileSnapshot(file, descriptor)) as snapshot:
        return snapshot.continues(version)
    return False
