"""ETree: impurity importances in a forest of 200 extra-trees of depth 3. The same forest scores selections.

A node draws one random threshold for each of some random features, and splits where the impurity falls most.
The impurity is Gini's for classes, and the variance for a numeric target.

    weight of a feature = its splits' share of a tree's fall in impurity, averaged over the trees

Geurts, Ernst and Wehenkel (2006), "Extremely randomized trees".

>>> from driftkeel.core.selectors.base import top
>>> x = np.random.default_rng(0).normal(size=(200, 4))
>>> data = Dataset(tuple("abcd"), x, np.zeros(4, bool), 1.0 * (x[:, 2] > 0), "binary")
>>> top(ETREE.weigh(data, 1, 0), 1).tolist()
[2]
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.bitmaps import BITS, MISSING, Keys, RangeIndex, build_index, to_bitmap
from driftkeel.core.selectors.encoding import encode, needs_encoding
from driftkeel.core.selectors.etree_kernel import LARGEST_DRAW, ZERO, grow
from driftkeel.core.selectors.sharing import Ranker, SharingSelector, Spread

TREES = 200
LANES = 8  # words that a vector instruction sums at once
NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Forest:
    """A table laid out for growing forests on any subset of its rows."""

    keys: Keys  # features by rows
    index: RangeIndex
    slots: Ints  # of each row in a bitmap
    bounds: Ints  # between the classes' words
    target: Floats  # empty unless it is numeric

    @classmethod
    def of(cls, data: Dataset) -> "Forest":
        numeric = data.task == "numeric"
        labels = np.zeros(data.rows, np.int64) if numeric else data.y.astype(np.int64)
        sizes = np.bincount(labels)
        lanes = LANES if numeric else 1
        words = -(-sizes // (BITS * lanes)) * lanes
        bounds, slots = np.r_[0, np.cumsum(words)], np.empty(data.rows, np.int64)
        for label in np.flatnonzero(sizes):
            slots[labels == label] = BITS * bounds[label] + np.arange(sizes[label])
        keys = _keys(_as_float32(data.x.T))
        return cls(
            keys, build_index(keys, slots, bounds[-1]), slots, bounds, data.y if numeric else np.empty(0)
        )

    def first(self, features: int) -> "Forest":
        return replace(self, keys=self.keys[:features])

    def importances(self, train: Ints, seed: int) -> Floats:
        importances, _ = self._grow(train, NO_ROWS, seed)
        return importances / (float(importances.sum()) or 1.0)

    def predict(self, train: Ints, test: Ints, seed: int) -> Floats:
        """For each test row, the probability of each class, or the predicted number in one column."""
        return self._grow(train, test, seed)[1]

    def _grow(self, train: Ints, test: Ints, seed: int) -> tuple[Floats, Floats]:
        words = self.bounds[-1]
        members = to_bitmap(self.slots[train], words)
        scaled, centre, unit = np.empty((0, 0), np.float32), 0.0, 1.0
        if len(self.target):
            centre, unit = self.target[train].mean(), self.target[train].std() or 1.0
            scaled, totals = np.zeros((BITS, words), np.float32), np.zeros(1)
            scaled.T[np.divmod(self.slots[train], BITS)] = (self.target[train] - centre) / unit
        else:
            totals = np.diff(np.cumsum(np.r_[0.0, np.bitwise_count(members)])[self.bounds])
        importances, predictions = np.zeros(len(self.keys)), np.zeros((len(totals), len(test)))
        root, held_out = np.r_[len(train), totals], self.keys.take(test, axis=1)
        grow(
            self.index, self.bounds, scaled, members, root, _states(seed), held_out, importances, predictions
        )
        if len(totals) == 2:
            predictions[0] = TREES - predictions[1]
        return importances, centre + unit * predictions.T / TREES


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
    signs = (values.view(np.int32) >> 31).view(np.uint32)
    keys ^= signs
    keys += ZERO - signs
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
