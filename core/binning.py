"""Summarises a whole dataset on bins of its own."""

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Mask, kernel
from driftkeel.core.dataset import Dataset
from driftkeel.core.summary import LARGEST, Summary, bin_numbers, summarise

BINS = 10
TARGET_BINS = 8
MOST_CLASSES = 64


def summarise_dataset(data: Dataset, bins: int = BINS) -> Summary:
    """A column with at most `bins` values has a bin for each. Otherwise numbers get bins of equal
    frequency, and the rarest categories share the last bin."""
    columns = np.ascontiguousarray(data.x.T)
    codes, origins = bin_columns(columns, data.categorical, bins)
    y = np.ascontiguousarray(data.y[None])
    count = TARGET_BINS if data.task == "numeric" else int(min(np.nanmax(y, initial=0) + 1, MOST_CLASSES))
    classes, centre = bin_columns(y, np.array([data.task != "numeric"]), count)
    if data.task != "numeric" and count < MOST_CLASSES:
        classes = np.nan_to_num(y, nan=count).astype(np.uint8)
    target = np.clip(y[0] - centre[0], -LARGEST, LARGEST)
    return summarise(columns, origins, codes, bins, target, classes[0], count)


def bin_columns(columns: Floats, categorical: Mask, bins: int) -> tuple[Codes, Floats]:
    """Each value's bin, `bins` meaning missing, and each column's median. `columns` is features by rows."""
    codes, origins = _bin_sorted(columns, np.sort(columns, axis=1), bins)
    for feature in np.flatnonzero(categorical):
        present = ~np.isnan(columns[feature])
        levels = columns[feature, present].astype(np.int64)
        counts = np.bincount(levels)
        if np.count_nonzero(counts) > bins:
            rank = np.argsort(np.argsort(-counts, kind="stable"))
            codes[feature, present] = np.minimum(rank, bins - 1)[levels]
    return codes, origins


@kernel
def _bin_sorted(columns: Floats, ordered: Floats, bins: int) -> tuple[Codes, Floats]:
    codes, origins = np.empty(columns.shape, np.uint8), np.zeros(len(columns))
    edges = np.empty(bins - 1)
    for feature in range(len(columns)):
        values, present = ordered[feature], ordered.shape[1]
        while present and np.isnan(values[present - 1]):
            present -= 1
        edges[:] = np.inf
        steps = 0
        for row in range(1, present):
            if values[row] != values[row - 1]:
                if steps == bins - 1:
                    for edge in range(bins - 1):
                        edges[edge] = values[((edge + 1) * present - 1) // bins]
                    break
                edges[steps] = values[row - 1]
                steps += 1
        origins[feature] = values[present // 2] if present else 0.0
        bin_numbers(columns[feature], edges, codes[feature])
    return codes, origins
