"""Reads a cell the same way whatever type it arrived in: 7, 7.0 and "7" are one value."""

import json
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.quantities import read_quantities

Column: TypeAlias = pa.Array | pa.ChunkedArray

NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[iI]nf(inity)?)$"
# Digits alone are already canonical, and may be a code such as 01234 or an id too long for a float.
FRACTION = r"^[+-]?((0|[1-9]\d*)\.\d*|\.\d+)([eE][+-]\d+)?$"
TRUTHS = ["false", "true"]
EXACT_INTEGERS = 2.0**63
PLAIN = {
    kind.id
    for kind in (pa.float64(), pa.float32(), pa.int64(), pa.int32(), pa.int16(), pa.int8(), pa.uint8())
}


def holds_numbers(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    ) and not pa.types.is_map(kind)


def as_numbers(column: Column, *, bare: bool = False) -> Floats:
    """The column as floats. True is 1, and whatever is not a number is NaN. The result may be read-only.

    A number may have a unit, a currency or separators, as in "1,234.5 kg", unless it has to be `bare`.
    """
    floats = column if column.type.id in PLAIN else _to_floats(column, bare)
    numbers: Floats = floats.to_numpy(zero_copy_only=False)
    return numbers.astype(np.float64, copy=False)


def _to_floats(column: Column, bare: bool) -> Column:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if holds_numbers(column.type) or pa.types.is_boolean(column.type):
        return column.cast(pa.float64(), safe=False)
    coded = _plain_text(one_array(column)).dictionary_encode()
    levels = coded.dictionary
    truth = pc.index_in(pc.ascii_lower(levels), pa.array(TRUTHS)).cast(pa.float64())
    numbers = pc.coalesce(_parse(levels, NUMBER), truth)
    if not bare and pc.match_substring_regex(levels.filter(numbers.is_null()), r"\d").true_count:
        numbers = pc.coalesce(read_quantities(levels)[0], numbers)
    return numbers.take(coded.indices)


def one_array(column: Column) -> pa.Array:
    """The column as one array."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def as_finite(column: Column) -> Floats:
    """`as_numbers`, with infinities counted as missing."""
    numbers = as_numbers(column)
    return np.where(np.isinf(numbers), np.nan, numbers)


def as_text(column: Column) -> pa.Array:
    """The column as text, with one spelling for each number and truth value."""
    column = one_array(column)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        return _spell(column)
    text = _plain_text(column)
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return text
    coded = text.dictionary_encode()
    levels, lower = coded.dictionary, pc.ascii_lower(coded.dictionary)
    levels = pc.if_else(pc.is_in(lower, pa.array(TRUTHS)), lower, levels)
    if (fractions := _parse(levels, FRACTION)).null_count < len(levels):
        levels = pc.coalesce(_spell(fractions), levels)
    return text if levels.equals(coded.dictionary) else levels.take(coded.indices)


def _plain_text(column: Column) -> Column:
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, structs and raw bytes
        spell = _spell_list if is_list(column.type) else str
        return pa.array([None if cell is None else spell(cell) for cell in column.to_pylist()], pa.string())


def _spell_list(items: list[object]) -> str:
    items = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
    return json.dumps(items, ensure_ascii=False, separators=(",", ":"), default=str)


def _parse(text: Column, pattern: str) -> Column:
    return pc.if_else(pc.match_substring_regex(text, pattern), text, None).cast(pa.float64())


def _spell(floats: pa.Array) -> pa.Array:
    wide = floats.cast(pa.float64())
    integral = pc.and_(pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), EXACT_INTEGERS))
    integers = pc.if_else(integral, wide, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.if_else(pc.is_finite(wide), pc.coalesce(integers, floats.cast(pa.string())), None)
