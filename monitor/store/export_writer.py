"""Writes exported rows as one Parquet or CSV file."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from driftkeel.connectors.tables import concat
from driftkeel.core.columns.values import as_numbers, holds_numbers
from driftkeel.core.errors import InputError
from driftkeel.monitor.export_files import Format
from driftkeel.monitor.store.disk import decode_table, encode_table

GROUP_BYTES = 16 * 2**20
# What a spreadsheet would run, also after blanks. A signed number is not among that.
FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"  # noqa: RUF001
NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"


def write_tables(tables: Iterable[pa.Table], sink: IO[bytes], form: Format) -> int:
    """Write the tables as one file, and return the number of rows.

    They are spooled to a temporary file first, because a column's type is known only after the last table.
    """
    with tempfile.TemporaryFile() as spool:
        sample, sizes, rows = pa.table({}), [], 0
        for group in _groups(tables):
            sample = _sample(concat([sample, _sample(group)]))
            sizes.append(spool.write(encode_table(group)))
            rows += len(group)
        if not rows:
            raise InputError("No stored row is in that range. Retention may have deleted them.")
        spool.seek(0)
        groups = (concat([sample, decode_table(spool.read(size))]).slice(1) for size in sizes)
        _write((group.replace_schema_metadata() for group in groups), sink, form)
    return rows


def _groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    group, size = [], 0
    for table in filter(len, tables):
        group.append(table)
        if (size := size + table.nbytes) >= GROUP_BYTES:
            yield concat(group)
            group, size = [], 0
    if group:
        yield concat(group)


def _sample(table: pa.Table) -> pa.Table:
    """One row that needs the same types as the table. Of integers it has the largest, as floats may not."""

    def cell(column: pa.ChunkedArray) -> pa.ChunkedArray:
        present = column.drop_null() if column.null_count < len(column) else column
        largest = np.abs(as_numbers(present)).argmax() if pa.types.is_integer(column.type) else 0
        return present.take([largest])

    return pa.table(list(map(cell, table.columns)), names=table.column_names)


def _write(groups: Iterator[pa.Table], sink: IO[bytes], form: Format) -> None:
    groups = map(_for_spreadsheets, groups) if form == "csv" else groups
    first = next(groups)
    with (csv.CSVWriter if form == "csv" else pq.ParquetWriter)(sink, first.schema) as writer:
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that looks like a formula, so that a spreadsheet does not run it."""
    columns = [
        column if holds_numbers(column.type) or pa.types.is_temporal(column.type) else _as_plain_text(column)
        for column in table.columns
    ]
    return pa.table(columns, names=_as_plain_text(pa.array(table.column_names)).to_pylist())


def _as_plain_text(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    text = column.cast(pa.string())
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
