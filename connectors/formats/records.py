"""Turns records (mappings from names to values, perhaps nested) into a table."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors import limits
from driftkeel.connectors.formats.json_value import parse
from driftkeel.connectors.logs.entries import entry_rows, may_hold_entries
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.connectors.values.cells import Origin, encodable, one_form, screen, spell, tidy, to_json
from driftkeel.connectors.values.numerals import contains
from driftkeel.connectors.values.omissions import find_omitted, mark_omitted, marked
from driftkeel.core.errors import InputError, LimitError
from driftkeel.core.names import fold

Record = Mapping[Any, Any]
Columns = dict[str, Sequence[Any]]

ARROW_TYPES = {
    frozenset[type](): pa.null(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([str]): pa.string(),
    frozenset([date]): pa.date32(),
    frozenset([time]): pa.time64("us"),
    frozenset([timedelta]): pa.duration("us"),
}


class _TooDeepError(LimitError):
    def __init__(self) -> None:
        super().__init__(limits.NESTED_TOO_DEEP)


def read_records(records: Sequence[Any], options: ReadOptions, origin: Origin) -> Batch:
    """The records as rows, of which an entry of an inference log may give many.

    What is not a record, is empty or is past a limit is rejected.
    """
    if set(map(type, records)) <= {dict} and not may_hold_entries(set().union(*records)):
        return read_rows(records, options, origin)
    rows: list[Any] = []
    numbers: list[int] = []
    rejects = []
    for number, record in enumerate(records):
        try:
            rows += rows_of_record(record, options)
        except InputError as error:
            rejects.append(Reject(origin(number), str(error), _describe(record)))
        numbers += [number] * (len(rows) - len(numbers))
    batch = read_rows(rows, options, lambda row: origin(numbers[row]))
    return Batch(batch.table, rejects + batch.rejects)


def rows_of_record(record: Any, options: ReadOptions) -> list[Any]:
    try:
        return (isinstance(record, Mapping) and entry_rows(record, options.feature_names)) or [record]
    except RecursionError:
        raise _TooDeepError from None


def read_rows(records: Sequence[Any], options: ReadOptions, origin: Origin) -> Batch:
    """A row for each record that is usable."""
    if set(map(type, records)) <= {dict} and all(records):
        with suppress(_TooDeepError):
            return screen(_tabulate(records, options), origin)
    faults = [_fault(record) for record in records]
    usable = [number for number, fault in enumerate(faults) if fault is None]
    batch = screen(_tabulate([records[n] for n in usable], options), lambda row: origin(usable[row]))
    rejects = [Reject(origin(n), fault, _describe(records[n])) for n, fault in enumerate(faults) if fault]
    return Batch(batch.table, rejects + batch.rejects)


def _fault(record: object) -> str | None:
    if not isinstance(record, Mapping):
        return "expected an object with a field for each column"
    if not record:
        return "the object has no fields"
    return limits.NESTED_TOO_DEEP if _too_deep([record], 0) else None


def _describe(record: object) -> str:
    try:
        return encodable(to_json(record))
    except (RecursionError, ValueError, TypeError):
        return ""


def _too_deep(values: Sequence[Any], depth: int) -> bool:
    """Whether the values, which are `depth` containers deep, hold containers past the limit."""
    for _ in range(depth, limits.NESTING + 1):
        nested = {id(value): value for value in values if isinstance(value, dict | list | tuple)}.values()
        if not nested:
            return False
        values = [item for value in nested for item in (value.values() if isinstance(value, dict) else value)]
    return True


def _tabulate(records: Sequence[Record], options: ReadOptions) -> pa.Table:
    arrays = flat_columns(records)
    table = pa.Table.from_arrays([array for _, array in arrays], [name for name, _ in arrays])
    return open_objects(tidy(mark_omitted(table, find_omitted(table, records.__getitem__)), options), options)


def open_objects(table: pa.Table, options: ReadOptions) -> pa.Table:
    """A tidy table, with objects that are written as JSON text spread over columns such as a.b."""
    opened = [column.type == pa.string() and _has_objects(column) for column in table.columns]
    if not any(opened):
        return table
    options = options.once_respelled()
    pairs: list[tuple[str, pa.Array]] = []
    for name, column, has_objects in zip(table.column_names, table.columns, opened, strict=True):
        cells = [{name: _as_object(cell)} for cell in column.to_pylist()] if has_objects else None
        pairs += flat_columns(cells) if cells else [(name, column)]
    spread = pa.Table.from_arrays([array for _, array in pairs], [name for name, _ in pairs])
    return tidy(
        mark_omitted(spread, marked(table) | (set(spread.column_names) - set(table.column_names))), options
    )


def _has_objects(text: pa.ChunkedArray) -> bool:
    return contains(text, b"{") and bool(pc.any(pc.match_substring_regex(text, r'^\{\s*"')).as_py())


def _as_object(cell: str | None) -> object:
    if cell and cell.startswith("{") and len(cell) <= limits.CELL_BYTES:
        with suppress(InputError):
            value = parse(cell.encode())
            return cell if _too_deep([value], 1) else value
    return cell


def flat_columns(records: Sequence[Record]) -> list[tuple[str, pa.Array]]:
    """An array for each field. Nested objects give names such as a.b, and lists of objects stay JSON text."""
    arrays: list[tuple[str, pa.Array]] = []
    _add_columns(arrays, records, "", 1)
    return arrays


def _add_columns(
    arrays: list[tuple[str, pa.Array]], records: Sequence[Record], prefix: str, depth: int
) -> None:
    if depth > limits.NESTING:
        raise _TooDeepError
    for key, values in _transpose(records, len(arrays)).items():
        name = prefix + encodable(key)
        limits.check_name(name)
        kinds = frozenset(map(type, values)) - {NoneType}
        if any(issubclass(kind, dict) for kind in kinds):
            before = len(arrays)
            _add_columns(
                arrays, [value if isinstance(value, dict) else {} for value in values], f"{name}.", depth + 1
            )
            values = [None if isinstance(value, dict) else value for value in values]
            kinds = frozenset(map(type, values)) - {NoneType}
            if not kinds and len(arrays) > before:
                continue
        lists = (
            _to_lists(values)
            if kinds and kinds <= {list, tuple, np.ndarray} and depth < limits.NESTING
            else None
        )
        if lists is None and not kinds.isdisjoint((list, tuple)) and _too_deep(values, depth):
            raise _TooDeepError
        arrays.append((name, _to_array(values, kinds) if lists is None else lists))


def _to_lists(values: Sequence[Any]) -> pa.Array | None:
    """None unless all items are numbers, or all are text."""
    lists = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    with suppress(pa.ArrowException, OverflowError, UnicodeEncodeError, TypeError):
        kinds = set(map(type, chain.from_iterable(filter(None, lists)))) - {NoneType}
        plain = frozenset(
            float if issubclass(kind, np.floating) else int if issubclass(kind, np.integer) else kind
            for kind in kinds
        )
        if plain <= {int, float} or plain == {str}:
            return pa.array(lists, pa.list_(ARROW_TYPES[plain]))
    return None


def _transpose(records: Sequence[Record], other_columns: int) -> Columns:
    keys = list(records[0]) if records else []
    if len(keys) > 1 and set(map(len, records)) == {len(keys)}:
        limits.check_shape(len(records), other_columns + len(keys))
        with suppress(KeyError):
            return dict(zip(map(str, keys), zip(*map(itemgetter(*keys), records), strict=True), strict=True))
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_shape(len(records), other_columns + len(keys))
    return _merge_spellings({str(key): [record.get(key) for record in records] for key in keys})


def _merge_spellings(columns: Columns) -> Columns:
    """Keys such as Amount and amount are one column, unless some record has a value for both."""
    merged: Columns = {}
    spellings: dict[str, str] = {}
    for key, values in columns.items():
        first = spellings.setdefault(fold(one_form(key)), key)
        if first == key or any(
            a is not None and b is not None for a, b in zip(merged[first], values, strict=True)
        ):
            merged[key] = values
        else:
            merged[first] = [b if a is None else a for a, b in zip(merged[first], values, strict=True)]
    return merged


def _to_array(values: Sequence[Any], kinds: frozenset[type]) -> pa.Array:
    """The values, whose types apart from None are `kinds`, in the type that holds them all exactly."""
    if kinds not in ARROW_TYPES and any(
        issubclass(kind, np.generic | np.ndarray | Decimal) for kind in kinds
    ):
        values = [_builtin(value) for value in values]
        kinds = frozenset(map(type, values)) - {NoneType}
    with suppress(pa.ArrowException, OverflowError, UnicodeEncodeError):
        if kinds in ARROW_TYPES:
            return pa.array(values, ARROW_TYPES[kinds], from_pandas=False)
        if all(issubclass(kind, datetime) for kind in kinds):
            zoned = {value.tzinfo is not None for value in values if value is not None}
            if len(zoned) == 1:
                return pa.array(
                    values, pa.timestamp("us", "UTC" if True in zoned else None), from_pandas=True
                )
    return pa.array(
        [None if _is_missing(value) else encodable(spell(value) or "") for value in values], pa.string()
    )


def _is_missing(value: object) -> bool:
    """Among numbers an infinity counts as missing, so among text it must not become a word."""
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def _builtin(value: object) -> object:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, Decimal):
        return (
            int(value)
            if value.is_finite() and value.adjusted() < 40 and value == int(value)
            else float(value)
        )
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
