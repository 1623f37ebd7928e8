"""Tells a new mix of rows from a fault. When other rows come, the columns move together, as more children
bring more who are unmarried. A fault moves its column whatever the others say.
"""

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.performance.boosting import boost
from driftkeel.core.performance.samples import Table

TREES = 16
LEAST_EXPLAINED = 0.05  # of a column's variance
MOST_OUTSIDE = 0.02  # of a new mix's values, beyond the past's 0.1% and 99.9% quantiles


def explains_repeats(table: Table, column: int, rows: Mask, others: Mask) -> bool:
    """Whether the `others` predict most of the rise in the share of the values on `rows`."""
    holds = np.isin(table.values[column], table.values[column, rows]).astype(np.float64)
    return _predicted_share(table, holds, others, (table.window_sums(rows) > 0)[table.windows])[0] > 1 / 2


def explains_shift(table: Table, column: int, rows: Mask) -> bool:
    """Whether the other columns have moved along with this one's shift on `rows`.

    Choosing rows by this column moves its prediction from the others by R² of its own move, and choosing them
    by the others moves it as far. A fault leaves it where it was.
    """
    values, others = table.values[column], np.arange(len(table.codes)) != column
    past = values[: table.labelled_rows]
    if not len(past := past[np.isfinite(past)]):
        return False
    low, high = np.quantile(past, [0.001, 0.999])
    if np.mean((values[rows] < low) | (values[rows] > high)) > MOST_OUTSIDE:
        return False
    share, explained = _predicted_share(table, table.codes[column].astype(np.float64), others, rows)
    return explained > LEAST_EXPLAINED and share > explained / 2


def _predicted_share(table: Table, values: Floats, others: Mask, rows: Mask) -> tuple[float, float]:
    """How much of the move in the values' mean on `rows` the `others` predict, and their R² in the past."""
    past = table.windows < table.labelled_windows
    fitted = boost(table.codes[others], values[:, None], past.astype(np.float64), TREES)[0][:, 0]
    usual, variance = values[past].mean(), values[past].var()
    if not (variance and (move := values[rows].mean() - usual)):
        return 0.0, 0.0
    return float((fitted[rows].mean() - usual) / move), float(1 - (values - fitted)[past].var() / variance)
