"""A filter: a selector that weighs each feature by itself, from a summary."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Dataset, Task
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.ranks import Ranks, rank_bins
from driftkeel.core.selectors.tally import Tally

Formula = Callable[[Summary, Mask, Task], Floats]

DROPPED_BITS = 18  # of 52, which leaves ten decimal digits


@dataclass(frozen=True, kw_only=True)
class Filter(Selector):
    """Weights are finite and never negative. A feature that cannot be judged weighs 0."""

    formula: Formula
    binned: bool = False  # the formula reads the bins of numeric features
    ranked: bool = False  # the formula reads the moments of ranks
    weigh: Callable[[Dataset, int, int], Floats] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "weigh", self._weigh)

    def score(self, summary: Summary, categorical: Mask, task: Task) -> Floats:
        """The weights of a summary, or of a stack of them. Ranks are those of the bins."""
        return settle(self.formula(rank_bins(summary) if self.ranked else summary, categorical, task))

    def tally(self, data: Dataset) -> Tally:
        return Tally(data, binned=self.binned, labelled=self.supervised)

    def score_ranks(self, ranks: Ranks, rows: Ints | slice, width: int) -> Floats:
        """The weights of the first `width` features, from their exact ranks among `rows`."""
        data = ranks.tally.data
        return settle(self.formula(ranks.summary(rows, width), data.categorical[:width], data.task))

    def score_table(self, table: Tally | Ranks) -> Floats:
        if isinstance(table, Ranks):
            return self.score_ranks(table, slice(None), table.tally.data.width)
        return self.score(table.total(), table.data.categorical, table.data.task)

    def _weigh(self, data: Dataset, k: int, seed: int) -> Floats:
        return self.score_table(Ranks(self.tally(data)) if self.ranked else self.tally(data))


def settle(weights: Floats) -> Floats:
    """Round off the last bits, so that weights which differ only by rounding error tie."""
    bits = np.ascontiguousarray(weights).view(np.int64) + (1 << (DROPPED_BITS - 1))
    return (bits & -(1 << DROPPED_BITS)).view(np.float64)
