"""Derived columns: a few numbers or categories a row, through which lists and free text are watched.

>>> import pyarrow as pa
>>> derivation = learn_derivation(pa.array([[1.5, 2.0], [0.5, 4.0]]))
>>> [part.phrase for part in derivation.parts]
['dimension', 'item 1', 'item 2']
>>> [column.to_pylist() for column in derivation.derive(pa.array([[7.0, 8.0], [9.0]]))]
[['2', '1'], [7.0, None], [8.0, None]]
"""

from typing import TypeAlias

from driftkeel.core.columns.derived.lists import Items, learn_items
from driftkeel.core.columns.derived.part import Part
from driftkeel.core.columns.derived.text import Prose, learn_prose
from driftkeel.core.columns.derived.units import Units, learn_units
from driftkeel.core.columns.derived.vectors import Vectors, learn_vectors
from driftkeel.core.columns.kinds import FREE_TEXT, LIST, MIXED_UNITS, Reading, understand
from driftkeel.core.columns.values import Column

__all__ = ["Derivation", "Part", "learn_derivation"]

# Each has `parts`, and `derive(column)`, which gives one array for each part from a column of any type.
Derivation: TypeAlias = Vectors | Items | Prose | Units


def learn_derivation(column: Column, reading: Reading | None = None) -> Derivation | None:
    """How to watch a column that is no number or category, if it can be. `reading` is from `understand`."""
    reading = reading or understand("", column)
    if reading == LIST:
        return learn_vectors(column) or learn_items(column)
    if reading == FREE_TEXT:
        return learn_prose(column)
    return learn_units(column) if reading == MIXED_UNITS else None
