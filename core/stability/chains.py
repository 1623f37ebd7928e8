"""Increasing chains of tables, and the mean similarity of their consecutive selections."""

from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.report import Definition
from driftkeel.core.similarity import Overlap, SetSimilarity, Similarity

RECORD_STEPS = 10
BAND = (0.025, 0.975)
SHUFFLES = 39  # the fewest whose extremes make that band


@dataclass(frozen=True)
class Chain:
    """Table i is the first `rows[i]` rows of the first `widths[i]` features. A row may stand for a block."""

    rows: Ints
    widths: Ints

    def __len__(self) -> int:
        return len(self.rows)


def increasing(definition: Definition, rows: int, width: int) -> Chain:
    if definition == "record":
        return Chain(rows * np.arange(1, RECORD_STEPS + 1) // RECORD_STEPS, np.full(RECORD_STEPS, width))
    widths = np.arange(1, width + 1)
    if definition == "feature":
        return Chain(np.full(width, rows), widths)
    return Chain(np.minimum(np.maximum(2, rows * widths // width), rows), widths)


def distinct_cuts(*chains: Chain) -> Chain:
    """The tables to weigh. A filter weighs each feature by itself, so the widest at each row cut will do."""
    rows = np.concatenate([chain.rows for chain in chains])
    cuts, which = np.unique(rows, return_inverse=True)
    widths = np.zeros(len(cuts), np.int64)
    np.maximum.at(widths, which, np.concatenate([chain.widths for chain in chains]))
    return Chain(cuts, widths)


def step_similarities(chain: Chain, cuts: Chain, weights: Floats, k: int, similarity: Similarity) -> Floats:
    """Orders by steps, from a filter's `weights`, which are orders by `cuts` by features."""
    at = np.searchsorted(cuts.rows, chain.rows)
    if isinstance(similarity, SetSimilarity):
        common = np.empty((len(weights), len(chain) - 1))
        _count_common(np.ascontiguousarray(weights), at, chain.widths, min(k, weights.shape[-1]), common)
        sizes = np.minimum(chain.widths, float(k))
        return similarity.of_sets(Overlap(common, sizes[:-1], sizes[1:], chain.widths[1:].astype(np.float64)))
    found = np.ones((len(weights), len(chain) - 1))
    for step in np.flatnonzero(np.diff(at)):
        shared = weights[..., : chain.widths[step]]
        found[:, step] = similarity.of_weights(shared[:, at[step]], shared[:, at[step + 1]])
    return found


def band(shuffled: Floats) -> tuple[float, float]:
    """The range in which 95% of shuffled orders score."""
    low, high = np.quantile(shuffled, BAND, method="weibull")
    return float(low), float(high)


@kernel
def _count_common(weights: Floats, at: Ints, widths: Ints, k: int, common: Floats) -> None:
    """How many features each selection shares with the last. Within a cut, only the new feature is tried."""
    best, heaviest = np.empty(k + 1, np.int64), np.empty(k + 1)
    chosen_at = np.empty(weights.shape[2], np.int64)
    for order in range(len(weights)):
        for feature in range(len(chosen_at)):
            chosen_at[feature] = -2
        size = tried = 0
        for step in range(len(at)):
            if step and at[step] != at[step - 1]:
                size = tried = 0
            for feature in range(tried, widths[step]):
                weight, place = weights[order, at[step], feature], size
                while place and heaviest[place - 1] < weight:
                    best[place], heaviest[place] = best[place - 1], heaviest[place - 1]
                    place -= 1
                best[place], heaviest[place] = feature, weight
                size = min(size + 1, k)
            tried, kept = widths[step], 0
            for place in range(size):
                kept += chosen_at[best[place]] == step - 1
                chosen_at[best[place]] = step
            if step:
                common[order, step - 1] = kept
