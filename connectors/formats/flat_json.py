"""The quick way through many flat JSON objects whose fields keep their types."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import NoneType

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from driftkeel.connectors import limits
from driftkeel.connectors.formats.records import ARROW_TYPES
from driftkeel.connectors.values.numerals import EXACT_INTEGERS
from driftkeel.connectors.values.omissions import find_omitted, mark_omitted
from driftkeel.core.names import fold

SAMPLE = 64
WORTHWHILE = 4 * SAMPLE
PIECE_BYTES = 3 * 2**18


def parse_flat(lines: Sequence[bytes]) -> pa.Table | None:
    """A row for each line, or None unless that is just what reading them one by one would give.

    Arrow's parser is held to the types of a sample. Left to itself, it would turn text into timestamps and
    round long integers.
    """
    schema = _sample_schema(lines) if len(lines) >= WORTHWHILE else None
    if schema is None or len(lines) * len(schema) > limits.CELLS:
        return None
    floats = pa.schema(
        [field.with_type(pa.float64()) if field.type == pa.int64() else field for field in schema]
    )
    table = _parse(lines, schema) or _parse(lines, floats)
    if table is None or table.num_rows != len(lines) or all(column.null_count for column in table.columns):
        return None
    if any(map(_may_be_rounded, table.columns)):
        return None
    try:
        return mark_omitted(table, find_omitted(table, lambda row: msgspec.json.decode(lines[row])))
    except msgspec.DecodeError:  # Arrow's parser is the more lenient
        return None


def _sample_schema(lines: Sequence[bytes]) -> pa.Schema | None:
    """The first lines give the fields and their order. Later ones tell the type of a field that is sparse."""
    sample = [*lines[:SAMPLE], *lines[SAMPLE :: len(lines) // SAMPLE]]
    try:
        records = [msgspec.json.decode(line, type=dict) for line in sample]
    except (ValueError, RecursionError):
        return None
    kinds: dict[str, set[type]] = {}
    for shape in dict.fromkeys((tuple(record), tuple(map(type, record.values()))) for record in records):
        for key, kind in zip(*shape, strict=True):
            kinds.setdefault(key, set()).add(kind)
    types = [ARROW_TYPES.get(frozenset(found) - {NoneType}) for found in kinds.values()]
    if any(kind is None for kind in types) or len(set(map(fold, kinds))) < len(kinds):
        return None
    in_order = len(set().union(*records[:SAMPLE])) == len(kinds)
    return pa.schema(zip(kinds, types, strict=True)) if in_order else None


def _parse(lines: Sequence[bytes], schema: pa.Schema) -> pa.Table | None:
    """Many lines are shared among threads. Arrow's own could outlive the interpreter, and abort it."""
    step = max(PIECE_BYTES * SAMPLE // sum(map(len, lines[:SAMPLE])), 1)
    pieces = [lines[first : first + step] for first in range(0, len(lines), step)]
    if len(pieces) == 1:
        return _parse_piece(schema, lines)
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        tables = list(threads.map(partial(_parse_piece, schema), pieces))
    return None if any(table is None for table in tables) else pa.concat_tables(tables).combine_chunks()


def _parse_piece(schema: pa.Schema, lines: Sequence[bytes]) -> pa.Table | None:
    data = b"\n".join(lines)
    try:
        table = json.read_json(
            pa.BufferReader(data),
            json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (pa.ArrowException, UnicodeDecodeError):
        return None
    return table


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= EXACT_INTEGERS
