"""How alike two selections are: as sets of features, or by their weights. 1 means the same."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.names import require
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.moments import ratio

ABSENT = -np.inf  # the weight of a feature that a table lacks


@dataclass(frozen=True)
class Overlap:
    """The sizes of two sets, of their intersection, and of the pool that they were chosen from."""

    common: Floats
    first: Floats
    second: Floats
    pool: Floats


def jaccard(sets: Overlap) -> Floats:
    return ratio(sets.common, sets.first + sets.second - sets.common)


def dice(sets: Overlap) -> Floats:
    return ratio(2 * sets.common, sets.first + sets.second)


def ochiai(sets: Overlap) -> Floats:
    return ratio(sets.common, np.sqrt(sets.first * sets.second))


def hamming(sets: Overlap) -> Floats:
    return 1 - ratio(sets.first + sets.second - 2 * sets.common, sets.pool)


def kuncheva(sets: Overlap) -> Floats:
    """Overlap beyond chance, in the form that allows unequal sets. It is 0 when a set is the whole pool."""
    spread = sets.first * (sets.pool - sets.first) * sets.second * (sets.pool - sets.second)
    return ratio(sets.common * sets.pool - sets.first * sets.second, np.sqrt(spread))


def pearson(first: Floats, second: Floats) -> Floats:
    """Along the last axis. Two flat lists of weights agree fully; a flat and an uneven one, not at all."""
    first, second = _unit(first), _unit(second)
    both_flat = ~(first.any(axis=-1) | second.any(axis=-1))
    return np.where(both_flat, 1.0, np.clip(np.vecdot(first, second), -1, 1))


def spearman(first: Floats, second: Floats) -> Floats:
    return pearson(_ranks(first), _ranks(second))


def _unit(weights: Floats) -> Floats:
    shifted = weights - weights[..., :1]
    scaled = ratio(shifted, np.abs(shifted).max(axis=-1, keepdims=True))
    centred = scaled - scaled.mean(axis=-1, keepdims=True)
    return ratio(centred, np.linalg.norm(centred, axis=-1, keepdims=True))


def _ranks(weights: Floats) -> Floats:
    """Breaking ties both ways gives each tied weight the same mean rank."""
    rising = np.argsort(np.argsort(weights, kind="stable"))
    falling = np.argsort(np.argsort(-weights, kind="stable"))
    return (rising - falling).astype(np.float64)


@dataclass(frozen=True)
class SetSimilarity:
    of_sets: Callable[[Overlap], Floats]

    def between(self, first: Floats, second: Floats, k: int) -> float:
        """Compare the top `k` of two tables, given as weights over the same features."""
        a, b = (np.intersect1d(top(w, k), np.flatnonzero(w > ABSENT)) for w in (first, second))
        sizes = (len(np.intersect1d(a, b)), len(a), len(b), np.sum(np.maximum(first, second) > ABSENT))
        return float(self.of_sets(Overlap(*np.array(sizes, np.float64)[:, None]))[0])


@dataclass(frozen=True)
class WeightSimilarity:
    of_weights: Callable[[Floats, Floats], Floats]

    def between(self, first: Floats, second: Floats, k: int) -> float:
        """Compare the weights of the features that both tables have."""
        shared = np.minimum(first, second) > ABSENT
        return float(self.of_weights(first[shared], second[shared])) if shared.any() else 0.0


Similarity = SetSimilarity | WeightSimilarity

SIMILARITIES: dict[str, Similarity] = {
    "jaccard": SetSimilarity(jaccard),
    "tanimoto": SetSimilarity(jaccard),  # on sets, the two are one measure
    "dice": SetSimilarity(dice),
    "ochiai": SetSimilarity(ochiai),
    "hamming": SetSimilarity(hamming),
    "kuncheva": SetSimilarity(kuncheva),
    "pearson": WeightSimilarity(pearson),
    "spearman": WeightSimilarity(spearman),
}


def get_similarity(name: str) -> Similarity:
    return SIMILARITIES[require(name, SIMILARITIES, "similarity", "similarity")]
