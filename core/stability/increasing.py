"""The increasing variant of the three stabilities on a table: each table of a chain holds the one before.

`chains` has the definitions and the paper. A score's band comes from the same chain with the blocks of rows
in shuffled orders.

Here c varies most in any run of rows, while each added feature displaces the one before:

>>> from driftkeel.core.dataset import Dataset
>>> from driftkeel.core.selectors.variance import VARIANCE
>>> from driftkeel.core.similarity import get_similarity
>>> x = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 10, 100]
>>> data = Dataset(tuple("abc"), x, np.zeros(3, bool), np.full(1000, np.nan), "none")
>>> task = StabilityTask(data, VARIANCE, k=1, similarity=get_similarity("jaccard"))
>>> increasing_score(task, "record").value, increasing_score(task, "feature").value
(1.0, 0.0)
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.history import MOST_BLOCKS
from driftkeel.core.report import Definition
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.stability.chains import (
    SHUFFLES,
    Chain,
    distinct_cuts,
    increasing,
    step_selections,
    step_similarities,
)
from driftkeel.core.stability.prefixes import Blocks, prefix_weights, shuffled_orders
from driftkeel.core.stability.trial import Score, StabilityTask

QUICK_WORK = 2e9  # numbers to handle for a band that nobody asked for: a few seconds
RANK_WORK = 4  # ranking one value costs about this many
WEIGHTS_AT_ONCE = 10_000_000


class Walk(NamedTuple):
    """A chain, taken in one or more orders."""

    steps: Floats  # orders by steps
    selections: list[list[int]]  # in the first order


def increasing_score(trial: StabilityTask, definition: Definition) -> Score:
    chain = increasing(definition, trial.data.rows, trial.data.width)
    if definition == "feature" or len(chain) < 2:
        return _in_any_order(trial, chain)
    boundaries = _boundaries(chain, trial.data.rows)
    in_blocks = Chain(np.searchsorted(boundaries, chain.rows), chain.widths)
    count = len(boundaries) - 1
    orders = shuffled_orders(count, count, _shuffles(trial, chain), trial.seed)
    if not isinstance(trial.selector, Filter):
        walks = [_refit(trial, in_blocks, boundaries, order) for order in orders]
    else:
        walks = (_rerank if trial.selector.ranked else _add_up)(
            trial, trial.selector, in_blocks, boundaries, orders
        )
    return replace(Score.of(np.vstack([walk.steps for walk in walks])), selections=walks[0].selections)


def _in_any_order(trial: StabilityTask, chain: Chain) -> Score:
    if isinstance(trial.selector, Filter):
        walk = _walk(trial, chain, distinct_cuts(chain), trial.weights[None, None], first=True)
    else:
        one_block = Chain(np.ones_like(chain.rows), chain.widths)
        walk = _refit(trial, one_block, np.array([0, trial.data.rows]), np.array([0]))
    return replace(Score.in_any_order(walk.steps[0], trial.shuffles), selections=walk.selections)


def _walk(trial: StabilityTask, chain: Chain, cuts: Chain, weights: Floats, first: bool) -> Walk:
    """`first` says that the weights begin with those of the true order, whose selections are kept."""
    selections = step_selections(chain, cuts, weights[0], trial.k) if first else []
    return Walk(step_similarities(chain, cuts, weights, trial.k, trial.similarity), selections)


def _boundaries(chain: Chain, rows: int) -> Ints:
    """Near-equal blocks to shuffle, at least as many as a stream keeps, which meet at the chain's cuts."""
    blocks = len(chain) * -(-MOST_BLOCKS // len(chain))
    return np.union1d(rows * np.arange(blocks + 1) // blocks, chain.rows)


def _shuffles(trial: StabilityTask, chain: Chain) -> int:
    if trial.shuffles is not None:
        return trial.shuffles
    if not isinstance(trial.selector, Filter):
        return 0
    each = trial.tally.cells + RANK_WORK * trial.data.rows * trial.selector.ranked
    return SHUFFLES if SHUFFLES * each * int(distinct_cuts(chain).widths.sum()) <= QUICK_WORK else 0


def _add_up(trial: StabilityTask, filter: Filter, chain: Chain, boundaries: Ints, orders: Ints) -> list[Walk]:
    """Reads the rows once: every table in every order is then a sum of blocks."""
    data, cuts = trial.data, distinct_cuts(chain)
    blocks = Blocks(partial(trial.tally.blocks, boundaries), trial.tally.cells, data.categorical, data.task)

    batch = max(1, WEIGHTS_AT_ONCE // (len(cuts) * data.width))

    def compare(start: int) -> Walk:
        weights = prefix_weights(blocks, filter, orders[start : start + batch], cuts)
        return _walk(trial, chain, cuts, weights, first=not start)

    return list(trial.spread(compare, range(0, len(orders), batch)))


def _rerank(trial: StabilityTask, filter: Filter, chain: Chain, boundaries: Ints, orders: Ints) -> list[Walk]:
    cuts, ranks = distinct_cuts(chain), trial.ranks

    def weigh(rows: Ints, ends: Ints, cut: int) -> Floats:
        weights = np.zeros(trial.data.width)
        weights[: cuts.widths[cut]] = filter.score_ranks(
            ranks, rows[: ends[cuts.rows[cut]]], cuts.widths[cut]
        )
        return weights

    def compare(order: Ints, first: bool) -> Walk:
        weights = np.array(list(trial.spread(partial(weigh, *_arrange(boundaries, order)), range(len(cuts)))))
        return _walk(trial, chain, cuts, weights[None], first)

    return [compare(order, first=not at) for at, order in enumerate(orders)]


def _refit(trial: StabilityTask, chain: Chain, boundaries: Ints, order: Ints) -> Walk:
    rows, ends = _arrange(boundaries, order)

    def weigh(step: int) -> Floats:
        return trial.weigh_part(rows[: ends[chain.rows[step]]], np.arange(chain.widths[step]), step)

    tables = list(trial.spread(weigh, range(len(chain))))
    selections = [top(own[:width], trial.k).tolist() for own, width in zip(tables, chain.widths, strict=True)]
    return Walk(trial.compare(pairwise(tables))[None], selections)


def _arrange(boundaries: Ints, order: Ints) -> tuple[Ints, Ints]:
    """The rows with their blocks in `order`, and the blocks' new boundaries."""
    sizes = np.diff(boundaries)[order]
    ends = np.append(0, np.cumsum(sizes))
    return np.arange(ends[-1]) + np.repeat(boundaries[order] - ends[:-1], sizes), ends
