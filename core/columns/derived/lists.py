"""Lists of any length, such as tags or the prices in a basket."""

import ast
import re
from contextlib import suppress

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.columns.derived.part import Part, numeric, sample
from driftkeel.core.columns.values import Column, as_numbers, as_text, holds_numbers, is_list, one_array

BRACKETS = re.compile(r"[\[\]{},]")
LONGEST_LITERAL = 10_000
GOLDEN = (5**0.5 - 1) / 2


class Items(msgspec.Struct, frozen=True, tag=True):
    numbers: bool  # whether the items are numbers
    repeated: bool  # whether the same items recur, as tags do and ids do not

    @property
    def parts(self) -> tuple[Part, ...]:
        if self.numbers:
            return Part("length"), Part("mean item"), Part("smallest item"), Part("largest item")
        return (Part("length"), Part("items", "categorical"))[: 1 + self.repeated]

    def derive(self, column: Column) -> list[pa.Array]:
        lengths, items = unpack(column)
        sizes = np.nan_to_num(lengths).astype(np.int64)
        if self.numbers:
            return [numeric(lengths), *map(numeric, _mean_and_range(as_numbers(items), sizes))]
        return [numeric(lengths), _one_of_each(items, sizes)] if self.repeated else [numeric(lengths)]


def learn_items(column: Column) -> Items:
    items = unpack(sample(column))[1]
    return Items(holds_numbers(items.type), 2 * len(as_text(items).unique()) <= len(items))


def _mean_and_range(values: Floats, sizes: Ints) -> Floats:
    figures, filled = np.full((3, len(sizes)), np.nan), sizes > 0
    starts = (np.cumsum(sizes) - sizes)[filled]
    with np.errstate(invalid="ignore", over="ignore"):
        figures[0, filled] = np.add.reduceat(values, starts) / sizes[filled]
    figures[1:, filled] = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    return figures


def _one_of_each(items: pa.Array, sizes: Ints) -> pa.Array:
    """One item of each list, from places that are spread evenly over the rows, so that every item counts."""
    places = (np.arange(len(sizes)) * GOLDEN % 1 * sizes).astype(np.int64)
    return as_text(items.take(pa.array(np.cumsum(sizes) - sizes + places, mask=sizes == 0)))


def unpack(column: Column) -> tuple[Floats, pa.Array]:
    """Each row's length, NaN if it is no list, and all items end to end. Lists may be written as text."""
    lists = one_array(column)
    if not is_list(lists.type):
        lists = _from_text(as_text(lists))
    return as_numbers(pc.list_value_length(lists)), lists.flatten()


def _from_text(text: pa.Array) -> pa.Array:
    rows = [_parse(cell) if cell and cell[0] in "[{" else None for cell in text.to_pylist()]
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(rows, pa.large_list(pa.float64()))
    spelled = [
        row and [item if isinstance(item, str) and item.isprintable() else ascii(item) for item in row]
        for row in rows
    ]
    return pa.array(spelled, pa.large_list(pa.string()))


def _parse(cell: str) -> list[object] | None:
    """A list as JSON, numpy, PostgreSQL or Python writes it. Nested lists of numbers are flattened."""
    if not cell.startswith("[["):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(cell, type=list)
    with suppress(ValueError):
        return list(map(float, BRACKETS.sub(" ", cell).split()))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(cell) if len(cell) <= LONGEST_LITERAL else None
        return value if isinstance(value, list) else None
    return None
