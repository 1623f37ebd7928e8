"""Tests whether a filter's weights have moved more than chance allows: over a whole history, or recently."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.selectors.moments import ratio

# Shuffles give only a mean and a spread, and wild values or rare labels make the true tail heavier than
# a normal one. A t distribution this wide covers such data; benchmarks/stability.py measures it.
FREEDOM = 15

CHANCE = 1e-4  # of a departure under normal theory. Skewed weights and cycles make one far likelier
LEVERAGE = 4.0  # standard deviations, beyond which a window counts no more
FEWEST_WINDOWS = 8  # in which a feature was observed in the baseline
CONTENDER = 0.5  # of the lightest selected weight: a feature that stays below it is far from being selected


@dataclass(frozen=True)
class Shift:
    """Each feature's mean weight in the recent windows, against that in the baseline's."""

    evidence: Floats  # as a share of what makes a departure; 0 for a feature that cannot be judged
    effect: Floats  # the change of weight, as a multiple of the least that counts
    serial: Floats  # the correlation of its weights in consecutive windows of the baseline
    judged: Mask

    @property
    def moved(self) -> list[int]:
        """The features that have departed, the furthest first."""
        moved = np.flatnonzero(self.evidence >= 1)
        return sorted(moved.tolist(), key=lambda feature: -self.evidence[feature] * self.effect[feature])


def distance(first: Floats, second: Floats) -> Floats:
    """Euclidean, along the last axis, in units of the largest weight of all."""
    largest = np.maximum(first.max(), second.max())
    length: Floats = np.linalg.norm(ratio(first - second, largest), axis=-1)
    return length


def movement(weights: Floats, shares: Floats) -> Floats:
    """A statistic of how far the weights on the record chain's tables are from those on all rows, in each
    order.

        sqrt(Σ_i distance(w_i, w_last) sqrt(s_i / (1 - s_i))), where table i has the share s_i of the rows

    `weights` is orders by tables by features. Consecutive tables would not do: they differ as much in
    shuffled order as they do under a lasting change.
    """
    evenness = np.sqrt(shares[:-1] / (1 - shares[:-1]))  # puts every table's sampling noise on one scale
    return np.sqrt(distance(weights[:, :-1], weights[:, -1:]) @ evenness)


def departure(values: Floats) -> float:
    """A z score for the first of `values` among the n others, which come from shuffled orders.

        t = (first - mean) / (sd sqrt(1 + 1 / n)), converted to the normal score with the same tail

    If the blocks are exchangeable, it passes ±z about as often as a standard normal does, at worst.

    >>> shuffled = np.random.default_rng(0).normal(size=39)
    >>> abs(departure(np.append(0.0, shuffled))) < 1, departure(np.append(6.0, shuffled)) > 4
    (True, True)
    """
    shuffled = values[1:]
    if np.ptp(shuffled) <= 1e-6 * np.abs(values).max():
        return 0.0
    t = (values[0] - shuffled.mean()) / (shuffled.std(ddof=1) * np.sqrt(1 + 1 / len(shuffled)))
    return float(np.sign(t) * _t_to_z(t, min(FREEDOM, len(values) * 0.375)))


def shift(before: Floats, after: Floats, k: int, min_effect: float) -> Shift | None:
    """A two-sample t test for each feature, on weights that are windows by features, NaN where unobserved.

        t = Σ clip((recent - mean) / s, ±4) / sqrt(m (1 + m / n)), over m recent windows and n in the baseline
        s² = the baseline's variance times (1 + r) / (1 - r), where r is its lag-1 autocorrelation

    The clipping keeps one wild window from making a departure. The threshold has a Bonferroni correction for
    the number of features. The result is None if no feature can be judged.

    >>> weights = np.random.default_rng(0).normal(0.5, 0.01, size=(28, 3))
    >>> shift(weights[:20], weights[20:] - [0, 0.3, 0], k=2, min_effect=0.05).moved
    [1]
    """
    (n, mean, residuals), (recent, now, _) = _centred(before), _centred(after)
    if not (judged := (n >= FEWEST_WINDOWS) & (recent > 0)).any():
        return None
    n, recent, larger = np.maximum(n, 2), np.maximum(recent, 1), np.maximum(mean, now)
    unit = np.maximum(larger, 1e-300)  # keeps the squares of huge weights finite
    residuals /= unit
    squares = np.maximum((residuals * residuals).sum(axis=0), 1e-18)
    serial = np.clip((residuals[1:] * residuals[:-1]).sum(axis=0) / squares, 0, 0.8)
    overdispersion = (1 + serial) / (1 - serial)
    scores = np.clip((after - mean) / unit / np.sqrt(squares / (n - 1) * overdispersion), -LEVERAGE, LEVERAGE)
    t = np.nansum(scores, axis=0) / np.sqrt(recent * (1 + recent / n))
    threshold = -NormalDist().inv_cdf(CHANCE / 2 / judged.sum())
    effect = np.abs(now - mean) / unit / max(2 * min_effect, 0.01)
    contending = judged & (larger >= CONTENDER * np.sort(mean[judged])[-k:][0])
    return Shift(np.minimum(_t_to_z(t, n - 1) / threshold, effect) * contending, effect, serial, judged)


def _centred(weights: Floats) -> tuple[Floats, Floats, Floats]:
    """By feature, the number of windows and their mean; and each window's residual, or 0."""
    observed = weights == weights
    count = observed.sum(axis=0, dtype=np.float64)
    mean = np.where(observed, weights, 0.0).sum(axis=0) / np.maximum(count, 1)
    return count, mean, np.where(observed, weights - mean, 0.0)


def _t_to_z(t: Floats, freedom: Floats | float) -> Floats:
    """The size of the normal score with the same tail as Student's t, by Wallace's (1959) approximation."""
    return np.asarray(np.sqrt((freedom - 0.5) * np.log1p(t * t / freedom)))
