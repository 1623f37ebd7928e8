"""Brings a folder of an earlier format up to date, in one transaction."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from driftkeel.core.incident import Incident
from driftkeel.monitor.pipeline.baselines import Baseline
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.archive import Archive, list_files
from driftkeel.monitor.store.catalogue import FORMAT, Catalogue, read_sql
from driftkeel.monitor.store.checkpoints import readable_checkpoints
from driftkeel.monitor.store.errors import log
from driftkeel.monitor.store.incidents import read_entries, write_entries
from driftkeel.monitor.store.label_waits import LabelWaits
from driftkeel.monitor.store.retention_clock import RetentionClock
from driftkeel.monitor.store.row_ids import RowIdIndex
from driftkeel.monitor.store.steps import last_step


class _Format1Settings(msgspec.Struct):
    generation: str
    reference: str | None
    settings: dict[str, Any]


class _Format1Incidents(msgspec.Struct):
    incidents: list[Incident]


class _Format1State(msgspec.Struct):
    casebook: _Format1Incidents


def migrate(archive: Archive) -> None:
    catalogue = archive.catalogue
    if catalogue.format == FORMAT:
        return
    archive.schema.renew()
    with catalogue.transaction():
        _from_format_1(catalogue)
        _number_labels(archive)
        catalogue.run(f"PRAGMA user_version = {FORMAT}")
    log.info("%s was migrated from format %d to %d", catalogue.folder, catalogue.format, FORMAT)
    catalogue.format = FORMAT


def _from_format_1(catalogue: Catalogue) -> None:
    catalogue.run("ALTER TABLE incidents ADD COLUMN link BLOB")
    catalogue.run("CREATE TABLE summaries (only INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL)")
    if basis := catalogue.get("basis", _Format1Settings):
        catalogue.put("baseline", Baseline(basis.reference))
        catalogue.put("configured reference", basis.reference)
        if catalogue.get("rebuilding", str) is None:
            _take_latest_text(catalogue, basis.generation)


def _number_labels(archive: Archive) -> None:
    """Rebuild the label tables. Format 1 kept one label for each id, and indexed only unlabelled rows."""
    catalogue, age = archive.catalogue, RetentionClock(archive.catalogue)()
    catalogue.run("DROP TABLE awaited")
    catalogue.run("ALTER TABLE labels RENAME TO old_labels")
    for statement in read_sql("labels").split(";"):
        catalogue.run(statement)
    if (
        (basis := catalogue.get("basis", _Format1Settings))
        and basis.settings["id"]
        and basis.settings["target"]
    ):
        kept = {name: value for name, value in basis.settings.items() if name in StreamSettings.model_fields}
        _index_rows(archive, StreamSettings(**kept), age)
    matched = "EXISTS (SELECT 1 FROM row_ids r WHERE r.id = old_labels.id)"
    old = f"SELECT NULL, id, 0, value, NULL, {matched}, batch, ?, ? FROM old_labels ORDER BY batch"
    catalogue.run(f"INSERT INTO labels {old}", catalogue.counters["rows"], age)
    catalogue.run("DROP TABLE old_labels")
    catalogue.count("received_labels", catalogue.value("SELECT count(*) FROM labels"))
    catalogue.count("unmatched_labels", catalogue.value("SELECT count(*) FROM labels WHERE NOT matched"))


def _index_rows(archive: Archive, settings: StreamSettings, age: float) -> None:
    catalogue = archive.catalogue
    row_ids, waits = RowIdIndex(catalogue, settings), LabelWaits(catalogue, settings)
    for window in (window for file in list_files(catalogue) for window in archive.read(file)):
        rows = row_ids.unlabelled(window.table, window.first_row)
        row_ids.add(window.number, rows, [0] * len(rows.ids))
    for number, end in catalogue.run("SELECT window_number, end_time FROM coverage ORDER BY 1"):
        catalogue.run(
            "UPDATE coverage SET end_time = ? WHERE window_number = ?", waits.clock(end, age), number
        )


def _take_latest_text(catalogue: Catalogue, generation: str) -> None:
    """Copy each incident's latest text from the checkpoint to the log.

    Format 1 logged an incident only when its state or severity changed, and showed the checkpoint's text.
    """
    for checkpoint in readable_checkpoints(catalogue.folder):
        if checkpoint.generation == generation and checkpoint.step <= last_step(catalogue):
            with suppress(msgspec.DecodeError):
                state = msgspec.msgpack.decode(checkpoint.analysis, type=_Format1State)
                shown = {_status(incident): incident for incident in state.casebook.incidents}
                entries = read_entries(catalogue)
                write_entries(
                    catalogue,
                    (replace(e, incident=shown.get(_status(e.incident), e.incident)) for e in entries),
                )
                catalogue.put("announced", max(catalogue.get("announced", int) or 0, checkpoint.step))
                return


def _status(incident: Incident) -> tuple[object, ...]:
    return incident.id, incident.opened_at_row, incident.state, incident.severity, incident.closed_at_row
