"""mRMR (minimum redundancy, maximum relevance), which picks features one at a time.

    next pick = the feature f with the largest F(f, target) / mean |corr(f, g)|, over earlier picks g

F is the F statistic. Ding and Peng (2005), "Minimum redundancy feature selection from microarray gene
expression data", call this the FCQ scheme.

Here b is a copy of a, so it is passed over for the weaker c:

>>> from driftkeel.core.selectors.base import top
>>> x = np.random.default_rng(0).normal(size=(200, 4))
>>> x[:, 1] = x[:, 0]
>>> data = Dataset(tuple("abcd"), x, np.zeros(4, bool), 1.0 * (2 * x[:, 0] + x[:, 2] > 0), "binary")
>>> top(MRMR.weigh(data, 2, 0), 2).tolist()
[0, 2]
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.encoding import encode, standardise
from driftkeel.core.selectors.sharing import Ranker, SharingSelector, Spread

FLOOR = 0.001  # of each absolute correlation
ROUNDING = 1e-10  # scores this close are tied, and a correlation this close to 1 is a copy


def _rank(data: Dataset, train: Ints, k: int, seed: int) -> Floats:
    scores, _ = standardise(encode(data, train), train)
    relevance = _relevance(scores, data.y[train], data.task == "numeric")
    candidates = np.argsort(-relevance, kind="stable")[: np.count_nonzero(relevance > 0)]
    weights = np.zeros(data.width)
    _pick(scores, relevance, candidates, min(k, len(candidates)), weights)
    return weights


def _relevance(scores: Floats, y: Floats, numeric: bool) -> Floats:
    """The F statistic, but for its degrees of freedom, which all features share."""
    if numeric:
        explained = np.vecdot(scores, (y - y.mean()) / (y.std() or 1.0) / len(y)) ** 2
    else:
        members = (y == np.unique(y)[:, None]).astype(np.float64)
        explained = (np.vecdot(scores[:, None], members) ** 2 / members.sum(axis=1)).sum(axis=1) / len(y)
    return np.where(explained > ROUNDING**2, explained / np.maximum(1 - explained, ROUNDING), 0.0)


@kernel
def _pick(scores: Floats, relevance: Floats, candidates: Ints, k: int, weights: Floats) -> None:
    """Weigh the first pick `k`, the second `k - 1`, and so on.

    A candidate's summed correlations only grow, so a partial sum bounds its score. It is brought up to date
    only while that bound could still win, which spares most of the correlations.
    """
    picks, summed = np.empty(k, np.int64), np.zeros(len(scores), np.int64)
    redundancy = np.zeros(len(scores))
    for step in range(k):
        best, highest = -1, -1.0
        for feature in candidates:
            if weights[feature] > 0:
                continue
            while summed[feature] < step and relevance[feature] >= highest * redundancy[feature] * 0.999:
                first, second, product = scores[feature], scores[picks[summed[feature]]], 0.0
                for row in range(len(first)):
                    product += first[row] * second[row]
                redundancy[feature] += max(abs(product) / len(first), FLOOR)
                summed[feature] += 1
            if summed[feature] == step:
                score = relevance[feature] / redundancy[feature] if step else relevance[feature]
                score = 0.0 if step and redundancy[feature] > step - ROUNDING else score
                if score > highest * (1 + ROUNDING) or (score >= highest * (1 - ROUNDING) and feature < best):
                    best, highest = feature, score
        picks[step], weights[best] = best, k - step


def _share(data: Dataset, subsets: Sequence[Ints], spread: Spread) -> Ranker:
    return partial(_rank, data)


MRMR = SharingSelector.of("mrmr", _share)
