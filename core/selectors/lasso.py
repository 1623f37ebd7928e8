"""LASSO_Stability: how often a feature has a coefficient in L1-penalised fits to 50 random halves of the
rows.

    each fit minimises loss(y, Xb) + λ Σ |b_j|
    weight of feature j = the share of the fits in which b_j is not 0, plus a small term that breaks ties

Meinshausen and Bühlmann (2010), "Stability selection".

>>> x = np.random.default_rng(0).normal(size=(200, 4))
>>> data = Dataset(tuple("abcd"), x, np.zeros(4, bool), 1.0 * (x[:, 0] - x[:, 3] > 0), "binary")
>>> (LASSO_STABILITY.weigh(data, 2, 0) > 0.9).tolist()
[True, False, False, True]
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.encoding import encode, standardise
from driftkeel.core.selectors.lasso_kernel import Singles, fit
from driftkeel.core.selectors.sharing import Ranker, SharingSelector, Spread

HALVES = 50
PENALTY_SHARE = 0.25  # of the smallest penalty that would keep every feature out


@dataclass(frozen=True)
class Lasso:
    """Logistic for classes, one against the rest, and linear for a numeric target.

    `c` is liblinear's inverse penalty, which it also charges to the intercept. A fixed one admits nothing
    on few rows and everything on many, so by default the penalty is set from the data. Features with equal
    counts are ordered by how strongly they enter, or how nearly; with `sorted_ties`, as a reversed quicksort
    leaves them.
    """

    c: float | None = None
    standardised: bool = True
    sorted_ties: bool = False

    def selector(self) -> SharingSelector:
        return SharingSelector.of("lasso_stability", self._share)

    def _share(self, data: Dataset, subsets: Sequence[Ints], spread: Spread) -> Ranker:
        return partial(self._rank, data)

    def _rank(self, data: Dataset, train: Ints, k: int, seed: int) -> Floats:
        scores, deviations = standardise(encode(data, train), train)
        columns = np.ones((data.width + 1, len(train)), np.float32)
        columns[:-1] = scores
        random = np.random.RandomState(seed % 2**32)
        halves = [np.sort(random.permutation(len(train))[: len(train) // 2]) for _ in range(HALVES)]
        entered, strength = np.zeros((HALVES, data.width), bool), np.zeros(data.width)
        for y in _targets(data, train):
            penalties = self._penalties(columns, y, deviations)
            for half, (coefficients, pulls) in enumerate(_fits(columns, y, halves, data.task, penalties)):
                entered[half] |= coefficients[:-1] != 0
                strength += np.minimum(abs(pulls[:-1]) / penalties[:-1], 1) + abs(coefficients[:-1])
        counts = entered.sum(axis=0)
        if self.sorted_ties:
            # Bytes take numpy's plain quicksort on every processor. Ties move too little to stop being ties.
            places = np.argsort(np.argsort(counts.astype(np.uint8)))
            return np.asarray(1 + counts / HALVES + 1e-9 * places / data.width)
        return np.asarray((counts + strength / (strength + HALVES)) / HALVES)

    def _penalties(self, columns: Singles, y: Singles, deviations: Floats) -> Floats:
        if self.c is None:
            excluding = float(abs(np.vecdot(columns[:-1], y - y.mean())).max()) / 2
            penalties = np.append(np.full(len(deviations), max(PENALTY_SHARE * excluding, 1e-3)), 0.0)
        else:
            penalties = np.full(len(columns), 1 / self.c)
        if not self.standardised:  # the same fit as on the centred raw columns, and far better conditioned
            penalties[:-1] /= np.where(deviations > 0, deviations, 1)
        return penalties


def _targets(data: Dataset, train: Ints) -> list[Singles]:
    y = data.y[train]
    if data.task == "numeric":
        return [((y - y.mean()) / (y.std() or 1.0)).astype(np.float32)]
    labels = np.unique(y)
    return [(y == label).astype(np.float32) for label in (labels[1:] if len(labels) == 2 else labels)]


def _fits(
    columns: Singles, y: Singles, halves: list[Ints], task: str, penalties: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Each half's coefficients and pulls. A fit starts from the features that most earlier fits agreed on."""
    gathered = np.empty((len(columns), len(halves[0])), np.float32)
    total, votes = np.zeros(len(columns)), np.zeros(len(columns))
    for done, rows in enumerate(halves):
        coefficients, pulls = np.where(4 * votes > done, total / max(done, 1), 0.0), np.empty(len(columns))
        fit(columns, y, rows.astype(np.uint64), task != "numeric", penalties, coefficients, pulls, gathered)
        total += coefficients
        votes += coefficients != 0
        yield coefficients, pulls


LASSO_STABILITY = Lasso().selector()
