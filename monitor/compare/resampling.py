"""Cuts a table into random windows, and draws windows from the reference that a healthy batch could have."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Ints
from driftkeel.core.columns.sample import SAMPLED_ROWS
from driftkeel.core.window import Window

DRAWS = 24  # windows from which a statistic's variance is taken
MOST_TESTED = 48  # windows of the batch. Their rows show any change that is large enough to report
FEWEST_PARTS = 4  # of the reference
FEWEST_BLOCKS = 16
LARGE_WINDOW = 100_000


@dataclass(frozen=True)
class Partition:
    """A table's rows, each in one window. The first `sized` windows are random samples of the size asked for.

    Their row numbers only count the rows, so that all of them together span the table.
    """

    windows: list[Window]
    sized: int


def window_rows(reference_rows: int, rows: int) -> int:
    """A size that divides the batch evenly, and of which the reference holds several."""
    return rows // math.ceil(rows / min(SAMPLED_ROWS, reference_rows // FEWEST_PARTS))


def partition(table: pa.Table, size: int, most: int, random: np.random.Generator) -> Partition:
    order, sized = random.permutation(len(table)), min(len(table) // size, most)
    end = sized * size if len(table) - sized * size >= size / 4 else len(table)
    order[end:].sort()
    cuts = [
        *np.linspace(0, end, sized + 1).astype(np.int64).tolist(),
        *range(end, len(table), LARGE_WINDOW)[1:],
    ]
    return Partition(_cut(table.take(order), cuts + [len(table)] * (end < len(table))), sized)


def blocks(table: pa.Table, size: int, length: int, random: np.random.Generator) -> list[Window]:
    """A window from each of some stretches of consecutive rows, which are spread over the table."""
    starts = np.linspace(0, len(table) - length, DRAWS).astype(np.int64)
    rows: Ints = np.concatenate([start + random.choice(length, size, replace=False) for start in starts])
    return _cut(table.take(rows), list(range(0, len(rows) + 1, size)))


def block_rows(reference_rows: int, rows: int, size: int) -> int:
    """As long as the batch, if the reference has enough such stretches."""
    return max(size, min(rows, reference_rows // FEWEST_BLOCKS))


def _cut(table: pa.Table, cuts: list[int]) -> list[Window]:
    return [Window(number, first, table[first:end]) for number, (first, end) in enumerate(pairwise(cuts))]
