"""Tests on the columns that move slowly from row to row, as a sensor's readings or a time of day do.

A window's step is the mean of |x[i] - x[i - 1]|. Rows in random order have a step of at least their mean
absolute deviation, so a low ratio of the two shows serial dependence. Von Neumann's ratio (1941) is the
same with squares.
"""

from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.performance.context import standardised
from driftkeel.core.performance.samples import Table

SERIAL, RANDOM = 0.6, 0.9  # steps, as a share of the mean absolute deviation
LONGER = 1.25  # times the longest step of a labelled window
FEWEST_ROWS = 30


@dataclass(frozen=True)
class Steps:
    """Of one serial column, in each unlabelled window."""

    smooth: Mask  # as usual, so the column is not shuffled
    shuffled: Mask
    longer: bool  # over all of them, as when some rows no longer come


def measure_steps(table: Table, column: int) -> Steps | None:
    """None unless the column is serial in the labelled windows."""
    if table.categorical[column]:
        return None
    values, first = np.nan_to_num(standardised(table, table.values[[column]])[0]), table.labelled_windows
    steps = _window_means(table, np.abs(np.diff(values, prepend=values[0])))
    spreads = _window_means(table, np.abs(values - _window_means(table, values)[table.windows]))
    if not 0 < steps[:first].sum() < SERIAL * spreads[:first].sum():
        return None
    usual, sizes = np.quantile(steps[:first], 0.85), np.diff(table.starts)
    shuffled = (steps > np.maximum(RANDOM * spreads, 2 * usual)) & (sizes >= FEWEST_ROWS)
    # Some columns turn rough by themselves, unless those windows are the newest and so the start of a fault.
    shuffled &= steps > steps[: max(first - first // 8, 1)].max()
    longer = np.average(steps[first:], weights=sizes[first:]) > LONGER * steps[:first].max()
    return Steps(steps[first:] <= 2 * usual, shuffled[first:], bool(longer))


def _window_means(table: Table, values: Floats) -> Floats:
    return np.asarray(table.window_sums(values) / np.diff(table.starts))
