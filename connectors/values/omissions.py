"""Tells a key that records leave out from one that they set to null.

A table has the keys of all its records, and holds a null in both cases. Without a mark, whether a window
lacks a column or has it empty would depend on where its batch ended.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import pyarrow as pa

from driftkeel.core.columns.values import as_numbers
from driftkeel.core.names import fold

KEY = b"driftkeel.omitted"


def find_omitted(table: pa.Table, record: Callable[[int], object]) -> set[str]:
    """The columns whose longest run of nulls is an omitted key. `record` gives what a row was read from."""
    columns = zip(table.column_names, table.columns, strict=True)
    return {name for name, column in columns if column.null_count and not _has(record(_in_gap(column)), name)}


def mark_omitted(table: pa.Table, names: Collection[str]) -> pa.Table:
    return table.replace_schema_metadata({KEY: "\n".join(sorted(map(fold, names)))}) if names else table


def marked(table: pa.Table) -> set[str]:
    """The folded names of the table's marked columns."""
    mark = (table.schema.metadata or {}).get(KEY)
    return set(mark.decode(errors="replace").split("\n")) if mark else set()


def drop_omitted(table: pa.Table) -> pa.Table:
    """The table without its mark, and without the marked columns that have no value in these rows."""
    if not (names := marked(table)):
        return table
    kept = [
        index
        for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True))
        if column.null_count < len(column) or fold(name) not in names
    ]
    return table.select(kept or [0]).replace_schema_metadata()


def _in_gap(column: pa.ChunkedArray) -> int:
    """The row in the middle of the longest run of nulls."""
    filled = np.concatenate([[-1], np.flatnonzero(as_numbers(column.is_valid())), [len(column)]])
    widest = np.diff(filled).argmax()
    return int(filled[widest] + filled[widest + 1]) // 2


def _has(record: object, name: str) -> bool:
    if not isinstance(record, Mapping):
        return False
    dots = (at for at, character in enumerate(name) if character == ".")
    return name in record or any(_has(record.get(name[:at]), name[at + 1 :]) for at in dots)
