"""The three stabilities of a stream, from its history of summaries.

The chains are those of `chains`, cut at window boundaries, with the features in order of first arrival.
Summaries add up, so each table's weights come from a sum of blocks and no row is read again.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.summary import stack
from driftkeel.core.dataset import Task
from driftkeel.core.history import History
from driftkeel.core.report import DEFINITIONS, Definition
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.similarity import ABSENT, Similarity, get_similarity
from driftkeel.core.stability.chains import (
    SHUFFLES,
    Chain,
    band,
    distinct_cuts,
    in_blocks,
    step_similarities,
)
from driftkeel.core.stability.departure import departure, distance, movement
from driftkeel.core.stability.prefixes import Blocks, prefix_weights, shuffled_orders

LEAST_BLOCKS = 10  # for a departure: fewer have too few orders


@dataclass(frozen=True)
class Turn:
    """Where the weights differ most between the earlier and the later blocks. Features are positions."""

    window: int  # how many windows lie before it
    before: Floats
    after: Floats
    entered: list[int]  # the largest change of weight first
    left: list[int]


@dataclass(frozen=True)
class StabilityReading:
    """What cannot be told yet is None or absent."""

    scores: dict[Definition, float | None] = field(default_factory=lambda: dict.fromkeys(DEFINITIONS))
    bands: dict[Definition, tuple[float, float]] = field(default_factory=dict)
    weights: Floats = field(default_factory=lambda: np.zeros(0))  # on all windows; 0 for a dropped feature
    selected: list[int] = field(default_factory=list)  # the heaviest first
    departure: float | None = None  # a z score; above 0, the weights moved more than in shuffled order
    turn: Turn | None = None  # needs no shuffles


def read_stability(
    history: History,
    filter: Filter,
    categorical: Mask,
    task: Task,
    k: int,
    similarity: str,
    present: Mask,
    seed: int,
    shuffles: int = SHUFFLES,
) -> StabilityReading:
    """Features are in order of first arrival. A block that is still filling stays last in every order."""
    if not history.windows or not present.any():
        return StabilityReading()
    blocks = Blocks(partial(stack, history.blocks), history.blocks[0].counts[0].size, categorical, task)
    chains = in_blocks(history.windows, history.span, len(present))
    cuts = distinct_cuts(*chains.values())
    orders = shuffled_orders(len(history.blocks), history.full_blocks, shuffles, seed)
    weights = prefix_weights(blocks, filter, orders, cuts)
    scores = _scores(chains, cuts, weights, present, k, get_similarity(similarity))
    steady = present & _always_there(history)
    judged = history.full_blocks >= LEAST_BLOCKS and steady.any()
    return StabilityReading(
        scores={name: float(scores[name][0]) if name in scores else None for name in DEFINITIONS},
        bands={name: band(values[1:]) for name, values in scores.items() if shuffles},
        weights=weights[0, -1] * present,
        selected=select(weights[0, -1], present, k),
        departure=_departure(chains["record"], cuts, weights[..., steady])
        if judged and shuffles > 2
        else None,
        turn=_turn(history, blocks, filter, steady, k) if judged else None,
    )


def _scores(
    chains: dict[Definition, Chain],
    cuts: Chain,
    weights: Floats,
    present: Mask,
    k: int,
    similarity: Similarity,
) -> dict[Definition, Floats]:
    """Each chain's score in each order. A dropped feature is one more step, except of the record chain."""
    drops = np.tile(_drop_steps(weights[0, -1], present, k, similarity), (len(weights), 1))
    record = Chain(chains["record"].rows, np.minimum(chains["record"].widths, present.sum()))
    feature = step_similarities(chains["feature"], cuts, weights[:1], k, similarity)
    steps: dict[Definition, Floats] = {
        "record": step_similarities(record, cuts, weights[..., present], k, similarity),
        "feature": np.hstack([feature.repeat(len(weights), axis=0), drops]),
        "lyapunov": np.hstack([step_similarities(chains["lyapunov"], cuts, weights, k, similarity), drops]),
    }
    return {name: found.mean(axis=1) for name, found in steps.items() if found.size}


def _drop_steps(weights: Floats, present: Mask, k: int, similarity: Similarity) -> list[float]:
    steps = []
    for feature in np.flatnonzero(~present):
        before, weights = weights, weights.copy()
        weights[feature] = ABSENT
        steps.append(similarity.between(before, weights, k))
    return steps


def _departure(record: Chain, cuts: Chain, weights: Floats) -> float:
    tables = weights[:, np.searchsorted(cuts.rows, record.rows)]
    return departure(movement(tables, record.rows / record.rows[-1]))


def _always_there(history: History) -> Mask:
    """A feature that came late or was away for a while is a change of schema, and is reported as one."""
    rows = np.array([np.einsum("fbc->f", block.counts) for block in history.blocks])
    return np.asarray(np.all(rows == rows.max(axis=1, keepdims=True), axis=0))


def select(weights: Floats, among: Mask, k: int) -> list[int]:
    return [int(feature) for feature in top(np.where(among, weights, ABSENT), k) if among[feature]]


def _turn(history: History, blocks: Blocks, filter: Filter, steady: Mask, k: int) -> Turn:
    count = len(history.blocks)
    forward, splits = np.arange(count), np.arange(1, count)
    cuts = Chain(splits, np.full(count - 1, len(steady)))
    early, late = prefix_weights(blocks, filter, np.array([forward, forward[::-1]]), cuts) * steady
    windows = splits * history.span
    # A short side is noisy, and would otherwise win by chance.
    best = np.argmax(distance(early, late[::-1]) * np.sqrt(windows * (history.windows - windows)))
    before, after = early[best], late[::-1][best]
    return Turn(int(windows[best]), before, after, *movers(before, after, steady, k))


def movers(before: Floats, after: Floats, among: Mask, k: int) -> tuple[list[int], list[int]]:
    """The features that entered the selection and those that left, the largest change of weight first."""
    was, now = set(select(before, among, k)), set(select(after, among, k))
    ordered = top(np.abs(after - before), len(among)).tolist()
    return [f for f in ordered if f in now - was], [f for f in ordered if f in was - now]
