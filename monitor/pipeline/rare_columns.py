"""Keeps a stream's windows narrow when its rows bring ever new keys, as {"items": {"sku123": 1}} does."""

import json
from collections.abc import Callable, Collection

import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.limits import RARE_AFTER_COLUMNS
from driftkeel.connectors.values.cells import to_json, to_python
from driftkeel.connectors.values.omissions import mark_omitted, marked
from driftkeel.core.names import fold

RARE = "(rare columns)"
REASON = f"holds, as JSON, the rare columns that came after the first {RARE_AFTER_COLUMNS:,}"
TELLING_ROWS = 20  # fewer cannot show that a column is common


def gather_rare(table: pa.Table, known: Collection[str], wanted: Collection[str]) -> pa.Table:
    """The table, with the rare columns that are new and past the limit as one column of JSON objects.

    `known` and `wanted` are folded names: those that the stream has had, and those that its settings name.
    """
    room = max(RARE_AFTER_COLUMNS - len(known), 0)
    names, rows = table.column_names, len(table)
    new = [at for at, name in enumerate(map(fold, names)) if name not in known and name not in wanted]
    if len(new) <= room:
        return table
    columns, telling = table.columns, rows >= TELLING_ROWS or not known
    new.sort(key=lambda at: columns[at].null_count)
    rare = {at for at in new[room:] if not (telling and 2 * columns[at].null_count <= rows)}
    if not rare:
        return table
    rare |= {at for at, name in enumerate(names) if name == RARE}
    records: list[dict[str, object]] = [{} for _ in range(rows)]
    for at in sorted(rare):
        filled = pc.indices_nonzero(columns[at].is_valid())
        for row, value in zip(filled.to_pylist(), to_python(columns[at].take(filled)), strict=True):
            records[row][names[at]] = value
    kept = {name: columns[at] for at, name in enumerate(names) if at not in rare}
    omitted = marked(table) & set(map(fold, kept))
    return mark_omitted(pa.table(kept | {RARE: _as_text(records)}), omitted | {RARE})


def without_rare(table: pa.Table, unwanted: Callable[[str], bool]) -> pa.Table:
    """The table without the `unwanted` ones among its rare columns."""
    if (at := table.schema.get_field_index(RARE)) < 0:
        return table
    records = (_record(text) for text in table.column(at).to_pylist())
    kept = [{name: value for name, value in record.items() if not unwanted(name)} for record in records]
    return table.set_column(at, RARE, _as_text(kept))


def _record(text: object) -> dict[str, object]:
    """A sender may have used the column's name for something else."""
    try:
        return dict(json.loads(text or "{}"))  # type: ignore[arg-type]
    except (ValueError, TypeError, RecursionError):
        return {RARE: text}


def _as_text(records: list[dict[str, object]]) -> pa.Array:
    return pa.array([to_json(record) if record else None for record in records], pa.string())
