"""Summarises a whole table, or blocks of its rows, on bins that are fixed for the table."""

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask, kernel
from driftkeel.core.dataset import Dataset
from driftkeel.core.summary import LARGEST, Summary

NUMERIC_BINS = 10
TARGET_CLASSES = 8
MOST_LEVELS = 255  # a code takes a byte, and one is kept for a missing value
EDGE_ROWS = 100_000  # the edges of a longer table come from a seeded sample


class Tally:
    """A table with each value's bin and each row's class worked out once.

    Unless `binned`, a numeric feature has one bin. Unless `labelled`, there is one class.
    """

    def __init__(self, data: Dataset, *, binned: bool, labelled: bool) -> None:
        self.data = data
        self.columns = np.ascontiguousarray(data.x.T)
        self.origins = _first_values(self.columns)
        self.codes, self.bins = _encode(self.columns, data.categorical, NUMERIC_BINS if binned else 1)
        y = np.ascontiguousarray(data.y if labelled else np.full(data.rows, np.nan))[None]
        self.target = np.clip(y[0] - _first_values(y), -LARGEST, LARGEST)
        labels, self.classes = _encode(y, np.array([data.task != "numeric"]), TARGET_CLASSES)
        self.labels = labels[0]

    @property
    def cells(self) -> int:
        """The size of one feature's summary."""
        return (self.bins + 3) * (self.classes + 1) + 3

    def blocks(self, boundaries: Ints, features: slice) -> Summary:
        """A stack with the summary of the rows between each boundary and the next."""
        columns = self.columns[features]
        stack = (len(boundaries) - 1, len(columns))
        counts = np.zeros((*stack, self.bins + 1, self.classes + 1))
        moments, cross = np.zeros((*stack, self.classes + 1, 2)), np.zeros((*stack, 3))
        values = (columns, self.origins[features], self.codes[features], self.target, self.labels)
        _add_blocks(*values, boundaries, counts, moments, cross)
        return Summary(counts, moments, cross)

    def total(self) -> Summary:
        stack = self.blocks(np.array([0, self.data.rows]), slice(None))
        return Summary(stack.counts[0], stack.moments[0], stack.cross[0])


def _first_values(columns: Floats) -> Floats:
    """An origin that lies in every leading part of its column, so that all their moments are accurate."""
    if not columns.size:
        return np.zeros(len(columns))
    origins = columns[:, 0].copy()
    for column in np.flatnonzero(np.isnan(origins)):
        origins[column] = columns[column, np.isnan(columns[column]).argmin()]
    return np.nan_to_num(origins)


def _encode(columns: Floats, categorical: Mask, numeric_bins: int) -> tuple[Codes, int]:
    """Each value's bin, and the number of bins, which is also the code of a missing value."""
    edges = np.full((len(columns), numeric_bins - 1), np.inf)
    bins = 1
    if numeric_bins > 1 and not categorical.all():
        rows = columns.shape[1]
        sample = np.random.default_rng(0).integers(rows, size=EDGE_ROWS) if rows > EDGE_ROWS else slice(None)
        _find_edges(np.ascontiguousarray(np.sort(columns[:, sample], axis=1)), edges)
        bins += int(np.isfinite(edges[~categorical]).sum(axis=1).max())
    if categorical.any():
        bins = max(
            bins, min(int(np.fmax.reduce(columns[categorical], axis=None, initial=0)) + 1, MOST_LEVELS)
        )
    codes = np.empty(columns.shape, np.uint8)
    _assign_bins(columns, np.array(categorical), edges, bins, codes)
    return codes, bins


@kernel
def _find_edges(ordered: Floats, edges: Floats) -> None:
    """A column with few values gets a bin for each. Any other is cut at its quantiles."""
    bins = edges.shape[1] + 1
    for column in range(len(ordered)):
        values = ordered[column]
        present = steps = 0
        while present < len(values) and values[present] == values[present]:
            if present and values[present] != values[present - 1]:
                below_largest = values[present - 1]
                if steps < bins - 1:
                    edges[column, steps] = below_largest
                steps += 1
            present += 1
        if steps >= bins:
            for edge in range(bins - 1):
                edges[column, edge] = min(values[((edge + 1) * present - 1) // bins], below_largest)


@kernel
def _assign_bins(columns: Floats, categorical: Mask, edges: Floats, bins: int, codes: Codes) -> None:
    for column in range(len(columns)):
        for row in range(columns.shape[1]):
            value, code = columns[column, row], 0
            if value != value:
                code = bins
            elif categorical[column]:
                code = min(int(value), bins - 1)
            else:
                for edge in range(edges.shape[1]):
                    code += value > edges[column, edge]
            codes[column, row] = code


@kernel
def _add_blocks(
    columns: Floats,
    origins: Floats,
    codes: Codes,
    target: Floats,
    labels: Codes,
    boundaries: Ints,
    counts: Floats,
    moments: Floats,
    cross: Floats,
) -> None:
    """One pass whatever the number of classes, and no set-up per block: a block may be a single row."""
    for column in range(len(columns)):
        for block in range(len(boundaries) - 1):
            sum_y = sum_yy = sum_xy = 0.0
            for row in range(boundaries[block], boundaries[block + 1]):
                x, y, label = columns[column, row] - origins[column], target[row], labels[row]
                counts[block, column, codes[column, row], label] += 1.0
                if x == x:
                    x = min(max(x, -LARGEST), LARGEST)
                    moments[block, column, label, 0] += x
                    moments[block, column, label, 1] += x * x
                    if y == y:
                        sum_y += y
                        sum_yy += y * y
                        sum_xy += x * y
            cross[block, column, 0] = sum_y
            cross[block, column, 1] = sum_yy
            cross[block, column, 2] = sum_xy
