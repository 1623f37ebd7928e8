"""The three stabilities of a stream's newest windows, and whether those depart from its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.columns.summary import Summary, stack
from driftkeel.core.dataset import Task
from driftkeel.core.report import Definition
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.similarity import Similarity
from driftkeel.core.stability.chains import band, distinct_cuts, in_blocks, step_similarities
from driftkeel.core.stability.departure import Shift, shift
from driftkeel.core.stability.horizon import FEWEST_BASELINE, Block, Horizon
from driftkeel.core.stability.prefixes import Blocks, prefix_weights

DRAWS = 119  # behind a band, whose ends are then the third lowest and highest: one odd draw does not set them

Scores = dict[Definition, float]
Bands = dict[Definition, tuple[float, float]]


@dataclass(frozen=True)
class RecentReader:
    filter: Filter
    columns: Ints  # of the features, in order of first arrival
    categorical: Mask
    task: Task
    k: int

    def shift(self, horizon: Horizon, min_effect: float) -> Shift | None:
        """How far each feature's weight has moved, or None while there is too little to tell."""
        if len(horizon.baseline) < FEWEST_BASELINE:
            return None
        self._weigh(horizon)
        before, after = (np.array([b.weights for b in side]) for side in (horizon.baseline, horizon.recent))
        return shift(before, after, self.k, min_effect)

    def pooled_weights(self, blocks: Sequence[Block]) -> Floats:
        """The weights on all the rows of these windows."""
        windows = self._stack(blocks, self.columns)
        total = Summary(windows.counts.sum(axis=0), windows.moments.sum(axis=0), windows.cross.sum(axis=0))
        return self.filter.score(total, self.categorical, self.task)

    def scores(
        self, horizon: Horizon, present: Mask, similarity: Similarity, seed: int
    ) -> tuple[Scores, Bands]:
        """The increasing chains on the recent windows, the newest first. A band is that of as many drawn
        from the baseline.

        Each table is compared with the selection that the baseline makes from the features of the table
        before. On an unchanged stream that is the paper's score. Under a change it stays low for as long as
        the change lasts, whereas consecutive recent tables would soon agree with each other again.
        """
        recent, columns = horizon.recent[::-1], self.columns[present]
        baseline = horizon.baseline if len(horizon.baseline) >= FEWEST_BASELINE else []
        usual = self._usual_weights(horizon)[present] if baseline else None
        orders = _orders(len(recent), len(baseline), seed)
        chains = in_blocks(len(recent), 1, len(columns))
        cuts = distinct_cuts(*chains.values())
        summaries = partial(self._stack_some, recent + baseline, columns)
        blocks = Blocks(summaries, recent[-1].summary.counts[0].size, self.categorical[present], self.task)
        weights = prefix_weights(blocks, self.filter, orders, cuts)
        means = {
            name: step_similarities(chain, cuts, weights, self.k, similarity, usual).mean(axis=1)
            for name, chain in chains.items()
            if len(chain) > 1
        }
        scores = {name: float(values[0]) for name, values in means.items()}
        return scores, {name: band(values[1:]) for name, values in means.items() if baseline}

    def _usual_weights(self, horizon: Horizon) -> Floats:
        """A feature that the baseline never observed has its recent weight, so that it changes nothing."""
        blind = set.intersection(*(set(block.unobserved) for block in horizon.baseline))
        before, after = map(self.pooled_weights, (horizon.baseline, horizon.recent))
        return np.where(np.isin(self.columns, list(blind)), after, before)

    def _weigh(self, horizon: Horizon) -> None:
        """Each window is weighed once, unless the selector or the features change."""
        source = f"{self.filter.name} {self.task} {len(self.columns)}"
        due = [block for block in horizon.blocks if block.weights is None or horizon.weighed_by != source]
        horizon.weighed_by = source
        if not due:
            return
        weights = self.filter.score(self._stack(due, self.columns), self.categorical, self.task)
        for block, own in zip(due, weights, strict=True):
            block.weights = own
            if block.unobserved:
                own[np.isin(self.columns, block.unobserved) | (-1 in block.unobserved)] = np.nan

    def _stack_some(self, blocks: Sequence[Block], columns: Ints, features: slice) -> Summary:
        return self._stack(blocks, columns[features])

    def _stack(self, blocks: Sequence[Block], columns: Ints) -> Summary:
        return stack([block.summary.widened(columns[-1] + 1) for block in blocks], columns)


def _orders(recent: int, baseline: int, seed: int) -> Ints:
    """The recent blocks, and then draws of as many from the baseline's, which follow them."""
    draws = np.tile(recent + np.arange(baseline), (DRAWS, 1))
    drawn = np.random.default_rng(seed).permuted(draws, axis=1)[:, :recent]
    return np.vstack([np.arange(recent), *(drawn if baseline else ())])
