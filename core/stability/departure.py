"""Whether a filter's weights depend on the order of the blocks more, or less, than chance allows."""

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.selectors.moments import ratio

# Shuffles give only a mean and a spread, and wild values or rare labels make the true tail heavier than
# a normal one. A t distribution this wide covers such data; benchmarks/stability.py measures it.
FREEDOM = 15


def distance(first: Floats, second: Floats) -> Floats:
    """Euclidean, along the last axis, in units of the largest weight of all."""
    largest = np.maximum(first.max(), second.max())
    length: Floats = np.linalg.norm(ratio(first - second, largest), axis=-1)
    return length


def movement(weights: Floats, shares: Floats) -> Floats:
    """How far the record chain's tables are from its last, in each order.

    `weights` is orders by tables by features, and `shares` is each table's share of the rows. Consecutive
    tables would not do: they differ as much in shuffled order as they do under a lasting change.
    """
    evenness = np.sqrt(shares[:-1] / (1 - shares[:-1]))  # puts every table's sampling noise on one scale
    return np.sqrt(distance(weights[:, :-1], weights[:, -1:]) @ evenness)


def departure(values: Floats) -> float:
    """A z score for the first of `values` among the others, which come from shuffled orders.

    If the blocks are exchangeable, it passes ±z about as often as a standard normal does, at worst.
    """
    shuffled = values[1:]
    if np.ptp(shuffled) <= 1e-6 * np.abs(values).max():
        return 0.0
    t = (values[0] - shuffled.mean()) / (shuffled.std(ddof=1) * np.sqrt(1 + 1 / len(shuffled)))
    freedom = min(FREEDOM, len(values) * 0.375)
    return float(np.sign(t) * np.sqrt((freedom - 0.5) * np.log1p(t * t / freedom)))  # t to z, after Wallace
