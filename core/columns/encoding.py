"""Turns Arrow columns into the two arrays that kernels read: each row's value, and its bin."""

from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Codes, Floats, Ints, inner_kernel
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.summary import BINS, bin_column
from driftkeel.core.names import find


def with_parts(layout: Layout, table: pa.Table) -> pa.Table:
    """The table, followed by the derived columns of those that it has."""
    for source, derivation in layout.derivations.items():
        if name := find(source, table.column_names):
            for part, column in zip(derivation.parts, derivation.derive(table[name]), strict=True):
                table = table.append_column(part.name(source), column)
    return table


def encode(
    layout: Layout, table: pa.Table, positions: dict[int, int], sizes: list[int]
) -> list[tuple[Floats, Codes]]:
    """Values and bins, as columns by rows, for each of the consecutive windows that make up `table`."""
    cells, width = table.columns, len(layout.codings)
    columns = {index: cells[at] for index, at in positions.items()}
    # Arrow's allocator keeps its pages. Fresh ones from the system cost more than filling them.
    blocks = np.frombuffer(pa.allocate_buffer(8 * width * table.num_rows), np.float64)
    codes, cuts = np.empty(len(blocks), np.uint8), np.array([0, *accumulate(sizes)])
    for index, coding in enumerate(layout.codings):
        values = coding.read(columns[index]) if index in columns else np.full(table.num_rows, np.nan)
        values.flags.writeable = False  # as Arrow's are, so that the kernel is compiled once
        _deal(values, cuts, index, layout.edges, coding.categorical, blocks, codes)
    spans = [slice(first * width, end * width) for first, end in pairwise(cuts.tolist())]
    return [
        (blocks[span].reshape(width, size), codes[span].reshape(width, size))
        for span, size in zip(spans, sizes, strict=True)
    ]


@inner_kernel
def _deal(
    values: Floats, cuts: Ints, column: int, edges: Floats, categorical: bool, blocks: Floats, codes: Codes
) -> None:
    """Copy each window's part of a column to its row in that window's block, and bin it there."""
    for window in range(len(cuts) - 1):
        part = values[cuts[window] : cuts[window + 1]]
        start = cuts[window] * len(edges) + column * len(part)
        row, bins = blocks[start : start + len(part)], codes[start : start + len(part)]
        for at in range(len(part)):
            row[at] = part[at]
        if categorical:
            for at in range(len(part)):
                bins[at] = np.int32(part[at] if part[at] == part[at] else BINS)
        else:
            bin_column(row, edges[column], bins)
