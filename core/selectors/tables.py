"""What filters read from a summary's table of bins by classes."""

from collections.abc import Callable

import numpy as np

from driftkeel.core.arrays import Floats, Mask, kernel
from driftkeel.core.columns.summary import Summary
from driftkeel.core.selectors.moments import bounded, ratio


def chi_square(counts: Floats, *, with_missing: bool) -> tuple[Floats, Floats, Floats, Floats]:
    """Pearson's statistic on the labelled rows, their number, and how many bins and classes they fill."""
    tables = np.ascontiguousarray(counts).reshape(-1, *counts.shape[-2:])
    found = np.empty((4, len(tables)))
    _chi_square(tables, tables.shape[1] - (not with_missing), found)
    statistic, rows, bins, classes = found.reshape(4, *counts.shape[:-2])
    return statistic, rows, bins, classes


def squared_cramers_v(counts: Floats) -> Floats:
    statistic, rows, bins, classes = chi_square(counts, with_missing=False)
    return bounded(ratio(statistic, rows * (np.minimum(bins, classes) - 1)))


def for_categories(
    weights: Floats, summary: Summary, categorical: Mask, measure: Callable[[Floats], Floats]
) -> Floats:
    """Weigh by `measure(counts)` where there are over two categories, as their codes have no order."""
    if categorical.any():
        counts = summary.counts[..., categorical, :, :]
        levels = np.count_nonzero(np.einsum("...bc->...b", counts[..., :-1, :-1]), axis=-1)
        weights[..., categorical] = np.where(levels > 2, measure(counts), weights[..., categorical])
    return weights


@kernel
def _chi_square(tables: Floats, bins: int, found: Floats) -> None:
    classes = tables.shape[2] - 1
    sizes, squares, filled = np.empty(classes), np.empty(classes), np.empty(bins)
    for table in range(len(tables)):
        rows = used_bins = used_classes = statistic = 0.0
        for label in range(classes):
            sizes[label] = squares[label] = 0.0
        for bin in range(bins):
            size = 0.0
            for label in range(classes):
                sizes[label] += tables[table, bin, label]
                size += tables[table, bin, label]
            filled[bin] = size
            rows += size
        for bin in range(bins):
            if filled[bin] > 0:
                used_bins, weight = used_bins + 1, 1 / filled[bin]
                for label in range(classes):
                    # Whole numbers, so that independence gives exactly 0.
                    excess = tables[table, bin, label] * rows - filled[bin] * sizes[label]
                    squares[label] += excess * excess * weight
        for label in range(classes):
            if sizes[label] > 0:
                statistic += squares[label] / (sizes[label] * rows)
                used_classes += 1
        found[0, table], found[1, table] = statistic, rows
        found[2, table], found[3, table] = used_bins, used_classes
