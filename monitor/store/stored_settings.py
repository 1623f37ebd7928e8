"""The settings that a folder's summaries depend on, and which changes to them must be refused."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftkeel.connectors.tables import concat
from driftkeel.core.errors import InputError
from driftkeel.monitor.analysis.settings import AnalysisSettings
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.archive import WINDOWS, list_files
from driftkeel.monitor.store.baselines import has_expired, stored_baseline
from driftkeel.monitor.store.catalogue import FILE_NAME, Catalogue
from driftkeel.monitor.store.disk import decode_table, read_file
from driftkeel.monitor.store.errors import DamageError
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.row_ids import proven_spelling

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
                refuse_if_unsafe(catalogue, old, settings)


def watched_values(settings: StreamSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=WATCHED)


def changed_settings(old: StoredSettings, settings: StreamSettings) -> dict[str, str]:
    """Each setting that differs, with the change in words."""
    before = watched_values(StreamSettings()) | old.settings
    return {
        name: f"{name} from {before[name]!r} to {value!r}"
        for name, value in watched_values(settings).items()
        if value != before[name] and (name not in TIMING or settings.time or before["time"])
    }


def needs_recut(old: StoredSettings, settings: StreamSettings) -> bool:
    # Which windows wait for labels is settled as they are sealed, so that too calls for cutting them anew.
    joins = old.settings["id"] is not None or settings.id is not None
    return bool(
        changed_settings(old, settings).keys() & {"window", *TIMING, *(("id", "target") if joins else ())}
    )


def refuse_if_unsafe(catalogue: Catalogue, old: StoredSettings, settings: StreamSettings) -> None:
    counters, changes, reason = catalogue.counters, changed_settings(old, settings), None
    remedy = "Put the setting back, or give the stream a new name to start afresh."
    deleted = f"retention has deleted {counters['expired_windows']:,} windows"
    if changes.keys() & {"id", "target"} and (counters["label_batches"] or counters["labels"]):
        reason = "the late labels that are stored belong to the old one"
    elif counters["expired_windows"] and needs_recut(old, settings):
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
