"""How far the path of a filter's weights is from the paths that the same blocks give in shuffled order."""

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.selectors.moments import ratio, total
from driftkeel.core.stability.chains import Chain

LATE_EMPHASIS = 1.5


def distance(first: Floats, second: Floats) -> Floats:
    """sum|a - b| / sum(a + b) along the last axis, from 0 to 1."""
    return ratio(total(np.abs(first - second)), total(first + second))


def movement(path: Chain, cuts: Chain, weights: Floats) -> Floats:
    """Each order's mean distance between consecutive tables, on the features that they share.

    Later steps count more, because the early ones are mostly sampling noise.
    """
    shared = np.arange(weights.shape[-1]) < path.widths[:-1, None]
    along = weights[:, np.searchsorted(cuts.rows, path.rows)]
    emphasis = path.rows[1:] ** LATE_EMPHASIS
    mean: Floats = distance(along[:, :-1] * shared, along[:, 1:] * shared) @ emphasis / emphasis.sum()
    return mean


def departure(values: Floats) -> float:
    """A z score for the first of `values` among the others, which come from shuffled orders."""
    spread, freedom = values.std(), len(values) - 2
    if spread <= 1e-9 * np.abs(values).max():
        return 0.0
    t = (values[0] - values[1:].mean()) / spread
    return float(np.sign(t) * np.sqrt(freedom * np.log1p(t * t / freedom)))
