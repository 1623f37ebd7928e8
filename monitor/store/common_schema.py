"""A Parquet file without rows, whose types hold the values of every window.

pandas and Arrow read a folder with the schema of its first file. This file sorts first, and exists only once
two windows differ. It has no suffix, so that `*.parquet` names the windows alone.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from driftkeel.connectors.tables import common_type
from driftkeel.monitor.store.disk import sync

NAME = "0-schema"
STORED_AS = {pa.time32("s"): pa.time32("ms"), pa.date64(): pa.date32()}
UNREADABLE = (pa.ArrowException, OSError)

Types = dict[str, pa.DataType]


class CommonSchema:
    """Widens the schema file as windows bring new columns and types."""

    def __init__(self, windows: Path, staging: Path) -> None:
        self._folder, self._staging = windows, staging
        self._types: Types = {}
        self._schema: pa.Schema | None = None  # None until it is needed

    def include(self, table: pa.Table) -> None:
        """Widen the schema to hold `table`. Call it before the table's file is written."""
        if self._schema is None:
            self._load()
        if not table.schema.equals(self._schema):
            self._widen(table)

    def renew(self) -> None:
        """Derive the schema again from all files, as after a column was removed from them."""
        (self._folder / NAME).unlink(missing_ok=True)
        self._set({})
        for path in self._files():
            with suppress(*UNREADABLE):
                if not self._types or not pq.read_schema(path).equals(self._schema):
                    self._widen(pq.ParquetFile(path).read())

    def _load(self) -> None:
        self._set({})
        for path in [self._folder / NAME, *sorted(self._folder.glob("*.parquet"))]:
            with suppress(*UNREADABLE):
                schema = pq.read_schema(path)
                return self._set(dict(zip(schema.names, schema.types, strict=True)))
        return None

    def _widen(self, table: pa.Table) -> None:
        before, types = self._types, dict(self._types)
        own = dict(zip(table.column_names, map(_as_stored, table.columns), strict=True))
        for name, column in own.items():
            types[name] = _holding(types.get(name, pa.null()), column)
        changed = {
            name: kind for name, kind in types.items() if before.get(name, kind) not in (kind, pa.null())
        }
        types |= dict.fromkeys(self._misfits(changed), pa.string())
        alike = types == before == {name: column.type for name, column in own.items()}
        if before and not alike and (types != before or not (self._folder / NAME).exists()):
            self._write(types)
        self._set(types)

    def _misfits(self, types: Types) -> Iterator[str]:
        """The stored columns that these types cannot hold, such as long integers as floats."""
        floats = [name for name, kind in types.items() if kind == pa.float64()]
        for path in self._files() if floats else ():
            with suppress(*UNREADABLE):
                file = pq.ParquetFile(path)
                wide = {field.name for field in file.schema_arrow if field.type in (pa.int64(), pa.uint64())}
                table = file.read([name for name in floats if name in wide])
                for name, column in zip(table.column_names, table.columns, strict=True):
                    if not _fits(column, pa.float64()):
                        yield name

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.parquet")) + sorted(self._staging.glob("*.parquet"))

    def _set(self, types: Types) -> None:
        self._types, self._schema = types, pa.schema(types)

    def _write(self, types: Types) -> None:
        draft = self._staging / NAME
        pq.ParquetWriter(draft, pa.schema(types)).close()
        sync(draft)
        draft.replace(self._folder / NAME)
        sync(self._folder)


def _as_stored(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in the time unit in which Parquet stores it."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.unit == "s":
        return column.cast(pa.timestamp("ms", kind.tz))
    return column.cast(STORED_AS[kind], safe=False) if kind in STORED_AS else column


def _holding(kind: pa.DataType, column: pa.ChunkedArray) -> pa.DataType:
    if kind == column.type:
        return kind
    common = common_type({kind, column.type} - {pa.null()})
    return common if _fits(column, common) else pa.string()


def _fits(column: pa.ChunkedArray, kind: pa.DataType) -> bool:
    try:
        column.cast(kind)
    except pa.ArrowException:
        return False
    return True
