"""The settings and reference that a folder's statistics rest on, and what follows when they change."""

import uuid
import zlib
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from driftkeel.connectors.files import read_table
from driftkeel.core.errors import InputError
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.analysis.settings import AnalysisSettings
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.archive import REBUILDING, WINDOWS, Archive, list_files
from driftkeel.monitor.store.catalogue import FILE_NAME, Catalogue
from driftkeel.monitor.store.disk import decode_table, encode_table, read_file, replace_file, sync
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.sealer import OldFile

TIMING = {"time", "timezone", "day_first", "time_numbers"}
WATCHED = {*AnalysisSettings.model_fields, *TIMING, "window", "missing", "reference"}


@dataclass(frozen=True)
class Basis:
    generation: str  # new at each rebuild, so that an older checkpoint is never taken up
    settings: dict[str, Any]
    reference: int | None  # the checksum of the folder's copy

    def reference_path(self, folder: Path) -> Path:
        return folder / f"reference-{self.reference}.arrow"

    def read_reference(self, folder: Path) -> pa.Table:
        """Raises DamageError."""
        return decode_table(read_file(self.reference_path(folder)))


def check_settings(folder: Path, settings: StreamSettings) -> None:
    """Raise the InputError with which the stream in `folder` would refuse `settings`. Changes nothing."""
    if (folder / FILE_NAME).exists():
        with closing(Catalogue(folder, read_only=True)) as catalogue:
            if catalogue.format and (old := catalogue.get("basis", Basis)):
                _refuse_if_unsafe(catalogue, old, settings, _changed(old, settings))


def establish(
    catalogue: Catalogue, archive: Archive, settings: StreamSettings, reference: pa.Table | None
) -> Basis:
    """Record the basis. If it has changed, queue the rebuild, which the stream then works through."""
    old = catalogue.get("basis", Basis)
    changed = _changed(old, settings) if old else set()
    if reference is None and settings.reference and (old is None or "reference" in changed):
        reference = read_table(settings.reference, settings).table
    copy = None if reference is None else encode_table(reference.combine_chunks())
    checksum = _checksum(copy) if copy else old.reference if old and "reference" not in changed else None
    changed.discard("reference")
    if old and checksum != old.reference:
        changed.add("reference")
    basis = Basis(old.generation if old and not changed else uuid.uuid4().hex, _watched(settings), checksum)
    if basis == old:
        return basis
    if old:
        _refuse_if_unsafe(catalogue, old, settings, changed, reference_known=True)
    if copy:
        Analysis(settings, settings.time).learn_reference(reference)  # so that a useless one changes nothing
        replace_file(basis.reference_path(archive.folder), copy)
    _commit(catalogue, archive, old, basis, changed)
    return basis


def _checksum(copy: bytes) -> int:
    return zlib.adler32(copy)  # A CRC of bytes that end in their own CRC says little.


def _watched(settings: StreamSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=WATCHED)


def _changed(old: Basis, settings: StreamSettings) -> set[str]:
    before = _watched(StreamSettings()) | old.settings
    changed = {name for name, value in _watched(settings).items() if value != before[name]}
    return changed if settings.time or before["time"] else changed - TIMING


def _refuse_if_unsafe(
    catalogue: Catalogue,
    old: Basis,
    settings: StreamSettings,
    changed: set[str],
    reference_known: bool = False,
) -> None:
    counters = catalogue.counters
    if joined := changed & {"id", "target"} if counters["label_batches"] or counters["labels"] else None:
        changed, reason = joined, "the late labels that are stored belong to the old one"
    elif counters["expired_windows"] and (changed if reference_known else changed - {"reference"}):
        reason = f"it needs a rebuild from all rows, and retention has deleted {counters['expired_windows']:,} windows"
    else:
        return
    now = _watched(settings)
    steps = ", ".join(f"{name} from {old.settings.get(name)!r} to {now[name]!r}" for name in sorted(changed))
    raise InputError(
        f"{catalogue.folder}: cannot change {steps}, because {reason}. "
        "Put the setting back, or give the stream a new name to start afresh."
    )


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
        if old and old.reference not in (None, basis.reference):
            archive.move(old.reference_path(archive.folder).name, None)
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
