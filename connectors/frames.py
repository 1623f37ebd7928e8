"""Takes rows from Python: data frames, Arrow tables, mappings, records and river's streams."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from driftkeel.connectors.formats.records import flat_columns, read_records
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch
from driftkeel.connectors.tables import concat
from driftkeel.connectors.values.cells import tidy
from driftkeel.core.errors import InputError

RECORDS_PER_BATCH = 8_192
ACCEPTED = "a DataFrame, an Arrow table, a mapping of columns or a list of dicts"


def to_table(data: Any, options: ReadOptions) -> pa.Table:
    """`data` as a tidy table. A mapping holds columns if all its values are sequences, and else one row."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return _from_columns(_frame_columns(data), options)
    if (
        hasattr(data, "__arrow_c_stream__")
        and getattr(data, "ndim", 2) == 2
        and not isinstance(data, pa.ChunkedArray)
    ):
        return tidy(pa.table(data), options)
    if isinstance(data, Mapping):
        if all(map(_is_column, data.values())):
            return _from_columns(list(data.items()), options)
        data = [data]
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise InputError(f"Expected {ACCEPTED}, not {type(data).__name__}.")
    return concat(map(_all_usable, _record_batches(data, options)))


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
        isinstance(value, list | tuple | range | pa.Array | pa.ChunkedArray) or getattr(value, "ndim", 0) == 1
    )


def _frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    """The frame's columns, after the levels of its index that have a name."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())


def _from_columns(columns: list[tuple[Any, Any]], options: ReadOptions) -> pa.Table:
    if len(lengths := {len(values) for _, values in columns}) > 1:
        raise InputError(f"The columns differ in length, from {min(lengths)} to {max(lengths)}.")
    names, arrays = [], []
    for key, values in columns:
        name = ".".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key)
        for flat_name, array in _arrays(name, values):
            names.append(flat_name)
            arrays.append(array)
    return tidy(pa.Table.from_arrays(arrays, names), options)


def _arrays(name: str, values: Any) -> list[tuple[str, pa.Array]]:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return [(name, values)]
    if getattr(values, "dtype", np.dtype(object)) != np.dtype(object):
        with suppress(pa.ArrowException, TypeError):
            array = pa.array(values, from_pandas=True)
            if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
                return [(name, array)]
    cells = values.astype(object).to_numpy(na_value=None) if hasattr(values, "isna") else values
    return flat_columns([{name: cell} for cell in cells])
