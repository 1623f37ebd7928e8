"""The increasing chains of tables, on which the three stabilities are defined.

    stability = the mean over i of similarity(selection on table i, selection on table i + 1)

Of n rows and m features, table i has:

    record:    the first n i / 10 rows and all features, for i = 1..10
    feature:   all rows and the first i features, for i = 1..m
    lyapunov:  the first n i / m rows and the first i features, for i = 1..m

Lazebnik and Rosenfeld (2024), "A new definition for feature selection stability analysis".

>>> chain = increasing("lyapunov", rows=100, width=4)
>>> chain.rows.tolist(), chain.widths.tolist()
([25, 50, 75, 100], [1, 2, 3, 4])
"""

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


def in_blocks(windows: int, span: int, width: int) -> dict[Definition, Chain]:
    """The increasing chains on blocks of `span` windows, with each row cut moved back to a boundary."""
    blocks = -(-windows // span)

    def cuts(steps: int) -> Ints:
        return np.append(np.maximum(1, windows * np.arange(1, steps) // steps // span), blocks)

    feature, rows = increasing("feature", blocks, width), np.unique(cuts(RECORD_STEPS))
    record = Chain(rows, np.full(len(rows), width))
    return {"record": record, "feature": feature, "lyapunov": Chain(cuts(width), feature.widths)}


def distinct_cuts(*chains: Chain) -> Chain:
    """The tables whose weights are needed: the widest at each count of rows, since a filter weighs each
    feature by itself."""
    rows = np.concatenate([chain.rows for chain in chains])
    cuts, which = np.unique(rows, return_inverse=True)
    widths = np.zeros(len(cuts), np.int64)
    np.maximum.at(widths, which, np.concatenate([chain.widths for chain in chains]))
    return Chain(cuts, widths)


def step_similarities(
    chain: Chain, cuts: Chain, weights: Floats, k: int, similarity: Similarity, baseline: Floats | None = None
) -> Floats:
    """Orders by steps, from a filter's `weights`, which are orders by `cuts` by features.

    Each table is compared with the one before. If `baseline` is given, that one has these weights.
    """
    at = np.searchsorted(cuts.rows, chain.rows)
    if isinstance(similarity, SetSimilarity):
        common, anchor = (
            np.empty((len(weights), len(chain) - 1)),
            np.zeros(0) if baseline is None else baseline,
        )
        _count_common(
            np.ascontiguousarray(weights), anchor, at, chain.widths, min(k, weights.shape[-1]), common
        )
        sizes = np.minimum(chain.widths, float(k))
        return similarity.of_sets(Overlap(common, sizes[:-1], sizes[1:], chain.widths[1:].astype(np.float64)))
    found = np.ones((len(weights), len(chain) - 1))
    for step in np.flatnonzero(np.diff(at) | (baseline is not None)):
        shared = weights[..., : chain.widths[step]]
        before = shared[:, at[step]] if baseline is None else baseline[None, : chain.widths[step]]
        found[:, step] = similarity.of_weights(before, shared[:, at[step + 1]])
    return found


def step_selections(chain: Chain, cuts: Chain, weights: Floats, k: int) -> list[list[int]]:
    """Each table's selection, the heaviest first. `weights` is `cuts` by features."""
    best, selections, at = (
        np.empty(min(k, weights.shape[-1]) + 1, np.int64),
        [],
        np.searchsorted(cuts.rows, chain.rows),
    )
    for step, width in enumerate(chain.widths.tolist()):
        tried = int(chain.widths[step - 1]) if step and at[step] == at[step - 1] else 0
        _offer(weights[at[step]], tried, width, best)
        selections.append(best[: min(k, width)].tolist())
    return selections


def band(shuffled: Floats) -> tuple[float, float]:
    """The range in which 95% of shuffled orders score."""
    low, high = np.quantile(shuffled, BAND, method="weibull")
    return float(low), float(high)


@kernel
def _count_common(weights: Floats, baseline: Floats, at: Ints, widths: Ints, k: int, common: Floats) -> None:
    """How many features each selection shares with the last. Within a cut, only the new feature is tried."""
    best, usual = np.empty(k + 1, np.int64), np.empty(k + 1, np.int64)
    chosen_at = np.empty(weights.shape[2], np.int64)
    for order in range(len(weights)):
        for feature in range(len(chosen_at)):
            chosen_at[feature] = -2
        for step in range(len(at)):
            tried, size = widths[step - 1] if step else 0, min(widths[step], k)
            _offer(weights[order, at[step]], tried if at[step] == at[step - 1] else 0, widths[step], best)
            if step:
                kept = 0
                for place in range(size):
                    kept += chosen_at[best[place]] == step - 1
                common[order, step - 1] = kept
            if len(baseline):
                _offer(baseline, tried, widths[step], usual)
            for place in range(size):
                chosen_at[usual[place] if len(baseline) else best[place]] = step


@kernel
def _offer(weights: Floats, start: int, stop: int, best: Ints) -> None:
    """Sort these features into `best`, the heaviest of those before them. Its last place is scratch."""
    for feature in range(start, stop):
        place = min(feature, len(best) - 1)
        while place and weights[best[place - 1]] < weights[feature]:
            best[place] = best[place - 1]
            place -= 1
        best[place] = feature
