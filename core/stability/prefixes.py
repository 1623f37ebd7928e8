"""A filter's weights on the leading blocks of a table or stream, in many orders at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, kernel
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Task
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.stability.chains import Chain

CHUNK_CELLS = 500_000  # features are taken a few at a time, so that their sums stay in the cache


@dataclass(frozen=True)
class Blocks:
    """`stack(features)` gives those features' summaries, block by block. Each has `cells` numbers."""

    stack: Callable[[slice], Summary]
    cells: int
    categorical: Mask
    task: Task


def shuffled_orders(blocks: int, movable: int, shuffles: int, seed: int) -> Ints:
    """The true order, and then `shuffles` in which the first `movable` blocks change places."""
    orders = np.tile(np.arange(blocks), (shuffles + 1, 1))
    orders[1:, :movable] = np.random.default_rng(seed).permuted(orders[1:, :movable], axis=1)
    return orders


def prefix_weights(blocks: Blocks, filter: Filter, orders: Ints, cuts: Chain) -> Floats:
    """Orders by cuts by features. A weight beyond its cut's width may be left at 0."""
    width = len(blocks.categorical)
    weights = np.zeros((len(orders), len(cuts), width))
    start = 0
    while start < width:
        features = slice(start, start + max(1, CHUNK_CELLS // (int(orders.max()) + 1) // blocks.cells))
        tables = len(orders) * int(np.count_nonzero(cuts.widths > start))
        for own, stack in _by_filled_bins(blocks.stack(features), max(tables, 1)):
            needed = np.flatnonzero(cuts.widths > start + own[0])
            parts = (stack.counts, stack.moments, stack.cross)
            sums = Summary(*(_sums(part, orders, cuts.rows[needed]) for part in parts))
            weights[:, needed[:, None], start + own] = filter.score(
                sums, blocks.categorical[start + own], blocks.task
            )
        start = features.stop
    return weights


def _by_filled_bins(stack: Summary, tables: int) -> Iterator[tuple[Ints, Summary]]:
    """Groups of features with their summaries, less most of the empty bins, which no filter reads.

    A group is small enough for the sums of that many `tables` to stay in the cache.
    """
    empty = np.einsum("sfbc->fb", stack.counts[:, :, :-1]) == 0
    filled_first, missing = np.argsort(empty, axis=1, kind="stable"), empty.shape[1]
    sizes = np.minimum(2 ** np.ceil(np.log2(np.maximum((~empty).sum(axis=1), 2))), missing).astype(np.int64)
    for size in set(sizes.tolist()):
        alike = np.flatnonzero(sizes == size)
        step = max(1, CHUNK_CELLS // (tables * (size + 1) * stack.counts.shape[-1]))
        for own in np.split(alike, range(step, len(alike), step)):
            bins = np.column_stack([filled_first[own, :size], np.full(len(own), missing)])
            counts = stack.counts.reshape(len(stack.counts), -1, stack.counts.shape[-1])
            counts = counts.take(own[:, None] * (missing + 1) + bins, axis=1)
            yield own, Summary(counts, stack.moments.take(own, axis=1), stack.cross.take(own, axis=1))


def _sums(stack: Floats, orders: Ints, cuts: Ints) -> Floats:
    sums = np.empty((len(orders), len(cuts), stack[0].size))
    _add_up(stack.reshape(len(stack), -1), orders, cuts, sums)
    return sums.reshape(len(orders), len(cuts), *stack.shape[1:])


@kernel
def _add_up(blocks: Floats, orders: Ints, cuts: Ints, sums: Floats) -> None:
    for order in range(len(orders)):
        for cut in range(len(cuts)):
            running, earlier = sums[order, cut], sums[order, cut - 1]
            for cell in range(len(running)):
                running[cell] = earlier[cell] if cut else 0.0
            for position in range(cuts[cut - 1] if cut else 0, cuts[cut]):
                block = blocks[orders[order, position]]
                for cell in range(len(running)):
                    running[cell] += block[cell]
