"""Copies a stream's folder as it was at one moment. A daemon may be using it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from driftkeel.core.errors import InputError
from driftkeel.monitor.pipeline.baselines import Baseline
from driftkeel.monitor.progress import Progress, no_progress
from driftkeel.monitor.store import checkpoints, common_schema
from driftkeel.monitor.store.archive import DAMAGED, REFERENCES, STAGING, UNKNOWN, WINDOWS, list_files
from driftkeel.monitor.store.catalogue import FILE_NAME, Catalogue, connect_read_only
from driftkeel.monitor.store.disk import read_file, sync
from driftkeel.monitor.store.errors import DamageError, StorageError
from driftkeel.monitor.store.rebuilds import POSITION_LOST
from driftkeel.monitor.store.window_writer import QueuedFile

ATTEMPTS = 20
SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


def back_up(folders: Sequence[Path], target: Path, progress: Progress = no_progress) -> list[Path]:
    """Make `target` a data folder with a copy of each stream. It appears whole or not at all."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Name a new folder, so that no backup is overwritten.")
    for folder in folders:
        if target.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{target} is inside {folder}. Name a folder elsewhere.")
        if not (folder / FILE_NAME).exists():
            raise InputError(f"{folder} has no {FILE_NAME}. Start the daemon, which rebuilds it.")
    target.mkdir(parents=True, exist_ok=True)
    names = [folder.resolve().name for folder in folders]
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target) as draft:
        for folder, name in zip(folders, names, strict=True):
            _FolderCopy(folder, Path(draft, name)).make(progress)
        for path in Path(draft).rglob("*"):
            sync(path)
        copies = [Path(draft, name).rename(target / name) for name in names]
    sync(target)
    return copies


class _FolderCopy:
    """Copies one stream's folder: a snapshot of the catalogue, and then the files that it lists.

    If a file has been merged, rewritten or deleted before it is read, a new snapshot is taken. The files that
    are copied already stay, so each attempt is shorter than the last.
    """

    def __init__(self, source: Path, target: Path) -> None:
        self._source, self._target = source, target
        self._copied: dict[str, int | None] = {}  # with their checksums

    def make(self, progress: Progress) -> None:
        (self._target / WINDOWS).mkdir(parents=True)
        shutil.copymode(self._source, self._target)
        missing: set[QueuedFile] = set()
        for _ in range(ATTEMPTS):
            wanted = self._snapshot()
            missing, before = self._copy_files(wanted, progress), missing
            if missing <= before:  # what two snapshots list and is not there is damaged, as `verify` will say
                break
        else:
            raise StorageError(f"{self._source} kept changing. Try again once its rebuild or erase has ended")
        for path in self._copied.keys() - {file.path for file in set(wanted) - missing}:
            (self._target / path).unlink()
        for name in DAMAGED, UNKNOWN:
            self._copy_folder(name)
        for name in f"{WINDOWS}/{common_schema.NAME}", POSITION_LOST:
            self._copy(self._source / name)

    def _snapshot(self) -> list[QueuedFile]:
        """Copy the catalogue, and return the files that it lists.

        Checkpoints are copied before it, since they must be no newer. A source's files follow, and are no
        older.
        """
        self._copy_folder(checkpoints.FOLDER)
        _copy_database(self._source / FILE_NAME, self._target / FILE_NAME)
        for folder in self._source.glob("*-source"):
            self._copy_folder(folder.name)
        self._copy_folder(REFERENCES)
        with closing(Catalogue(self._target)) as catalogue:
            catalogue.run("DELETE FROM moves")  # the copy has each file in its final place
            queued = catalogue.run("SELECT data FROM journal WHERE kind = 'file'")
            files = [file for file in list_files(catalogue) if not file.damaged]
            baseline = catalogue.get("baseline", Baseline)
        wanted = [QueuedFile(f"{WINDOWS}/{file.name}", file.checksum) for file in files]
        wanted += [msgspec.json.decode(data, type=QueuedFile) for (data,) in queued]
        if baseline and baseline.reference:
            wanted.append(QueuedFile(f"{REFERENCES}/{baseline.reference}.arrow", None))
        return wanted

    def _copy_files(self, wanted: list[QueuedFile], progress: Progress) -> set[QueuedFile]:
        """Returns those that were not found. The newest go first, since merging takes them soonest."""
        missing = set()
        for done, file in enumerate(reversed(wanted), 1):
            is_there = file.checksum is not None and self._copied.get(file.path) == file.checksum
            if not (is_there or self._copy_checked(file)):
                missing.add(file)
            progress(done, len(wanted))
        return missing

    def _copy_checked(self, file: QueuedFile) -> bool:
        """Copy a file if its checksum is right. It is also sought where it lies before its rename."""
        name = Path(file.path).name
        for place in f"{STAGING}/{name}", f"{WINDOWS}/{name.partition('-')[2]}", file.path:
            with suppress(DamageError, IsADirectoryError):
                if file.checksum is not None or place == file.path:
                    data = read_file(self._source / place, file.checksum)
                    (self._target / file.path).parent.mkdir(exist_ok=True)
                    (self._target / file.path).write_bytes(data)
                    self._copied[file.path] = file.checksum
                    return True
        return False

    def _copy_folder(self, name: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._target / name)
        self._copied = {path: each for path, each in self._copied.items() if Path(path).parts[0] != name}
        for path in (self._source / name).rglob("*"):
            if path.is_file() and not path.name.endswith((".draft", *SQLITE_SIDE_FILES)):
                self._copy(path)

    def _copy(self, path: Path) -> None:
        copy = self._target / path.relative_to(self._source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            (_copy_database if path.suffix == ".sqlite" else shutil.copyfile)(path, copy)


def _copy_database(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    try:
        with closing(connect_read_only(source)) as reader, closing(sqlite3.connect(target)) as writer:
            reader.backup(writer)
    except sqlite3.Error as error:
        raise StorageError(f"{source} cannot be copied: {error}") from error
