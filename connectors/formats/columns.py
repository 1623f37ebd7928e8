"""Reads a table's columns, among which may be a log's requests and responses, or objects as JSON text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors import limits
from driftkeel.connectors.formats.json_value import parse
from driftkeel.connectors.formats.records import open_objects, read_records
from driftkeel.connectors.logs.entries import KEYS, find_entry, may_hold_entries
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch
from driftkeel.connectors.tables import join
from driftkeel.connectors.values.cells import Origin, screen, tidy, to_python
from driftkeel.core.errors import InputError

ENTRIES = 2_048  # at a time, since each may hold many rows
NESTED = KEYS | {"eventMetadata", "data"}
LISTS = {
    "inputs",
    "outputs",
    "instances",
    "predictions",
    "dataframe_records",
    "data",
}  # as JSON text


def read_typed(table: pa.Table, options: ReadOptions, origin: Origin) -> Batch:
    """The rows of a typed table."""
    return unpack(tidy(table, options), options, origin)


def unpack(table: pa.Table, options: ReadOptions, origin: Origin) -> Batch:
    """The rows of a tidy table."""
    if not _is_log(table):
        return screen(open_objects(table, options), origin)
    options = options.once_respelled()
    return join(
        read_records(list(_records(table.slice(start, ENTRIES))), options, partial(_offset, origin, start))
        for start in range(0, table.num_rows, ENTRIES)
    )


def may_be_log(names: list[str]) -> bool:
    return may_hold_entries({name.partition(".")[0] for name in names})


def _offset(origin: Origin, start: int, row: int) -> str:
    return origin(start + row)


def _is_log(table: pa.Table) -> bool:
    """Tries the first row, and the first that hold JSON text where a payload could be."""
    if not may_be_log(table.column_names):
        return False
    rows = {0}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.string() and may_be_log([name]):
            opens = pc.is_in(pc.utf8_slice_codeunits(column, 0, 1), pa.array(["{", "["]))
            rows.update(pc.indices_nonzero(opens)[:64].to_pylist())
    return bool(table.num_rows) and any(map(find_entry, _records(table.take(sorted(rows)))))


def _records(table: pa.Table) -> Iterator[dict[str, Any]]:
    """The rows, with the objects that a log's entry has put together again from columns such as a.b."""
    paths = [
        name.split(".", limits.NESTING) if name.partition(".")[0] in NESTED else [name]
        for name in table.column_names
    ]
    for cells in zip(*map(to_python, table.columns), strict=True):
        record: dict[str, Any] = {}
        for path, cell in zip(paths, cells, strict=True):
            if cell is not None or len(path) == 1:
                _place(record, path, cell)
        yield record


def _place(record: dict[str, Any], path: list[str], cell: Any) -> None:
    for key in path[:-1]:
        if not isinstance(record.get(key), dict):
            record[key] = {}
        record = record[key]
    if (
        path[-1] in LISTS
        and path[0] != "captureData"
        and isinstance(cell, str)
        and cell.startswith(("[[", "[{"))
    ):
        with suppress(InputError):
            cell = parse(cell.encode())
    if record.get(path[-1]) is None:
        record[path[-1]] = cell
