"""Summarises a whole table, or blocks of its rows, on the bins that a stream would learn from it."""

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask, kernel
from driftkeel.core.columns.binning import find_edges, target_classes
from driftkeel.core.columns.coding import MISSING, RARE
from driftkeel.core.columns.summary import BINS, LARGEST, Summary, bin_columns, summarise_blocks
from driftkeel.core.dataset import Dataset

EDGE_ROWS = 100_000  # the edges of a longer table come from a seeded sample


class Tally:
    """A table with each value's bin and each row's class worked out once.

    Unless `binned`, a numeric feature has one bin. Unless `labelled`, there is one class.
    """

    def __init__(self, data: Dataset, *, binned: bool, labelled: bool) -> None:
        self.data = data
        self.columns = np.ascontiguousarray(data.x.T)
        self.origins = _first_values(self.columns)
        self.codes, self.bins = _packed(_bins(self.columns, data.categorical, binned))
        y = np.ascontiguousarray(data.y if labelled else np.full(data.rows, np.nan))[None]
        self.target = np.clip(y[0] - _first_values(y), -LARGEST, LARGEST)
        labels, self.classes = _packed(_classes(y, labelled and data.task == "numeric"))
        self.labels = labels[0]

    @property
    def cells(self) -> int:
        """The size of one feature's summary."""
        return (self.bins + 3) * (self.classes + 1) + 3

    def blocks(self, boundaries: Ints, features: slice) -> Summary:
        """A stack with the summary of the rows between each boundary and the next."""
        columns = self.columns[features], self.origins[features], self.codes[features]
        return summarise_blocks(*columns, self.bins, self.target, self.labels, self.classes, boundaries)

    def total(self) -> Summary:
        return self.blocks(np.array([0, self.data.rows]), slice(None)).take(0)


def _first_values(columns: Floats) -> Floats:
    """An origin that lies in every leading part of its column, so that all their moments are accurate."""
    if not columns.size:
        return np.zeros(len(columns))
    origins = columns[:, 0].copy()
    for column in np.flatnonzero(np.isnan(origins)):
        origins[column] = columns[column, np.isnan(columns[column]).argmin()]
    return np.nan_to_num(origins)


def _bins(columns: Floats, categorical: Mask, binned: bool) -> Codes:
    if binned and not categorical.all():
        rows = columns.shape[1]
        sample = np.random.default_rng(0).integers(rows, size=EDGE_ROWS) if rows > EDGE_ROWS else slice(None)
        codes = bin_columns(columns, find_edges(columns[:, sample]))
    else:
        codes = np.isnan(columns).view(np.uint8) * np.uint8(MISSING)
    for column in np.flatnonzero(categorical):
        codes[column] = _category_bins(columns[column])
    return codes


def _category_bins(values: Floats) -> Codes:
    """The commonest categories have a bin each, in the order of their codes, and the others share one."""
    levels = np.fmax(values + 1, 0).astype(np.int64)  # 0 is a missing value
    sizes = np.bincount(levels, minlength=1)
    common = np.sort(np.argsort(-sizes[1:], kind="stable")[:RARE])
    bins = np.full(len(sizes), RARE, np.uint8)
    bins[0], bins[common + 1] = MISSING, np.arange(len(common))
    return bins[levels]


def _classes(y: Floats, numeric: bool) -> Codes:
    codes = _bins(y, np.array([not numeric]), binned=True)
    if not numeric:
        return codes
    sizes = np.bincount(codes[0], minlength=BINS)[:BINS]
    return np.append(target_classes(sizes / max(sizes.sum(), 1)), np.uint8(MISSING))[codes]


def _packed(codes: Codes) -> tuple[Codes, int]:
    """Without each column's empty bins; and how many that leaves, which is the code of a missing value."""
    places = np.zeros((len(codes), BINS + 1), np.uint8)
    _mark(codes, places)
    places = np.cumsum(places, axis=1, dtype=np.uint8) - places
    places[:, MISSING] = bins = int(places[:, MISSING].max(initial=1))
    _renumber(codes, places)
    return codes, bins


@kernel
def _mark(codes: Codes, filled: Codes) -> None:
    for column in range(len(codes)):
        for code in codes[column]:
            filled[column, code] = 1


@kernel
def _renumber(codes: Codes, places: Codes) -> None:
    for column in range(len(codes)):
        for row in range(codes.shape[1]):
            codes[column, row] = places[column, codes[column, row]]
