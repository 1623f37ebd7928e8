"""Queues the rebuild of a stream from its stored rows, when its settings change or its catalogue is lost."""

import uuid
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import msgspec

from driftkeel.monitor.pipeline.mutes import Mute, without_windows
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.archive import REBUILDING, WINDOWS, Archive, list_files
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.catalogue_backup import restore
from driftkeel.monitor.store.checkpoints import write_summaries
from driftkeel.monitor.store.disk import read_file, sync
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.row_ids import proven_spelling
from driftkeel.monitor.store.stored_settings import (
    TIMING,
    StoredSettings,
    changed_settings,
    needs_recut,
    refuse_if_unsafe,
    watched_values,
)
from driftkeel.monitor.store.window_writer import QueuedFile

POSITION_LOST = "position-lost"  # while this file is there, the source of rows is not opened


def record_settings(archive: Archive, settings: StreamSettings) -> str:
    """Store the settings and return their generation. If they have changed, queue a rebuild."""
    catalogue = archive.catalogue
    if old := catalogue.get("basis", StoredSettings):
        if not changed_settings(old, settings):
            return old.generation
        refuse_if_unsafe(catalogue, old, settings)
    new = StoredSettings(uuid.uuid4().hex, watched_values(settings))
    if old:
        _rebuild(archive, new, set(changed_settings(old, settings)), needs_recut(old, settings), settings)
    else:
        _begin(archive, new, settings)
    return new.generation


def _rebuild(
    archive: Archive, new: StoredSettings, changed: set[str], recut: bool, settings: StreamSettings
) -> None:
    catalogue, cause = archive.catalogue, ", ".join(sorted(changed))
    log.warning("%s: %s changed, so the stream is rebuilt from its stored rows", archive.folder, cause)
    if recut:
        _make_room(archive)
    with archive.change():
        catalogue.put("basis", new)
        proven = proven_spelling(catalogue)
        _queue(catalogue, new, _unseal(catalogue, archive, new) if recut else [])
        if recut and proven and not changed & TIMING:  # the first window alone may not prove it again
            catalogue.put("proven", proven)
            catalogue.put("windower", replace(Windower(settings).dump()[0], proven=proven))


def _begin(archive: Archive, new: StoredSettings, settings: StreamSettings) -> None:
    """Initialise a new catalogue. If the folder has windows, its catalogue was lost, and they are
    imported."""
    catalogue = archive.catalogue
    if orphans := _orphans(archive):
        log.warning(
            "%s: the catalogue is missing, so the stream is rebuilt from its stored rows", archive.folder
        )
        if settings.source.kind != "http":
            (archive.folder / POSITION_LOST).touch()
        _make_room(archive)
    with archive.change():
        catalogue.put("basis", new)
        catalogue.put("dropped", () if orphans else settings.drop)
        if orphans:
            restore(catalogue)
            _queue(catalogue, new, _import_orphans(catalogue, archive, new, orphans, settings))


def _make_room(archive: Archive) -> None:
    (archive.folder / REBUILDING).mkdir(exist_ok=True)
    sync(archive.folder)


def _queue(catalogue: Catalogue, new: StoredSettings, entries: list[journal.Entry]) -> None:
    journal.prepend(catalogue, [*entries, journal.Entry("rebuilt", 0, new.generation.encode())])
    catalogue.put("rebuilding", new.generation)
    catalogue.put("profiles", None)
    write_summaries(catalogue, None)


def _unseal(catalogue: Catalogue, archive: Archive, new: StoredSettings) -> list[journal.Entry]:
    """Journal entries that feed every stored window in again, with each accept after the rows that it
    followed."""
    accepts = deque(
        catalogue.run("SELECT rows_sealed, detail FROM steps WHERE kind = 'accept' ORDER BY number")
    )
    entries, rows = [], 0
    for file in list_files(catalogue):
        kept = f"{REBUILDING}/{new.generation}-{file.name}"
        archive.remove(file, keep_as=kept)
        if file.damaged:
            catalogue.count("rows", -file.row_count)
        else:
            entries.append(
                journal.Entry("file", file.row_count, msgspec.json.encode(QueuedFile(kept, file.checksum)))
            )
        rows += file.row_count
        while accepts and accepts[0][0] <= rows:
            entries.append(journal.Entry("accept", 0, accepts.popleft()[1]))
    open_rows = catalogue.run("SELECT 'rows', row_count, data FROM open_rows ORDER BY number")
    for table in "open_rows", "steps", "coverage", "row_ids", "label_arrivals":
        catalogue.run(f"DELETE FROM {table}")
    for name in "windower", "proven", "packed", "announced", "label clock":
        catalogue.put(name, None)
    counters = catalogue.counters
    catalogue.count("unanalysed_corrections", -counters["unanalysed_corrections"])
    catalogue.count("unnumbered_rows", counters["erased_rows"] - counters["unnumbered_rows"])
    if mutes := catalogue.get("mutes", list[Mute]):
        catalogue.put("mutes", without_windows(mutes))
    return entries + [journal.Entry(*row) for row in open_rows]


class _Orphan(NamedTuple):
    name: str
    first_window: int
    first_row: int
    rows: int
    columns: list[str]


def _orphans(archive: Archive) -> list[_Orphan]:
    """The readable window files in a folder that has lost its catalogue."""
    found = []
    for path in sorted((archive.folder / WINDOWS).glob("*.parquet")):
        try:
            windows = decode_windows(read_file(path))
        except DamageError as error:
            archive.set_aside_damaged(path, error)
            continue
        rows, columns = (
            sum(len(each.table) for each in windows),
            {n for each in windows for n in each.table.schema.names},
        )
        found.append(_Orphan(path.name, windows[0].number, windows[0].first_row, rows, sorted(columns)))
    return found


def _import_orphans(
    catalogue: Catalogue,
    archive: Archive,
    new: StoredSettings,
    orphans: list[_Orphan],
    settings: StreamSettings,
) -> list[journal.Entry]:
    """Journal entries that feed in the files of a lost catalogue.

    Windows before the first file count as expired, so that the others keep their numbers.
    """
    first, entries = orphans[0], []
    catalogue.put(
        "windower",
        replace(Windower(settings).dump()[0], windows=first.first_window, sealed_rows=first.first_row),
    )
    catalogue.count("expired_windows", first.first_window)
    for counter in "rows", "expired_rows":
        catalogue.count(counter, first.first_row)
    for orphan in orphans:
        kept = f"{REBUILDING}/{new.generation}-{orphan.name}"
        archive.move(f"{WINDOWS}/{orphan.name}", kept)
        catalogue.count("rows", orphan.rows)
        catalogue.run_many("REPLACE INTO column_names VALUES (?)", zip(orphan.columns))
        entries.append(journal.Entry("file", orphan.rows, msgspec.json.encode(QueuedFile(kept, None))))
    return entries
