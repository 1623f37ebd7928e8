"""The settings and reference that a folder's statistics rest on, and what follows when they change."""

import hashlib
import uuid
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from driftkeel.core.errors import InputError
from driftkeel.core.values import as_text
from driftkeel.monitor.analysis.settings import AnalysisSettings
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.archive import REBUILDING, WINDOWS, Archive, list_files
from driftkeel.monitor.store.catalogue import FILE_NAME, Catalogue
from driftkeel.monitor.store.disk import read_file, sync
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.sealer import OldFile
from driftkeel.monitor.windows.row_times import RowTimes

TIMING = {"time", "timezone", "day_first", "time_numbers"}
WATCHED = {*AnalysisSettings.model_fields, *TIMING, "window", "missing"}
FINGERPRINT_ROWS = 10_000


@dataclass(frozen=True)
class Basis:
    generation: str  # new at each rebuild, so that an older checkpoint is never taken up
    settings: dict[str, Any]
    reference: str | None


def check_settings(folder: Path, settings: StreamSettings) -> None:
    """Raise the InputError with which the stream in `folder` would refuse `settings`. Changes nothing."""
    if (folder / FILE_NAME).exists():
        with closing(Catalogue(folder, read_only=True)) as catalogue:
            if catalogue.format and (old := catalogue.get("basis", Basis)):
                _refuse_if_unsafe(catalogue, _changes(old, settings), settings)


def establish(
    catalogue: Catalogue, archive: Archive, settings: StreamSettings, reference: pa.Table | None
) -> Basis:
    """Record the basis. If it has changed, queue the rebuild, which the stream then works through."""
    old = catalogue.get("basis", Basis)
    changes, fingerprint = _changes(old, settings) if old else {}, _fingerprint(reference)
    if old and fingerprint != old.reference:
        changes["reference"] = "the reference"
    if old and not changes:
        return old
    _refuse_if_unsafe(catalogue, changes, settings)
    basis = Basis(uuid.uuid4().hex, _watched(settings), fingerprint)
    _commit(catalogue, archive, old, basis, set(changes))
    return basis


def _fingerprint(table: pa.Table | None) -> str | None:
    """Of the values, and not of how this version of Arrow happens to lay them out."""
    if table is None:
        return None
    sample = table.take(np.arange(0, len(table), len(table) // FINGERPRINT_ROWS + 1))
    cells = [len(table), table.column_names, [as_text(column).to_pylist() for column in sample.columns]]
    return hashlib.sha256(msgspec.json.encode(cells)).hexdigest()


def _watched(settings: StreamSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=WATCHED)


def _changes(old: Basis, settings: StreamSettings) -> dict[str, str]:
    """Each setting that differs, with the change in words."""
    before = _watched(StreamSettings()) | old.settings
    return {
        name: f"{name} from {before[name]!r} to {value!r}"
        for name, value in _watched(settings).items()
        if value != before[name] and (name not in TIMING or settings.time or before["time"])
    }


def _refuse_if_unsafe(catalogue: Catalogue, changes: dict[str, str], settings: StreamSettings) -> None:
    counters, reason = catalogue.counters, None
    if changes.keys() & {"id", "target"} and (counters["label_batches"] or counters["labels"]):
        reason = "the late labels that are stored belong to the old one"
    elif changes and counters["expired_windows"]:
        reason = f"that needs all rows, and retention has deleted {counters['expired_windows']:,} windows"
    elif changes.keys() & {"window", *TIMING} and isinstance(settings.window, timedelta):
        reason = _why_untimed(catalogue, settings)
    if reason:
        raise InputError(
            f"{catalogue.folder}: cannot change {', '.join(changes.values())}, because {reason}. "
            "Put the setting back, or give the stream a new name to start afresh."
        )


def _why_untimed(catalogue: Catalogue, settings: StreamSettings) -> str | None:
    """A slip in `time` must not send every stored row to the quarantine."""
    files = list_files(catalogue)
    for file in files[:1] + files[-1:]:
        try:
            table = decode_windows(read_file(catalogue.folder / WINDOWS / file.name))[0].table
            usable, _, rejects = RowTimes(settings).screen(table)
        except DamageError:
            continue
        except InputError as error:
            return f"the stored times cannot be read: {str(error).rstrip('.')}"
        if len(rejects) > len(usable):
            return f"most rows of {WINDOWS}/{file.name} would have no window: {rejects[0].reason}"
    return None


def _commit(
    catalogue: Catalogue, archive: Archive, old: Basis | None, basis: Basis, changed: set[str]
) -> None:
    # Which windows wait for labels is settled as they are sealed, so that too calls for cutting them anew.
    joins = any(each.settings["id"] is not None for each in (old, basis) if each)
    recut = changed & ({"window", *TIMING, "id", "target"} if joins else {"window", *TIMING})
    orphans = [] if old else _orphans(archive)
    if changed or orphans:
        cause = f"{', '.join(sorted(changed))} changed" if changed else "the catalogue is missing"
        log.warning("%s: %s, so the stream is rebuilt from its stored rows", archive.folder, cause)
    if recut or orphans:
        (archive.folder / REBUILDING).mkdir(exist_ok=True)
        sync(archive.folder)
    with archive.change():
        catalogue.put("basis", basis)
        if changed or orphans:
            entries = (
                _unseal(catalogue, archive, basis) if recut else _adopt(catalogue, archive, basis, orphans)
            )
            journal.prepend(catalogue, [*entries, journal.Entry("rebuilt", 0, basis.generation.encode())])
            catalogue.put("rebuilding", basis.generation)
            catalogue.put("profiles", None)


def _unseal(catalogue: Catalogue, archive: Archive, basis: Basis) -> list[journal.Entry]:
    """Turn every window back into input, with each accept after the rows that it followed."""
    accepts = deque(
        catalogue.run("SELECT rows_sealed, detail FROM steps WHERE kind = 'accept' ORDER BY number")
    )
    entries, rows = [], 0
    for file in list_files(catalogue):
        kept = f"{REBUILDING}/{basis.generation}-{file.name}"
        archive.remove(file, keep_as=kept)
        if file.damaged:
            catalogue.count("rows", -file.row_count)
        else:
            entries.append(
                journal.Entry("file", file.row_count, msgspec.json.encode(OldFile(kept, file.checksum)))
            )
        rows += file.row_count
        while accepts and accepts[0][0] <= rows:
            entries.append(journal.Entry("accept", 0, accepts.popleft()[1]))
    open_rows = catalogue.run("SELECT 'rows', row_count, data FROM open_rows ORDER BY number")
    for table in "open_rows", "steps", "coverage", "awaited":
        catalogue.run(f"DELETE FROM {table}")
    for name in "windower", "proven", "packed", "announced":
        catalogue.put(name, None)
    return entries + [journal.Entry(*row) for row in open_rows]


def _orphans(archive: Archive) -> list[tuple[str, int]]:
    """The name and row count of each readable window file in a folder that has lost its catalogue."""
    found = []
    for path in sorted((archive.folder / WINDOWS).glob("*.parquet")):
        try:
            found.append((path.name, sum(len(window.table) for window in decode_windows(read_file(path)))))
        except DamageError as error:
            archive.set_aside_damaged(path, error)
    return found


def _adopt(
    catalogue: Catalogue, archive: Archive, basis: Basis, orphans: list[tuple[str, int]]
) -> list[journal.Entry]:
    entries = []
    for name, rows in orphans:
        kept = f"{REBUILDING}/{basis.generation}-{name}"
        archive.move(f"{WINDOWS}/{name}", kept)
        catalogue.count("rows", rows)
        entries.append(journal.Entry("file", rows, msgspec.json.encode(OldFile(kept, None))))
    return entries
