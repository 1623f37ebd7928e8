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

from driftkeel.connectors import limits
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.connectors.values.cells import Origin, encodable, screen, spell, tidy, to_json
from driftkeel.connectors.values.omissions import find_omitted, mark_omitted
from driftkeel.core.errors import LimitError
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
    """The records as rows. What is not a record, is empty or is past a limit is rejected."""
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
    return tidy(mark_omitted(table, find_omitted(table, records.__getitem__)), options)


def flat_columns(records: Sequence[Record]) -> list[tuple[str, pa.Array]]:
    """A named array for each field. Nested objects give names such as a.b, and lists stay JSON text."""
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
        if not kinds.isdisjoint((list, tuple)) and _too_deep(values, depth):
            raise _TooDeepError
        arrays.append((name, _to_array(values, kinds)))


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
        first = spellings.setdefault(fold(key), key)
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
