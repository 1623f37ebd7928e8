"""Joins tables whose schemas differ, losing no value."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import pyarrow as pa

from driftkeel.connectors.source import Batch
from driftkeel.connectors.values.omissions import mark_omitted, marked
from driftkeel.core.columns.values import as_text, is_list
from driftkeel.core.names import fold


def concat(tables: Iterable[pa.Table]) -> pa.Table:
    """All rows, in order. Columns keep the order and spelling in which they first appear.

    A column that a table lacks is null there, and is marked as omitted. Differing types become the narrowest
    type that holds every value exactly, which at worst is text.
    """
    given = list(tables)
    parts = [table for table in given if table.num_rows]
    if len(parts) < 2:
        return parts[0] if parts else given[0] if given else pa.table({})
    schema, omitted = parts[0].schema, set[str]().union(*map(marked, parts))
    if all(part.schema.equals(schema) for part in parts):
        return mark_omitted(pa.concat_tables(parts), omitted)
    lengths = [part.num_rows for part in parts]
    columns = _align(parts)
    omitted |= {name for name, pieces in columns.items() if len(pieces) < len(parts)}
    nulls = cache(pa.nulls)  # one run of nulls serves every column that a table lacks
    return mark_omitted(
        pa.table({name: _join(pieces, lengths, nulls) for name, pieces in columns.items()}), omitted
    )


def join(batches: Iterable[Batch]) -> Batch:
    """The rows and the rejects of all batches."""
    parts = list(batches)
    return Batch(concat(part.table for part in parts), [reject for part in parts for reject in part.rejects])


def _align(tables: Sequence[pa.Table]) -> dict[str, dict[int, pa.ChunkedArray]]:
    """For each column, its piece in each table that has one. An exact name wins over another spelling."""
    columns: dict[str, dict[int, pa.ChunkedArray]] = {}
    spellings: dict[str, str] = {}
    for number, table in enumerate(tables):
        names = table.column_names
        taken = set(names)
        for name, piece in zip(names, table.columns, strict=True):
            if name not in columns:
                first = spellings.setdefault(fold(name), name)
                name = name if first in taken else first
                taken.add(name)
            columns.setdefault(name, {})[number] = piece
    return columns


def _join(
    pieces: dict[int, pa.ChunkedArray], lengths: Sequence[int], nulls: Callable[..., pa.Array]
) -> pa.ChunkedArray:
    filled = {number: piece for number, piece in pieces.items() if piece.null_count < len(piece)} or pieces
    kind = common_type({piece.type for piece in filled.values()})
    try:
        cast = {number: _cast(piece, kind) for number, piece in filled.items()}
    except pa.ArrowInvalid:  # such as an integer that no float holds
        kind = pa.string()
        cast = {number: _cast(piece, kind) for number, piece in filled.items()}
    chunks: list[pa.Array] = []
    for number, length in enumerate(lengths):
        chunks += cast[number].chunks if number in cast else [nulls(length, kind)]
    return pa.chunked_array(chunks, kind)


def common_type(kinds: set[pa.DataType]) -> pa.DataType:
    if len(kinds) == 1:
        return next(iter(kinds))
    if all(map(is_list, kinds)):
        items = common_type({kind.value_type for kind in kinds} - {pa.null()} or {pa.null()})
        return pa.list_(items)
    if all(pa.types.is_integer(kind) for kind in kinds):
        return pa.int64()
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds):
        return pa.float64()
    if all(pa.types.is_timestamp(kind) for kind in kinds) and len({not kind.tz for kind in kinds}) == 1:
        unit = max((kind.unit for kind in kinds), key=["s", "ms", "us", "ns"].index)
        return pa.timestamp(unit, "UTC" if any(kind.tz for kind in kinds) else None)
    return pa.string()


def _cast(piece: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if piece.type == kind:
        return piece
    if kind == pa.string() and (
        pa.types.is_floating(piece.type) or pa.types.is_integer(piece.type) or is_list(piece.type)
    ):
        text = as_text(piece)
        return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])
    return piece.cast(kind)
