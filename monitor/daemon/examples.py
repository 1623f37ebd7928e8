"""Picks a few stored rows that illustrate an incident."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.tables import concat
from driftkeel.core.arrays import Mask
from driftkeel.core.columns.values import as_numbers, as_text
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.names import find
from driftkeel.core.wording import segment_words
from driftkeel.monitor.daemon.worker import StreamWorker

ROWS, COLUMNS, CHARACTERS = 10, 12, 200
MOST_SEARCHED = 200_000  # rows


@dataclass(frozen=True)
class Examples:
    description: str
    columns: list[str]
    rows: list[list[str | None]]


def examples(worker: StreamWorker, incident_id: int) -> Examples:
    with worker.borrow() as stream:
        incident = next((each for each in stream.report().incidents if each.id == incident_id), None)
        if incident is None:
            raise InputError(f"Incident {incident_id} does not exist.")
        predicted = stream.report().prediction
        table, conditions = _search(stream.export(incident_id), incident)
    settings, segment = worker.settings, incident.segment
    wanted = [*incident.features[:4], segment and segment.column, settings.target, predicted]
    wanted += [settings.id, *settings.time, *table.column_names[:COLUMNS]]
    found = (find(name, table.column_names) for name in wanted if name)
    names = list(dict.fromkeys(filter(None, found)))[:COLUMNS]
    cells = [[text and text[:CHARACTERS] for text in as_text(table[name]).to_pylist()] for name in names]
    width = f", in {len(names)} of their {table.num_columns:,} columns" * (len(names) < table.num_columns)
    description = f"{len(table)} of the incident's rows{conditions}{width}."
    return Examples(description, names, [list(row) for row in zip(*cells, strict=True)])


def _search(tables: Iterable[pa.Table], incident: Incident) -> tuple[pa.Table, str]:
    """Rows that show the fault, or else any of the incident's; and the phrase that says which they are."""
    # The fault may have begun late in its first window.
    early = incident.after.from_row - incident.onset_row if incident.after else 0
    showing: list[pa.Table] = []
    searched, plain, conditions = 0, None, ""
    for table in filter(len, tables):
        if plain is None or searched <= early:
            plain = table[-ROWS:]
        if searched >= early:
            chosen, conditions = _shows(table, incident)
            showing.append(table.filter(chosen)[-ROWS:])
        searched += len(table)
        if sum(map(len, showing)) >= ROWS or searched > early + MOST_SEARCHED:
            break
    if plain is None:
        raise InputError("None of this incident's rows is stored. Retention may have deleted them.")
    return (concat(showing)[:ROWS], conditions) if any(map(len, showing)) else (plain, "")


def _shows(table: pa.Table, incident: Incident) -> tuple[Mask, str]:
    chosen, words = np.ones(len(table), np.bool_), []
    if segment := incident.segment:
        for condition in filter(None, [segment, segment.also]):
            chosen &= _among(table, condition.column, [condition.value])
        words.append(segment_words(segment))
    if comparison := incident.comparison:
        name = comparison.column
        if values := [each.label for each in comparison.highlights if each.exact]:
            chosen &= _among(table, name, values)
            words.append(f"{name} is {' or '.join(values)}")
        elif comparison.bins[-1:] == ["missing"] and comparison.after[-1] > 2 * comparison.before[-1]:
            own = find(name, table.column_names)
            chosen &= own is None or np.asarray(as_text(table[own]).is_null())
            words.append(f"{name} is missing")
    return chosen, f" where {' and '.join(words)}" if words else ""


def _among(table: pa.Table, column: str, values: list[str]) -> Mask:
    if (name := find(column, table.column_names)) is None:
        return np.zeros(len(table), np.bool_)
    spelt = np.asarray(pc.is_in(as_text(table[name]), pa.array(values)))
    numbers = as_numbers(pa.array(values), bare=True)
    equal = np.isclose(as_numbers(table[name], bare=True)[:, None], numbers, rtol=1e-11, atol=0).any(axis=1)
    return np.asarray(spelt | equal)
