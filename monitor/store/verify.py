"""Checks a stream's folder without changing it. A daemon may be using it."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from driftkeel.monitor.progress import Progress, no_progress
from driftkeel.monitor.store.archive import (
    DAMAGED,
    REFERENCES,
    STAGING,
    UNKNOWN,
    WINDOWS,
    WindowFile,
    list_files,
)
from driftkeel.monitor.store.catalogue import FILE_NAME, Catalogue
from driftkeel.monitor.store.checkpoints import checkpoint_paths, read_checkpoint
from driftkeel.monitor.store.disk import read_file, strip_checksum
from driftkeel.monitor.store.errors import DamageError, StorageError
from driftkeel.monitor.store.incidents import read_entries

RESTORE = f"Copy it from a backup into {WINDOWS}/"


@dataclass
class VerifyResult:
    """What `driftkeel verify` found in one stream's folder."""

    stream: str
    format: int | None = None
    rows: int = 0
    rejected_rows: int = 0
    erased_rows: int = 0
    windows: int = 0
    expired_windows: int = 0
    files: int = 0
    bytes: int = 0
    incidents: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify(folder: Path, progress: Progress = no_progress) -> VerifyResult:
    result = VerifyResult(folder.resolve().name)
    if not (folder / FILE_NAME).exists():
        result.problems.append(
            f"{FILE_NAME} is missing. Restore it, or the next start rebuilds it from the windows."
        )
        return result
    try:
        with closing(Catalogue(folder, read_only=True)) as catalogue:
            if catalogue.format:
                files = _check_catalogue(catalogue, result)
                _check_files(catalogue, files, result, progress)
                result.problems += _check_saved_states(catalogue)
    except StorageError as error:
        result.problems.append(f"{error}.")
    return result


def _check_catalogue(catalogue: Catalogue, result: VerifyResult) -> list[WindowFile]:
    with catalogue.snapshot():
        faults = [fault for (fault,) in catalogue.run("PRAGMA integrity_check(3)") if fault != "ok"]
        result.problems += [f"{FILE_NAME} is damaged: {fault}" for fault in faults]
        files, counters = list_files(catalogue), catalogue.counters
        unsealed = 0
        for table, kinds in ("open_rows", "1"), ("journal", "kind IN ('rows', 'file')"):
            unsealed += catalogue.value(f"SELECT coalesce(sum(row_count), 0) FROM {table} WHERE {kinds}")
        result.problems += _check_unsealed(catalogue)
        result.problems += _check_incidents(catalogue, result)
    result.format = catalogue.format
    result.rows, result.rejected_rows = counters["rows"], counters["rejected_rows"]
    result.files, result.bytes = len(files), sum(file.bytes for file in files)
    result.expired_windows = counters["expired_windows"]
    result.windows = result.expired_windows + sum(file.last_window - file.first_window + 1 for file in files)
    result.erased_rows = counters["erased_rows"]
    held = unsealed + counters["expired_rows"] + result.erased_rows + sum(file.row_count for file in files)
    if held != result.rows:
        result.problems.append(f"{result.rows:,} rows were acknowledged, and {held:,} are accounted for.")
    return files


def _check_incidents(catalogue: Catalogue, result: VerifyResult) -> Iterator[str]:
    try:
        ids = [entry.incident.id for entry in read_entries(catalogue)]
    except msgspec.DecodeError as error:
        yield f"The incident log is damaged: {error}. Restore a backup."
        return
    result.incidents = len(ids)
    if lost := sorted(set(range(1, max(ids, default=0))) - set(ids)):
        yield f"Incident {lost[0]} is missing from the incident log. Restore a backup."


def _check_unsealed(catalogue: Catalogue) -> Iterator[str]:
    for table, kinds in ("open_rows", "1"), ("journal", "kind IN ('rows', 'labels')"):
        for number, rows in catalogue.run(f"SELECT number, row_count FROM {table} WHERE {kinds}"):
            try:
                strip_checksum(catalogue.value(f"SELECT data FROM {table} WHERE number = ?", number))
            except DamageError as error:
                yield f"A batch of {rows:,} rows that is in no window yet is damaged: {error}."


def _check_files(
    catalogue: Catalogue, files: list[WindowFile], result: VerifyResult, progress: Progress
) -> None:
    folder = catalogue.folder
    for done, file in enumerate(files, 1):
        error = _damage(folder, file)
        if error and file.damaged:
            result.notes.append(f"{WINDOWS}/{file.name} is lost, with its {file.row_count:,} rows.")
        elif error and file in list_files(catalogue, file.first_window, 1):  # not just merged or expired
            result.problems.append(f"{WINDOWS}/{file.name} is damaged: {error}. {RESTORE}.")
        progress(done, len(files))
    present = sorted((folder / WINDOWS).glob("*.parquet"))
    with catalogue.snapshot():
        known = {f"{WINDOWS}/{file.name}" for file in list_files(catalogue)}
        known |= {source for (source,) in catalogue.run("SELECT source FROM moves")}
    for path in present:
        if f"{WINDOWS}/{path.name}" not in known and path.exists():
            result.problems.append(
                f"{WINDOWS}/{path.name} is not catalogued. A start moves it to {UNKNOWN}/."
            )
    for path in sorted((folder / DAMAGED).glob("*")):
        result.problems.append(
            f"{DAMAGED}/{path.name} was found damaged. {RESTORE}, or delete it to accept the loss."
        )


def _damage(folder: Path, file: WindowFile) -> DamageError | None:
    with suppress(DamageError):  # committed, and about to be renamed
        read_file(folder / STAGING / file.name, file.checksum)
        return None
    try:
        read_file(folder / WINDOWS / file.name, file.checksum)
    except DamageError as error:
        return error
    return None


def _check_saved_states(catalogue: Catalogue) -> Iterator[str]:
    for path in filter(Path.exists, checkpoint_paths(catalogue.folder)):
        try:
            read_checkpoint(path)
        except DamageError as error:
            yield f"{path.relative_to(catalogue.folder)} is damaged: {error}. The next start rebuilds it."
    for path in sorted((catalogue.folder / REFERENCES).glob("*.arrow")):
        try:
            strip_checksum(read_file(path))
        except DamageError as error:
            if path.exists():
                yield f"{REFERENCES}/{path.name} is damaged: {error}. Restore it, or rebaseline."
