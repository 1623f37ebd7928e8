"""ReliefF: how much more a feature differs between near rows of unlike classes than of the same class.

    weight = mean over rows of (difference to the 10 nearest misses - difference to the 10 nearest hits)

A hit has the row's class and a miss has another. Differences are means, in units of the feature's range.
Kononenko (1994), "Estimating attributes: analysis and extensions of RELIEF".

Distances and differences follow skrebate (Urbanowicz et al. 2018), whose scores these equal for two classes
and for a numeric target. With more classes, misses are weighted by their class's share, as Kononenko has it.
Unlike there, a row with too few neighbours of its class is never made its own.

It finds features that matter only together:

>>> from driftkeel.core.selectors.base import top
>>> x = np.random.default_rng(0).normal(size=(200, 4))
>>> data = Dataset(tuple("abcd"), x, np.zeros(4, bool), 1.0 * (x[:, 1] * x[:, 3] > 0), "binary")
>>> sorted(top(RELIEFF.weigh(data, 2, 0), 2).tolist())
[1, 3]
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.dataset import Dataset
from driftkeel.core.errors import LimitError
from driftkeel.core.selectors import relieff_kernel as loops
from driftkeel.core.selectors.relieff_bounds import EXCLUDED, Bounds
from driftkeel.core.selectors.sharing import Ranker, SharingSelector, Spread

MOST_ROWS = 100_000  # every pair of rows is measured
FEW_ROWS = 200  # up to here, nothing is worth sharing
SHORTLIST = 512  # candidates kept for each row, over all its groups
BLOCK = 32  # rows whose distances are held at once
PARTS = 16
LANES = 8  # features in a vector
ANY_DIFFERENCE = 1e200  # the scale of a discrete feature
# About what a number adds to a distance. At more, all neighbours would share the category and hide its worth.
CATEGORY_MISMATCH = 0.2


@dataclass(frozen=True)
class DistanceMetric:
    """How features are compared, as learned from some rows."""

    scale: Floats
    cap: Floats
    ramp: Floats
    discrete: Mask
    gaps: bool

    @classmethod
    def of(cls, x: Floats, categorical: Mask, discrete: Mask, rows: Ints) -> "DistanceMetric":
        low, high, deviation = np.empty((3, len(discrete)))
        discrete = discrete.copy()
        gaps = loops.describe(x, rows, low, high, deviation, discrete)
        mixed = discrete.any() and not discrete.all()
        mismatch = len(discrete) / discrete.sum() if mixed and not gaps else 1.0
        scale = np.divide(1, high - low, out=np.full(len(low), ANY_DIFFERENCE), where=~discrete)
        ramp = np.where(discrete, 0.0, deviation if mixed else np.inf)
        cap = np.where(categorical & mixed, CATEGORY_MISMATCH, np.where(discrete, mismatch, 1.0))
        return cls(scale, cap, ramp, discrete, gaps)

    def below(self, other: "DistanceMetric") -> "DistanceMetric":
        """A metric whose distances exceed those of neither."""
        scale, cap = np.minimum(self.scale, other.scale), np.minimum(self.cap, other.cap)
        return replace(self, scale=scale, cap=cap, gaps=self.gaps or other.gaps)

    def distances(self, x: Floats, rows: Ints, others: Ints) -> Floats:
        out = np.empty((len(rows), len(others)))
        loops.distances(x, rows, others, *self.terms, out)
        return out

    @property
    def terms(self) -> tuple[Floats, Floats, int]:
        """As the loops take them, for a padded table."""
        return _padded(self.scale, 0.0), _padded(self.cap, 0.0), self.gaps * len(self.cap)


def _padded(values: Floats, filling: float) -> Floats:
    """With a whole number of vectors in each row, and each row contiguous."""
    padded = np.full((*values.shape[:-1], values.shape[-1] + -values.shape[-1] % LANES), filling)
    padded[..., : values.shape[-1]] = values
    return padded


@dataclass(frozen=True)
class Relief:
    """A table made ready for ReliefF on subsets of its rows."""

    x: Floats  # padded
    y: Floats
    numeric: bool
    categorical: Mask
    discrete: Mask
    neighbours: int
    shortlists: tuple[np.ndarray, float, float] | None = None  # keys, with their step and slack

    @property
    def groups(self) -> int:
        return 2 if self.numeric else int(self.y.max()) + 1

    def reach(self, rows: Ints) -> float:
        """How far apart two numeric targets must be to count as unlike."""
        return float(self.y[rows].std(ddof=1)) or 1.0 if self.numeric else 0.0

    def metric(self, rows: Ints) -> DistanceMetric:
        return DistanceMetric.of(self.x, self.categorical, self.discrete, rows)

    def rank(self, train: Ints, k: int, seed: int) -> Floats:
        train = np.sort(train) if self.shortlists else train  # so that they are read in order
        metric, scores = self.metric(train), np.zeros(self.x.shape[1])
        neighbours = self._nearest(train, metric)
        loops.add_scores(
            self.x,
            train,
            neighbours,
            self._worth(train),
            _padded(metric.scale, 0.0),
            _padded(metric.ramp, 0.0),
            scores,
        )
        return np.round(scores[: len(self.discrete)] / len(train), 12)  # equal scores must tie

    def _nearest(self, train: Ints, metric: DistanceMetric) -> Ints:
        found, reach = np.full((len(train), self.groups, self.neighbours), -1), self.reach(train)
        if self.shortlists is None:
            distances = metric.distances(self.x, train, train)
            np.fill_diagonal(distances, np.finfo(np.float64).max)
            # The default sort orders equally near rows as it does in skrebate.
            loops.take_nearest(self.y, train, np.argsort(distances), reach, found)
        else:
            loops.search_nearest(self.x, self.y, train, *metric.terms, reach, *self.shortlists, found)
        return found

    def _worth(self, train: Ints) -> Floats:
        """For each row, -1 for its like and weights that sum to 1 for the others."""
        if self.numeric:
            return np.tile([-1.0, 1.0], (len(train), 1))
        labels = self.y[train].astype(np.int64)
        counts = np.bincount(labels, minlength=self.groups)
        worth = counts / np.maximum(len(train) - counts[labels, None], 1)
        worth[np.arange(len(train)), labels] = -1
        return np.asarray(worth)

    def shortlist(self, floor: Bounds, reaches: Floats, rows: Ints) -> np.ndarray:
        """The keys of the nearest by `floor`, which no subset's metric is below: by rank, row and group."""
        length = max(SHORTLIST // self.groups, 3 * self.neighbours)
        candidates = np.full((length, len(rows), self.groups), EXCLUDED)
        for group in range(self.groups):
            others = np.flatnonzero(self.numeric | (self.y == group))
            columns, kept = np.ascontiguousarray(floor.columns[:, others]), min(length, len(others))
            for start in range(0, len(rows) if kept else 0, BLOCK):
                block = slice(start, start + BLOCK)
                keys = floor.keys(rows[block], others, columns)
                if self.numeric:
                    apart = abs(self.y[rows[block], None] - self.y)
                    np.maximum(
                        keys,
                        EXCLUDED * (apart < reaches.min() if group else apart >= reaches.max()),
                        out=keys,
                    )
                keys.partition(kept - 1)
                candidates[:kept, block, group] = np.sort(keys[:, :kept]).T
        return candidates


def _share(neighbours: int, data: Dataset, subsets: Sequence[Ints], spread: Spread) -> Ranker:
    """Measure all pairs of rows once. That only prunes each subset's search, and never changes its result."""
    if data.rows > MOST_ROWS:
        raise LimitError(f"relieff takes at most {MOST_ROWS:,} rows, and was given {data.rows:,}")
    x, everyone = _padded(data.x, np.nan), np.arange(data.rows)
    floor = DistanceMetric.of(x, data.categorical, data.categorical, everyone)
    relief = Relief(x, data.y, data.task == "numeric", data.categorical, floor.discrete, neighbours)
    if max(map(len, subsets)) <= FEW_ROWS:
        return relief.rank
    for metric in spread(relief.metric, subsets):
        floor = floor.below(metric)
    reaches = np.array([relief.reach(rows) for rows in subsets])
    lowest = Bounds.of(data.x, floor.scale, floor.cap, floor.scale == ANY_DIFFERENCE)
    parts = spread(partial(relief.shortlist, lowest, reaches), np.array_split(everyone, PARTS))
    return replace(relief, shortlists=(np.concatenate(list(parts), axis=1), lowest.step, lowest.slack)).rank


def relieff(neighbours: int) -> SharingSelector:
    return SharingSelector.of("relieff", partial(_share, neighbours))


RELIEFF = relieff(10)
