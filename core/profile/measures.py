"""How alike the selections of many resamples are. `chosen` is resamples by features, True where selected."""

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
    overlaps = _overlaps(chosen)
    return float((overlaps / (2 * k - overlaps)).mean())


def random_jaccard(width: int, k: int) -> float:
    """The Jaccard value of two selections whose overlap is that expected by chance."""
    return k / (2 * width - k)


def kuncheva(chosen: Mask, k: int) -> float:
    """Kuncheva's (2007) index: 0 for chance and 1 for identical selections. Needs `k` below the width."""
    width = chosen.shape[1]
    return float((_overlaps(chosen).mean() * width - k * k) / (k * (width - k)))


def nogueira(chosen: Mask) -> tuple[float, tuple[float, float]]:
    """The estimator of Nogueira, Sechidis and Brown (2018), with its asymptotic 95% interval."""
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

    Two selections with a and b members of a group share min(a, b) of them, and chance is reckoned
    likewise. Without groups it equals the plain index. It is None if even random selections always match.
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
