"""Encodes one window, or several consecutive ones, as a Parquet file whose metadata lists them."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from driftkeel.connectors.tables import concat
from driftkeel.core.columns.values import is_list
from driftkeel.core.errors import InputError
from driftkeel.core.names import find
from driftkeel.core.window import Window
from driftkeel.monitor.store.errors import DamageError

KEY = b"driftkeel"


class _Entry(msgspec.Struct):
    number: int
    first_row: int
    rows: int
    start: float | None
    end: float | None
    schema: int | None  # where it differs from the file's, its place in `schemas`


class _Contents(msgspec.Struct):
    windows: list[_Entry]
    schemas: list[bytes]


def encode_windows(windows: Sequence[Window]) -> pa.Buffer:
    return encode_parquet(file_table(windows))


def file_table(windows: Sequence[Window]) -> pa.Table:
    table = _writable(concat(window.table for window in windows))
    schemas: dict[bytes, int] = {}
    entries = []
    for window in windows:
        own = window.table.schema
        place = (
            None if own == table.schema else schemas.setdefault(own.serialize().to_pybytes(), len(schemas))
        )
        entries.append(
            _Entry(window.number, window.first_row, len(window.table), window.start, window.end, place)
        )
    return table.replace_schema_metadata({KEY: msgspec.json.encode(_Contents(entries, list(schemas)))})


def decode_windows(data: bytes) -> list[Window]:
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        contents = msgspec.json.decode((table.schema.metadata or {}).get(KEY, b""), type=_Contents)
    except (pa.ArrowException, OSError, msgspec.DecodeError):
        raise DamageError("it is not a whole file of windows") from None
    schemas = [pa.ipc.read_schema(pa.py_buffer(schema)) for schema in contents.schemas]
    table, offset, windows = table.replace_schema_metadata(), 0, []
    for entry in contents.windows:
        rows = table.slice(offset, entry.rows)
        rows = rows if entry.schema is None else _restore(rows, schemas[entry.schema])
        windows.append(Window(entry.number, entry.first_row, rows, entry.start, entry.end))
        offset += entry.rows
    return windows


def can_share_file(windows: Sequence[Window]) -> bool:
    """Whether each window can get its own types and values back from one table that holds them all."""
    with suppress(pa.ArrowException, KeyError):
        table, offset = concat(window.table for window in windows), 0
        kinds = dict(zip(table.schema.names, table.schema.types, strict=True))
        for window in windows:
            changed = [field.name for field in window.table.schema if kinds.get(field.name) != field.type]
            own = window.table.select(changed)
            if changed and not _restore(table.slice(offset, len(own)), own.schema).equals(own):
                return False
            offset += len(own)
        return True
    return False


def check_storable(table: pa.Table) -> None:
    """Raise InputError for a table that could be acknowledged but never sealed."""
    if len(set(table.column_names)) < table.num_columns:
        raise InputError("Two columns have the same name.")
    try:
        encode_parquet(_writable(table.slice(0, 1)))
        for column in table.slice(0, 1).columns:
            plain = column.combine_chunks().flatten() if is_list(column.type) else column
            plain.cast(pa.string())  # as a change of type would, which an unknown time zone fails
    except (pa.ArrowException, OSError):
        nested = [f"{field.name!r} ({field.type})" for field in table.schema if not _is_plain(field.type)]
        raise InputError(
            f"One of these columns has a type that cannot be stored: {', '.join(nested)}."
        ) from None


def _writable(table: pa.Table) -> pa.Table:
    """Parquet counts time in milliseconds at least. Seconds too wild for that are stored as integers."""
    for index, kind in enumerate(table.schema.types):
        if pa.types.is_timestamp(kind) and kind.unit == "s":
            try:
                table.column(index).cast(pa.timestamp("ms", kind.tz))
            except pa.ArrowInvalid:
                table = table.set_column(
                    index, table.column_names[index], table.column(index).cast(pa.int64())
                )
    return table


def _is_plain(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.string())


def _restore(table: pa.Table, schema: pa.Schema) -> pa.Table:
    names = table.column_names
    columns = [table[find(field.name, names) or field.name] for field in schema]
    return pa.table(
        [
            pa.nulls(len(column), field.type) if column.null_count == len(column) else column.cast(field.type)
            for column, field in zip(columns, schema, strict=True)
        ],
        schema=schema,
    )


def encode_parquet(table: pa.Table) -> pa.Buffer:
    # Dictionaries and statistics triple the time that a column of floats takes, and save it nothing.
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="snappy", use_dictionary=False, write_statistics=False)
    return sink.getvalue()
