"""What the rows around a row say about it: each column's local level, and the row's distance from it.

A day of storms makes every flight later than its own columns suggest, and a price may count only against
that of the hours before. Neither needs a label, so both are known for the unlabelled rows too.
"""

import numpy as np

from driftkeel.core.arrays import Codes, Floats, kernel
from driftkeel.core.performance.samples import EDGE_ROWS, Table, sampled_rows

LEVEL_SPAN, DEVIATION_SPANS = 1 / 4, (1 / 16, 1 / 4, 1.0)  # in windows
BEYOND_CHANCE = 2.0
FARTHEST = 4.0


def standardised(table: Table, values: Floats) -> Floats:
    """arsinh((x - median) / interdecile range) by the labelled rows, so that no outlier sways an average."""
    scaled = np.full(values.shape, np.nan)
    for column, out in zip(values, scaled, strict=True):
        past = column[sampled_rows(table.labelled_rows, EDGE_ROWS)]
        if len(past := past[np.isfinite(past)]):
            low, centre, high = np.quantile(past, [0.1, 0.5, 0.9])
            out[:] = np.arcsinh((column - centre) / (high - low or 1.0)).clip(-FARTHEST, FARTHEST)
    return scaled


def wandering(table: Table, scaled: Floats) -> Floats:
    """The columns whose labelled rows are like those just before them. For the rest, context is only noise.

    Among independent rows, a moving average at rate r has r / (2 - r) of the column's variance.
    """
    past, rates = (
        np.nan_to_num(scaled[:, : table.labelled_rows]),
        _rates(table, LEVEL_SPAN)[: table.labelled_rows],
    )
    by_chance = past.var(axis=1) * np.mean(rates / (2 - rates))
    return np.asarray(scaled[_moving_average(past, rates).var(axis=1) > BEYOND_CHANCE * by_chance])


def levels(table: Table, scaled: Floats) -> Codes:
    """The mean of the moving averages from before and from after each row."""
    rates = _rates(table, LEVEL_SPAN)
    backward = _moving_average(scaled[:, ::-1].copy(), rates[::-1].copy())[:, ::-1]
    return table.binned((_moving_average(scaled, rates) + backward) / 2)


def deviations(table: Table, scaled: Floats) -> Codes:
    """Each row's distance from the moving averages up to it."""
    return table.binned(
        np.vstack([scaled - _moving_average(scaled, _rates(table, s)) for s in DEVIATION_SPANS])
    )


def _rates(table: Table, span: float) -> Floats:
    return np.asarray(np.minimum(1 / (span * np.diff(table.starts)), 0.5)[table.windows])


@kernel
def _moving_average(values: Floats, rates: Floats) -> Floats:
    """Exponentially weighted, along each column's rows. Missing values are passed over."""
    averages = np.empty_like(values)
    for column in range(len(values)):
        total, mass = 0.0, 1e-9
        for row in range(len(rates)):
            if not np.isnan(values[column, row]):
                total += rates[row] * (values[column, row] - total)
                mass += rates[row] * (1 - mass)
            averages[column, row] = total / mass
    return averages
