"""Gives every cell one spelling, whichever format and batch it came in."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors import limits
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.connectors.values.numerals import (
    plain_numbers,
    respell,
    respell_quantities,
    text_bytes,
    text_offsets,
)
from driftkeel.connectors.values.omissions import mark_omitted, marked
from driftkeel.core.arrays import Codes, Mask, kernel
from driftkeel.core.columns.hashing import HashTable, hash_texts, text_buffers
from driftkeel.core.columns.values import as_numbers, holds_numbers, is_list, is_text
from driftkeel.core.errors import LimitError

MISSING = frozenset({
    "", "?", "NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT",
    "None", "NULL", "null", "Null", "(null)", "\\N",
    "#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!",
})  # fmt: skip
BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
READY = {pa.float64(), pa.float32(), pa.int64(), pa.int32(), pa.int16(), pa.int8(), pa.bool_()}
PANDAS_INDEX = "__index_level_"
MANY_CELLS = 2_000
SPACE = ord(" ")

Origin = Callable[[int], str]  # where a table's nth row came from


def tidy(table: pa.Table, options: ReadOptions) -> pa.Table:
    """A typed table with its nested columns flattened, its text cleaned and its missing values null."""
    limits.check_columns(table.num_columns)
    if set(table.schema.types) <= READY and not any(
        name.startswith(PANDAS_INDEX) for name in table.column_names
    ):
        return mark_omitted(assemble(table.column_names, table.columns, options), marked(table))
    flat = [
        pair
        for name, column in zip(table.column_names, table.columns, strict=True)
        if not name.startswith(PANDAS_INDEX)
        for pair in _flatten(name, column, 1)
    ]
    tidied = assemble([name for name, _ in flat], [_plain(column, options) for _, column in flat], options)
    return mark_omitted(tidied, marked(table))


def assemble(names: Sequence[str], columns: Sequence[pa.ChunkedArray], options: ReadOptions) -> pa.Table:
    """The table of these columns, under clean and distinct names, with the declared numeric codes null."""
    limits.check_columns(len(names))
    if codes := _numeric_codes(options.missing):
        columns = [_without_codes(column, codes) for column in columns]
    return pa.Table.from_arrays(columns, _distinct_names(tuple(names)))


def screen(table: pa.Table, origin: Origin) -> Batch:
    """Sets aside the rows that hold an overlong cell."""
    overlong: set[int] = set()
    for column in table.columns if table.get_total_buffer_size() > limits.CELL_BYTES else ():
        if column.get_total_buffer_size() > limits.CELL_BYTES:
            overlong.update(np.flatnonzero(_cell_bytes(column) > limits.CELL_BYTES).tolist())
    if not overlong:
        return Batch(table)
    rejects = [Reject(origin(row), limits.CELL_TOO_LONG, row_text(table, row)) for row in sorted(overlong)]
    return Batch(table.take(np.delete(np.arange(table.num_rows), list(overlong))), rejects)


def _cell_bytes(column: pa.ChunkedArray) -> np.ndarray:
    """Empty for a type whose cells are all small."""
    if column.type == pa.string():
        return np.concatenate(
            [np.empty(0), *(np.diff(text_offsets(part)) for part in column.chunks if len(part))]
        )
    if not is_list(column.type):
        return np.empty(0)
    if column.type.value_type == pa.string():
        return as_numbers(pc.binary_length(pc.binary_join(column, ",")))
    return 4 * as_numbers(pc.list_value_length(column))


def row_text(table: pa.Table, row: int) -> str:
    return _row_texts(table.slice(row, 1))[0]


def reject_rows(table: pa.Table, chosen: Mask, reason: str) -> list[Reject]:
    """The `chosen` rows as JSON, for the quarantine."""
    texts = zip(np.flatnonzero(chosen), _row_texts(table.filter(chosen)), strict=True)
    return [Reject(f"row {row + 1} of a batch", reason, text) for row, text in texts]


def _row_texts(table: pa.Table) -> list[str]:
    names, rows = table.column_names, zip(*map(to_python, table.columns), strict=True)
    return [to_json(dict(zip(names, cells, strict=True))) for cells in rows]


def to_python(column: pa.ChunkedArray) -> list[object]:
    """Python's datetime holds neither nanoseconds nor far years, so times become text first."""
    kind = _times_as_text(column.type)
    return list((column if kind == column.type else column.cast(kind)).to_pylist())


def _times_as_text(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_times_as_text(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_times_as_text(kind.key_type), _times_as_text(kind.item_type))
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.large_list(_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) and not pa.types.is_interval(kind) else kind


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def clean_text(text: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """Text without surrounding space, in one Unicode form, and null where it spells a missing value."""
    if len(text) >= MANY_CELLS and all(_is_clean(chunk, options) for chunk in text.chunks):
        return text
    if all(text_bytes(chunk).isascii() for chunk in text.chunks):
        text = pc.ascii_trim_whitespace(text)
    else:
        text = pc.utf8_trim_whitespace(_compose(text))
    spellings, meanings = _special_words(options.missing, options.not_missing)
    found = pc.index_in(text, value_set=spellings)
    return (
        text if found.null_count == len(found) else pc.if_else(found.is_valid(), meanings.take(found), text)
    )


def _is_clean(text: pa.StringArray, options: ReadOptions) -> bool:
    """Most text is, and to see that is far quicker than to clean it."""
    if not _is_trimmed_ascii(*text_buffers(text)):
        return False
    special = _special_hashes(options.missing, options.not_missing).find(hash_texts(text), 0.0)
    if text.null_count:
        special[text.is_null().to_numpy(zero_copy_only=False)] = 0
    return not special.any()


@kernel
def _is_trimmed_ascii(letters: Codes, ends: np.ndarray) -> bool:
    own, highest, lowest = letters[ends[0] : ends[-1]], np.uint8(0), np.uint8(255)
    for at in range(len(own)):
        highest = max(highest, own[at])
    for cell in range(len(ends) - 1):
        if ends[cell] < ends[cell + 1]:
            lowest = min(lowest, letters[np.uint32(ends[cell])], letters[np.uint32(ends[cell + 1] - 1)])
    return bool(highest < 128 and lowest > SPACE)


@lru_cache(maxsize=64)
def _special_hashes(missing: tuple[str | float, ...], not_missing: tuple[str, ...]) -> HashTable:
    spellings, _ = _special_words(missing, not_missing)
    return HashTable.of(hash_texts(spellings), np.ones(len(spellings)))


def _compose(text: pa.ChunkedArray) -> pa.ChunkedArray:
    # Arrow's utf8_normalize decomposes but does not compose.
    distinct = text.unique().drop_null()
    composed = _strings([one_form(value) for value in distinct.to_pylist()])
    return text if composed.equals(distinct) else composed.take(pc.index_in(text, value_set=distinct))


def one_form(text: str) -> str:
    return (
        unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ").replace("\ufeff", "")
    )


@lru_cache(maxsize=64)
def _special_words(
    missing: tuple[str | float, ...], not_missing: tuple[str, ...]
) -> tuple[pa.Array, pa.Array]:
    """The spellings of booleans and of missing values, and what each becomes."""
    absent = (MISSING - set(not_missing)) | {code.strip() for code in missing if isinstance(code, str)}
    booleans = {word: meaning for word, meaning in BOOLEANS.items() if word not in absent}
    meanings = pa.concat_arrays([_strings(list(booleans.values())), pa.nulls(len(absent), pa.string())])
    return _strings([*booleans, *absent]), meanings


def _strings(values: Sequence[str]) -> pa.Array:
    """Like `pa.array`, which would import pandas."""
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


@lru_cache(maxsize=64)
def _numeric_codes(missing: tuple[str | float, ...]) -> list[float]:
    codes = []
    for code in missing:
        with suppress(ValueError):
            codes.append(float(code))
    return codes


def _without_codes(column: pa.ChunkedArray, codes: list[float]) -> pa.ChunkedArray:
    kind = column.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.string()):
        return column
    stored = np.array(codes, np.float32 if kind == pa.float32() else np.float64)
    coded = np.isin(as_numbers(column), stored)
    return pc.if_else(coded, pa.nulls(len(column), kind), column) if coded.any() else column


@lru_cache(maxsize=16)
def _distinct_names(names: tuple[str, ...]) -> list[str]:
    distinct: dict[str, None] = {}
    copies: dict[str, Iterator[int]] = {}
    for position, given in enumerate(names, 1):
        limits.check_name(given)
        name = stem = " ".join(one_form(given).split()) or f"column {position}"
        while name in distinct:
            name = f"{stem} ({next(copies.setdefault(stem, count(2)))})"
        distinct[name] = None
    return list(distinct)


def _flatten(name: str, column: pa.ChunkedArray, depth: int) -> Iterator[tuple[str, pa.ChunkedArray]]:
    if isinstance(column.type, pa.FixedShapeTensorType | pa.JsonType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    if not pa.types.is_struct(column.type):
        yield name, column
        return
    if depth >= limits.NESTING:
        raise LimitError(f"In column {name[:80]!r}, {limits.NESTED_TOO_DEEP}.")
    for field, child in zip(column.type, column.flatten(), strict=True):
        yield from _flatten(f"{name}.{field.name}", child, depth + 1)


def _plain(column: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """The column as numbers, booleans, times, text, or lists of numbers or of text."""
    kind = column.type
    if is_list(kind) and (items := _item_type(kind.value_type)):
        return pa.chunked_array([_plain_lists(chunk, items) for chunk in column.chunks], pa.list_(items))
    if kind == pa.float16():
        return column.cast(pa.float32())
    if pa.types.is_duration(kind):
        return pc.divide(
            column.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6
        )
    if pa.types.is_null(kind) or (pa.types.is_primitive(kind) and not pa.types.is_interval(kind)):
        return column
    if pa.types.is_dictionary(kind):
        chunks = [_decode(chunk, options) for chunk in column.chunks]
        return pa.chunked_array(chunks, None if chunks else pa.null())
    if pa.types.is_decimal(kind):
        digits = column.cast(pa.string())
        return plain_numbers(digits) or digits
    text = clean_text(_to_text(column), options)
    return respell_quantities(respell(text, options.decimal), options.decimal) if options.decimal else text


def _item_type(kind: pa.DataType) -> pa.DataType | None:
    if pa.types.is_dictionary(kind):
        return _item_type(kind.value_type)
    if is_text(kind) or pa.types.is_string_view(kind):
        return pa.string()
    if pa.types.is_null(kind) or kind in (pa.float32(), pa.uint64()):
        return kind
    return pa.int64() if pa.types.is_integer(kind) else pa.float64() if holds_numbers(kind) else None


def _plain_lists(chunk: pa.Array, items: pa.DataType) -> pa.Array:
    if chunk.type == pa.list_(items):
        return chunk
    lengths = np.nan_to_num(as_numbers(pc.list_value_length(chunk)))
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    values = chunk.flatten()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary.cast(items).take(values.indices)
    return pa.ListArray.from_arrays(offsets, values.cast(items, safe=False), mask=chunk.is_null())


def _decode(chunk: pa.DictionaryArray, options: ReadOptions) -> pa.Array:
    values = _plain(pa.chunked_array([chunk.dictionary]), options).combine_chunks()
    if values.type == pa.string() and values.nbytes * len(chunk) > limits.DECODED_BYTES:
        size = pc.sum(pc.binary_length(values).take(chunk.indices)).as_py() or 0
        limits.check_bytes(size, limits.DECODED_BYTES, "The text of one column in one batch")
    return values.take(chunk.indices)


def _to_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_nested(column.type) and not isinstance(column.type, pa.UuidType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(pa.string())
    return pa.chunked_array([[spell(value) for value in to_python(column)]], pa.string())


def spell(value: object) -> str | None:
    """A Python value as the text of one cell."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return to_json(value) if isinstance(value, list | tuple | dict | bool) else str(value)
