"""Stores the settings that a folder's summaries depend on, and queues a rebuild when they change."""

import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from driftkeel.connectors.tables import concat
from driftkeel.core.errors import InputError
from driftkeel.monitor.analysis.settings import AnalysisSettings
from driftkeel.monitor.pipeline.mutes import Mute, without_windows
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.archive import REBUILDING, WINDOWS, Archive, list_files
from driftkeel.monitor.store.baselines import has_expired, stored_baseline
from driftkeel.monitor.store.catalogue import FILE_NAME, Catalogue
from driftkeel.monitor.store.catalogue_backup import restore
from driftkeel.monitor.store.checkpoints import write_summaries
from driftkeel.monitor.store.disk import decode_table, read_file, sync
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.row_ids import proven_spelling
from driftkeel.monitor.store.window_writer import QueuedFile

POSITION_LOST = "position-lost"  # while this file is there, the source of rows is not opened
TIMING = {"time", "timezone", "day_first", "time_numbers"}
# These change only what the detector makes of the summaries, so they may change though rows are gone.
TUNING = {"false_alarms", "min_effect", "holidays", "rules"}
WATCHED = {*AnalysisSettings.model_fields, *TIMING, "window", "missing", "label_default"} - TUNING


@dataclass(frozen=True)
class StoredSettings:
    generation: str  # new at each rebuild, so that an older checkpoint is never taken up
    settings: dict[str, Any]


def check_settings(folder: Path, settings: StreamSettings) -> None:
    """Raise the InputError with which the stream in `folder` would refuse `settings`. Changes nothing."""
    if (folder / FILE_NAME).exists():
        with closing(Catalogue(folder, read_only=True)) as catalogue:
            if catalogue.format and (old := catalogue.get("basis", StoredSettings)):
                _refuse_if_unsafe(catalogue, old, settings)


def record_settings(archive: Archive, settings: StreamSettings) -> str:
    """Store the settings and return their generation. If they have changed, queue a rebuild."""
    catalogue = archive.catalogue
    if old := catalogue.get("basis", StoredSettings):
        if not _changes(old, settings):
            return old.generation
        _refuse_if_unsafe(catalogue, old, settings)
    new = StoredSettings(uuid.uuid4().hex, _watched(settings))
    if old:
        _rebuild(archive, new, set(_changes(old, settings)), _needs_recut(old, settings), settings)
    else:
        _begin(archive, new, settings)
    return new.generation


def _watched(settings: StreamSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=WATCHED)


def _changes(old: StoredSettings, settings: StreamSettings) -> dict[str, str]:
    """Each setting that differs, with the change in words."""
    before = _watched(StreamSettings()) | old.settings
    return {
        name: f"{name} from {before[name]!r} to {value!r}"
        for name, value in _watched(settings).items()
        if value != before[name] and (name not in TIMING or settings.time or before["time"])
    }


def _needs_recut(old: StoredSettings, settings: StreamSettings) -> bool:
    # Which windows wait for labels is settled as they are sealed, so that too calls for cutting them anew.
    joins = old.settings["id"] is not None or settings.id is not None
    return bool(_changes(old, settings).keys() & {"window", *TIMING, *(("id", "target") if joins else ())})


def _refuse_if_unsafe(catalogue: Catalogue, old: StoredSettings, settings: StreamSettings) -> None:
    counters, changes, reason = catalogue.counters, _changes(old, settings), None
    remedy = "Put the setting back, or give the stream a new name to start afresh."
    deleted = f"retention has deleted {counters['expired_windows']:,} windows"
    if changes.keys() & {"id", "target"} and (counters["label_batches"] or counters["labels"]):
        reason = "the late labels that are stored belong to the old one"
    elif counters["expired_windows"] and _needs_recut(old, settings):
        reason = f"that needs all rows, and {deleted}"
    elif changes and has_expired(catalogue, stored_baseline(catalogue)):
        reason = f"that needs all rows since the baseline began, and {deleted}"
        remedy = "Put the setting back and run `driftkeel rebaseline`. It can be changed after that."
    elif changes.keys() & {"window", *TIMING} and isinstance(settings.window, timedelta):
        reason = _why_untimed(
            catalogue, settings, {} if changes.keys() & TIMING else proven_spelling(catalogue)
        )
    if reason:
        raise InputError(
            f"{catalogue.folder}: cannot change {', '.join(changes.values())}, because {reason}. {remedy}"
        )


def _why_untimed(catalogue: Catalogue, settings: StreamSettings, proven: dict[str, Any]) -> str | None:
    """Why the stored rows' times cannot be read under `settings`, or None if they can.

    A typo in `time` would otherwise put all stored rows in one window, and quarantine all that follow.
    """
    for place, table in _samples(catalogue):
        try:
            usable, _, rejects = RowTimes(settings, proven).screen(table)
        except InputError as error:
            return f"the stored times cannot be read: {str(error).rstrip('.')}"
        if len(rejects) > len(usable):
            return f"most rows of {place} would have no window: {rejects[0].reason}"
    return None


def _samples(catalogue: Catalogue) -> Iterator[tuple[str, pa.Table]]:
    """The first window and the last file's, or else the rows that are not sealed yet."""
    files = list_files(catalogue)
    for file in files[:1] + files[-1:]:
        with suppress(DamageError):
            place = f"{WINDOWS}/{file.name}"
            yield place, decode_windows(read_file(catalogue.folder / place))[0].table
    if not files:
        unsealed = "SELECT data FROM open_rows UNION ALL SELECT data FROM journal WHERE kind = 'rows'"
        with suppress(DamageError):
            if tables := [decode_table(data) for (data,) in catalogue.run(f"{unsealed} LIMIT 10")]:
                yield "the open window", concat(tables)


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
