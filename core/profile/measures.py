"""Stability indices: how alike the selections of many resamples are.

`chosen` is resamples by features, True where selected. In the formulas, each selection has k of p features,
and two selections have r in common.
"""

from collections import Counter
from math import comb

import numpy as np

from driftkeel.core.arrays import Floats, Mask

Z_95 = 1.959963984540054


def _overlaps(chosen: Mask) -> Floats:
    """How many features each pair of resamples shares."""
    used = chosen[:, chosen.any(axis=0)].astype(np.float64)
    return np.asarray((used @ used.T)[np.triu_indices(len(used), 1)])


def jaccard(chosen: Mask, k: int) -> float:
    """The mean over all pairs of selections of r / (2k - r), the size of their intersection over their union.

    >>> chosen = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]], bool)
    >>> round(jaccard(chosen, k=2), 3)
    0.556
    """
    overlaps = _overlaps(chosen)
    return float((overlaps / (2 * k - overlaps)).mean())


def random_jaccard(width: int, k: int) -> float:
    """The Jaccard value of two selections whose overlap is that expected by chance."""
    return k / (2 * width - k)


def kuncheva(chosen: Mask, k: int) -> float:
    """The mean over all pairs of (r p - k²) / (k (p - k)): 0 for chance, and 1 for identical selections.

    Kuncheva (2007), "A stability index for feature selection". It needs k < p.

    >>> chosen = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]], bool)
    >>> round(kuncheva(chosen, k=2), 3)
    0.333
    """
    width = chosen.shape[1]
    return float((_overlaps(chosen).mean() * width - k * k) / (k * (width - k)))


def nogueira(chosen: Mask) -> tuple[float, tuple[float, float]]:
    """1 - mean(s²) / ((k / p)(1 - k / p)), with its asymptotic 95% interval.

    s² is the sample variance of a feature's being selected. Nogueira, Sechidis and Brown (2018), "On the
    stability of feature selection algorithms". Where all selections have one size, it equals Kuncheva's
    index.

    >>> chosen = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]], bool)
    >>> round(nogueira(chosen)[0], 3)
    0.333
    """
    frequency, shares = chosen.mean(axis=0), chosen.mean(axis=1)
    share = shares.mean()
    chance = share * (1 - share)
    estimate = float(1 - chosen.var(axis=0, ddof=1).mean() / chance)
    agreement = (chosen * frequency).mean(axis=1) - shares * share
    influence = (agreement + estimate / 2 * (2 * shares * share - shares - share + 1)) / chance
    margin = float(Z_95 * 2 * influence.std() / np.sqrt(len(chosen)))
    return estimate, (estimate - margin, min(estimate + margin, 1.0))


def adjusted(chosen: Mask, k: int, groups: list[list[int]]) -> float | None:
    """Kuncheva's index, where a selected feature also matches any other member of its group.

    Two selections with a and b members of a group share min(a, b) of them, and chance is reckoned likewise.
    Without groups it equals the plain index. It is None if even random selections always match.

    >>> chosen = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]], bool)
    >>> round(adjusted(chosen, k=2, groups=[[1, 2]]), 3)
    1.0
    """
    width, matched = chosen.shape[1], chosen.copy()
    for group in groups:
        matched[:, group] = np.arange(len(group)) < chosen[:, group].sum(axis=1, keepdims=True)
    sizes = Counter(map(len, groups))
    sizes[1] = width - sum(map(len, groups))
    by_chance = sum(count * _shared_by_chance(width, k, size) for size, count in sizes.items())
    return float((_overlaps(matched).mean() - by_chance) / (k - by_chance)) if k - by_chance > 1e-9 else None


def _shared_by_chance(width: int, k: int, size: int) -> float:
    """The mean of min(a, b) for two hypergeometric counts: the sum over t of P(a >= t) squared."""
    ways, most = comb(width, k), min(size, k)
    exactly = [comb(size, count) * comb(width - size, k - count) / ways for count in range(most, 0, -1)]
    return float((np.cumsum(exactly) ** 2).sum())
