"""Recognises files whose rows were stored without the hashes that are now compared."""

from collections import defaultdict
from contextlib import suppress
from itertools import accumulate

from msgspec.structs import replace

from driftkeel.connectors.folder.history import FileHistory
from driftkeel.connectors.folder.snapshot import FileSnapshot
from driftkeel.connectors.folder.version import FileVersion, as_path
from driftkeel.connectors.locations import COMPRESSED, is_rotated
from driftkeel.core.errors import InputError

REHASHED_FILES = 1_000
REHASHED_BYTES = 2**31
DISTINCTIVE_BYTES = 256


def to_rehash(history: FileHistory, hashing: int) -> set[int]:
    """The newest versions that release 0.1 read, or that were read with other options."""
    newest = sorted(history.present.values(), key=lambda version: -version.modified)[:REHASHED_FILES]
    newer_bytes = accumulate((version.size for version in newest), initial=0)
    return {
        version.id
        for version, size in zip(newest, newer_bytes, strict=False)
        if version.hashing != hashing and version.fingerprint and size < REHASHED_BYTES
    }


class UnhashedFiles:
    """The versions that release 0.1 read, which have a fingerprint of their bytes and no row hashes."""

    def __init__(self, history: FileHistory) -> None:
        self._history = history
        self._last_read = history.ledger.upgraded()
        self._by_trait: defaultdict[str | int, list[int]] = defaultdict(list)
        for version in history.versions.values():
            if not version.hashing and not version.began:
                self._by_trait[version.log].append(version.id)
                self._by_trait[version.size] += [version.id] * (version.size >= DISTINCTIVE_BYTES)

    def recognise(self, new: FileVersion, snapshot: FileSnapshot) -> FileVersion:
        """The new version, resuming where release 0.1 stopped if that read it under another name."""
        for number in self._by_trait.get(new.log, []) + self._by_trait.get(snapshot.size, []):
            old = self._history.versions.get(number)
            if old and not old.hashing and old.key != new.key and _holds(snapshot, old):
                return replace(new, resume=old.resume, hashing=0)
        # Release 0.1 did not see rotated names, and kept only the last file of each name.
        if is_rotated(new.key) and snapshot.file.modified <= self._last_read.get(as_path(new.log), -1):
            return replace(new, finished=True, hashing=0)
        return new


def _holds(snapshot: FileSnapshot, old: FileVersion) -> bool:
    with suppress(InputError):
        return (snapshot if old.key.lower().endswith(COMPRESSED) else snapshot.decompressed).continues(old)
    return False
