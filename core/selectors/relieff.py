"""ReliefF (Kononenko 1994): how much more a feature differs between near rows of unlike classes than of like.

Distances and differences follow skrebate (Urbanowicz et al. 2018), whose scores these equal for two classes
and for a numeric target. With more classes, misses are weighted by their class's share, as Kononenko has it.
Unlike there, a row with too few neighbours of its class is never made its own.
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
        loops.distances(x, rows, others, self.scale, self.cap, self.gaps, out)
        return out


@dataclass(frozen=True)
class Relief:
    """A table made ready for ReliefF on subsets of its rows."""

    x: Floats  # each row contiguous
    y: Floats
    numeric: bool
    categorical: Mask
    discrete: Mask
    neighbours: int
    shortlists: tuple[np.ndarray, np.ndarray] | None = None  # rows by group by candidate: rows, and bounds

    @property
    def groups(self) -> int:
        return 2 if self.numeric else int(self.y.max()) + 1

    def reach(self, rows: Ints) -> float:
        """How far apart two numeric targets must be to count as unlike."""
        return float(self.y[rows].std(ddof=1)) or 1.0 if self.numeric else 0.0

    def metric(self, rows: Ints) -> DistanceMetric:
        return DistanceMetric.of(self.x, self.categorical, self.discrete, rows)

    def rank(self, train: Ints, k: int, seed: int) -> Floats:
        metric, scores = self.metric(train), np.zeros(len(self.discrete))
        neighbours = self._nearest(train, metric)
        loops.add_scores(self.x, train, neighbours, self._worth(train), metric.scale, metric.ramp, scores)
        return np.round(scores / len(train), 12)  # equal scores must tie

    def _nearest(self, train: Ints, metric: DistanceMetric) -> Ints:
        found, reach = np.full((len(train), self.groups, self.neighbours), -1), self.reach(train)
        if self.shortlists is None:
            distances = metric.distances(self.x, train, train)
            np.fill_diagonal(distances, np.finfo(np.float64).max)
            # The default sort orders equally near rows as it does in skrebate.
            loops.take_nearest(self.y, train, np.argsort(distances), reach, found)
        else:
            measure = metric.scale, metric.cap, metric.gaps
            loops.search_nearest(self.x, self.y, train, *measure, reach, *self.shortlists, found)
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

    def shortlist(self, floor: Bounds, reaches: Floats, rows: Ints) -> tuple[np.ndarray, np.ndarray]:
        """For each of `rows`, the nearest in each group by `floor`, which no subset's metric is below."""
        length = max(SHORTLIST // self.groups, 3 * self.neighbours)
        candidates = np.full((len(rows), self.groups, length), -1, np.int32)
        bounds = np.zeros(candidates.shape, np.float32)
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
                candidates[block, group, :kept], bounds[block, group, :kept] = floor.nearest(keys, kept)
        return candidates, bounds


def _share(neighbours: int, data: Dataset, subsets: Sequence[Ints], spread: Spread) -> Ranker:
    """Measure all pairs of rows once. That only prunes each subset's search, and never changes its result."""
    if data.rows > MOST_ROWS:
        raise LimitError(f"relieff takes at most {MOST_ROWS:,} rows, and was given {data.rows:,}")
    x, everyone = np.ascontiguousarray(data.x), np.arange(data.rows)
    floor = DistanceMetric.of(x, data.categorical, data.categorical, everyone)
    relief = Relief(x, data.y, data.task == "numeric", data.categorical, floor.discrete, neighbours)
    if max(map(len, subsets)) <= FEW_ROWS:
        return relief.rank
    for metric in spread(relief.metric, subsets):
        floor = floor.below(metric)
    reaches = np.array([relief.reach(rows) for rows in subsets])
    lowest = Bounds.of(x, floor.scale, floor.cap, floor.scale == ANY_DIFFERENCE)
    parts = spread(partial(relief.shortlist, lowest, reaches), np.array_split(everyone, PARTS))
    candidates, bounds = map(np.concatenate, zip(*parts, strict=True))
    return replace(relief, shortlists=(candidates, bounds)).rank


def relieff(neighbours: int) -> SharingSelector:
    return SharingSelector.of("relieff", partial(_share, neighbours))


RELIEFF = relieff(10)
