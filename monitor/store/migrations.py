"""Brings a folder of an earlier format up to date, in one transaction."""

from contextlib import suppress
from dataclasses import replace

import msgspec

from driftkeel.core.incident import Incident
from driftkeel.monitor.pipeline.baselines import Baseline
from driftkeel.monitor.store.catalogue import FORMAT, Catalogue
from driftkeel.monitor.store.checkpoints import readable_checkpoints
from driftkeel.monitor.store.errors import log
from driftkeel.monitor.store.incidents import read_entries, write_entries
from driftkeel.monitor.store.steps import last_step


class _Basis(msgspec.Struct):
    generation: str
    reference: str | None


class _Casebook(msgspec.Struct):
    incidents: list[Incident]


class _State(msgspec.Struct):
    casebook: _Casebook


def migrate(catalogue: Catalogue) -> None:
    if catalogue.format == FORMAT:
        return
    with catalogue.transaction():
        _from_format_1(catalogue)
        catalogue.run(f"PRAGMA user_version = {FORMAT}")
    log.info("%s was migrated from format %d to %d", catalogue.folder, catalogue.format, FORMAT)
    catalogue.format = FORMAT


def _from_format_1(catalogue: Catalogue) -> None:
    catalogue.run("ALTER TABLE incidents ADD COLUMN link BLOB")
    catalogue.run("CREATE TABLE summaries (only INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL)")
    if basis := catalogue.get("basis", _Basis):
        catalogue.put("baseline", Baseline(basis.reference))
        catalogue.put("configured reference", basis.reference)
        if catalogue.get("rebuilding", str) is None:
            _take_latest_words(catalogue, basis.generation)


def _take_latest_words(catalogue: Catalogue, generation: str) -> None:
    """Format 1 logged an incident when its state or severity changed, and showed the checkpoint's words."""
    for checkpoint in readable_checkpoints(catalogue.folder):
        if checkpoint.generation == generation and checkpoint.step <= last_step(catalogue):
            with suppress(msgspec.DecodeError):
                state = msgspec.msgpack.decode(checkpoint.analysis, type=_State)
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
