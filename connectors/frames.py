"""Takes rows from Python: data frames, Arrow tables, mappings, records and river's streams."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from driftkeel.connectors.formats.columns import read_typed
from driftkeel.connectors.formats.records import flat_columns, read_records
from driftkeel.connectors.logs.entries import find_entry
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch
from driftkeel.connectors.tables import join
from driftkeel.core.errors import InputError

RECORDS_PER_BATCH = 8_192
ACCEPTED = "a DataFrame, an Arrow table, a mapping of columns or a list of dicts"


def to_table(data: Any, options: ReadOptions) -> pa.Table:
    """`data` as a tidy table. A mapping holds columns if all its values are sequences, and else one row."""
    return _all_usable(to_batch(data, options))


def to_batch(data: Any, options: ReadOptions) -> Batch:
    """`to_table`, with a log's unreadable entries set aside, as they are in a file."""
    table = _as_table(data)
    if table is not None:
        return read_typed(table, options, partial(_origin, 0))
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise InputError(f"Expected {ACCEPTED}, not {type(data).__name__}.")
    records = [data] if isinstance(data, Mapping) else data
    return join(_record_batches(map(_require_record, records, count()), options))


def _as_table(data: Any) -> pa.Table | None:
    """None for records."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, pandas.DataFrame):
        return _from_columns(_frame_columns(data))
    if polars and isinstance(data, polars.LazyFrame):
        data = data.collect()
    if _speaks_arrow(data):
        return _import(pa.table, data)
    if isinstance(data, Mapping) and all(map(_is_column, data.values())) and not find_entry(data):
        return _from_columns(list(data.items()))
    return None


def _speaks_arrow(data: object) -> bool:
    """pandas does too, but refuses a column of mixed types."""
    return (hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")) and not hasattr(
        data, "iloc"
    )


def _import(convert: Callable[[Any], Any], data: object) -> Any:
    try:
        return convert(data)
    except (pa.ArrowException, TypeError, OSError) as error:
        raise InputError(f"Expected {ACCEPTED}. This {type(data).__name__} cannot be read: {error}") from None


def as_labels(labels: Any) -> Any:
    """Labels in a form whose shape numpy can tell, which it cannot for a mere Arrow stream."""
    if not _speaks_arrow(labels) or hasattr(labels, "__array__"):
        return labels
    column = _column(labels)
    return column.flatten()[0] if pa.types.is_struct(column.type) and column.type.num_fields == 1 else column


def _column(values: Any) -> pa.ChunkedArray:
    return _import(pa.chunked_array, values if hasattr(values, "__arrow_c_stream__") else [pa.array(values)])


def _require_record(record: object, number: int) -> object:
    if not isinstance(record, Mapping):
        raise InputError(f"Expected {ACCEPTED}. Record {number + 1} is {type(record).__name__}.")
    return record


def river_batches(
    stream: Iterable[tuple[Mapping[Any, Any], Any]], target: str | None, options: ReadOptions | None = None
) -> Iterator[Batch]:
    """A river stream of (features, label) pairs, with the labels in the column `target`."""
    return _record_batches((_river_row(pair, target) for pair in stream), options or ReadOptions())


def _river_row(pair: Any, target: str | None) -> object:
    if not (isinstance(pair, tuple | list) and len(pair) >= 2 and isinstance(pair[0], Mapping)):
        raise InputError(f"A river stream yields (features, label) pairs, not {type(pair).__name__}.")
    return dict(pair[0]) if target is None or pair[1] is None else {**pair[0], target: pair[1]}


def _record_batches(records: Iterable[Any], options: ReadOptions) -> Iterator[Batch]:
    remaining = iter(records)
    for before in count(0, RECORDS_PER_BATCH):
        if not (some := list(islice(remaining, RECORDS_PER_BATCH))):
            return
        yield read_records(some, options, partial(_origin, before))


def _origin(before: int, row: int) -> str:
    return f"record {before + row + 1}"


def _all_usable(batch: Batch) -> pa.Table:
    if batch.rejects:
        raise InputError(f"Expected {ACCEPTED}. In {batch.rejects[0].origin}: {batch.rejects[0].reason}.")
    return batch.table


def _is_column(value: object) -> bool:
    return (
        isinstance(value, list | tuple | range) or _speaks_arrow(value) or getattr(value, "ndim", 0) in (1, 2)
    )


def _frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    """The frame's columns, after the levels of its index that have a name."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())


def _from_columns(columns: list[tuple[Any, Any]]) -> pa.Table:
    columns = [(key, _column(values) if _speaks_arrow(values) else values) for key, values in columns]
    if len(lengths := {len(values) for _, values in columns}) > 1:
        raise InputError(f"The columns differ in length, from {min(lengths)} to {max(lengths)}.")
    names, arrays = [], []
    for key, values in columns:
        name = ".".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key)
        for flat_name, array in _arrays(name, values):
            names.append(flat_name)
            arrays.append(array)
    return pa.Table.from_arrays(arrays, names)


def _arrays(name: str, values: Any) -> list[tuple[str, pa.Array]]:
    if isinstance(values, pa.ChunkedArray):
        return [(name, values)]
    if getattr(values, "dtype", np.dtype(object)) != np.dtype(object):
        with suppress(pa.ArrowException, TypeError):
            array = pa.array(values, from_pandas=True)
            if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
                return [(name, array)]
    cells = values.astype(object).to_numpy(na_value=None) if hasattr(values, "isna") else values
    return flat_columns([{name: cell} for cell in cells])
