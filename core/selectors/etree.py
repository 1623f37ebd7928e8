"""ETree: impurity importances in 200 extra-trees of depth 3. The same forest scores selections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.encoding import encode, needs_encoding
from driftkeel.core.selectors.etree_kernel import LARGEST_DRAW, MISSING, ZERO, Keys, grow
from driftkeel.core.selectors.sharing import Ranker, SharingSelector, Spread

TREES = 200
NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Forest:
    """A table laid out for growing forests on any subset of its rows."""

    keys: Keys  # features by rows, the rows sorted by class
    position: Ints  # of each of the table's rows in that order
    bounds: Ints
    target: Floats  # empty unless it is numeric

    @classmethod
    def of(cls, data: Dataset) -> "Forest":
        numeric = data.task == "numeric"
        labels = np.zeros(data.rows, np.int64) if numeric else data.y.astype(np.int64)
        order = np.argsort(labels, kind="stable")
        bounds = np.concatenate([[0], np.cumsum(np.bincount(labels))])
        keys = _keys(_as_float32(data.x.T).take(order, axis=1))
        return cls(keys, np.argsort(order), bounds, data.y if numeric else np.empty(0))

    def first(self, features: int) -> "Forest":
        return replace(self, keys=self.keys[:features])

    def importances(self, train: Ints, seed: int) -> Floats:
        importances, _ = self._grow(train, NO_ROWS, seed)
        return importances / (float(importances.sum()) or 1.0)

    def predict(self, train: Ints, test: Ints, seed: int) -> Floats:
        """For each test row, the probability of each class, or the predicted number in one column."""
        return self._grow(train, test, seed)[1]

    def _grow(self, train: Ints, test: Ints, seed: int) -> tuple[Floats, Floats]:
        train, test = self.position[train], self.position[test]
        start = np.zeros(len(self.position), np.int32)
        start[train], start[test] = 1, -1
        target, centre, unit = self.target, 0.0, 1.0
        if len(target):
            centre, unit = target[train].mean(), target[train].std() or 1.0
            target, totals = np.where(start > 0, target - centre, 0) / unit, np.zeros(1)
        else:
            totals = np.diff(np.cumsum(np.r_[0.0, start > 0])[self.bounds])
        importances, predictions = np.zeros(len(self.keys)), np.zeros((len(test), len(totals)))
        root = np.r_[len(train), totals]
        scaled = target.astype(np.float32)
        grow(self.keys, self.bounds, scaled, start, root, _states(seed), test, importances, predictions)
        return importances, centre + unit * predictions / TREES


def _as_float32(columns: Floats) -> np.ndarray:
    """Columns that float32 would flatten are rescaled first, which leaves their trees as they are."""
    low, high = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
    span = high - low
    awkward = (span > 0) & ((span < 1e-4) | (span > 1e30) | (abs(low) > 1e4 * span))
    with np.errstate(over="ignore"):
        values = columns.astype(np.float32)
    values[awkward] = (columns[awkward] - low[awkward, None]) / span[awkward, None]
    return values


def _keys(values: np.ndarray) -> Keys:
    keys: Keys = abs(values).view(np.uint32)
    np.negative(keys, out=keys, where=values < 0)
    keys += ZERO
    keys[np.isnan(values)] = MISSING
    return keys


@lru_cache(maxsize=256)
def _states(seed: int) -> Ints:
    """Where each tree's random stream starts, as in a scikit-learn forest with this `random_state`."""
    random = np.random.RandomState(seed % 2**32)
    states = random.randint(LARGEST_DRAW, size=TREES, dtype=np.int64)
    for tree in range(TREES):
        random.seed(states[tree])
        states[tree] = random.randint(LARGEST_DRAW) or 1
    return states


def _rank(forest: Forest, train: Ints, k: int, seed: int) -> Floats:
    return forest.importances(train, seed)


def _encode_and_rank(data: Dataset, train: Ints, k: int, seed: int) -> Floats:
    return Forest.of(encode(data, train)).importances(train, seed)


def _share(data: Dataset, subsets: Sequence[Ints], spread: Spread) -> Ranker:
    return partial(_encode_and_rank, data) if needs_encoding(data).any() else partial(_rank, Forest.of(data))


ETREE = SharingSelector.of("etree", _share)
