"""Groups of features so correlated that one can stand in for another."""

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.encoding import encode, standardise

CORRELATED = 0.8


def correlations(data: Dataset, features: Ints) -> Floats:
    """Absolute correlations between `features`. They describe selections, and play no part in making them."""
    rows, part = np.arange(data.rows), data.take_features(features)
    scores, _ = standardise(part if data.task == "none" else encode(part, rows), rows)
    return np.asarray(abs(scores @ scores.T) / data.rows)


def correlated_groups(correlation: Floats, candidates: Ints) -> list[list[int]]:
    """Disjoint groups of two or more among `candidates`, each begun by the earliest that is still free.

    A feature joins if its mean correlation with all members is at least 0.8, so a chain does not become one
    group.

    >>> correlation = np.array([[1, 0.9, 0.5], [0.9, 1, 0.9], [0.5, 0.9, 1]])
    >>> correlated_groups(correlation, np.arange(3))
    [[0, 1]]
    """
    free, groups = np.ones(len(candidates), bool), []
    for first in range(len(candidates)):
        members: list[int] = []
        summed, newest = np.zeros(len(candidates)), first
        while free[newest] and summed[newest] >= CORRELATED * len(members):
            members.append(int(candidates[newest]))
            free[newest] = False
            summed += correlation[candidates[newest], candidates]
            newest = int(np.argmax(summed * free))
        if len(members) > 1:
            groups.append(members)
    return groups
