"""The resampling profile of one selector: how often it picks each feature, and how well its picks predict.

On each stratified split, the selector ranks the features on 80% of the rows. For each budget k, a forest on
the top k is scored on the other 20%.

    frequency of a feature = the splits that select it / all splits

The protocol is that of "Feature Stability as a Trust Layer for Feature Selection: Resampling-Based Recurrence
Profiles Beyond Predictive Performance".

>>> from driftkeel.core.profile.splits import draw_resamples
>>> from driftkeel.core.selectors.mrmr import MRMR
>>> x = np.random.default_rng(0).normal(size=(200, 4))
>>> data = Dataset(tuple("abcd"), x, np.zeros(4, bool), 1.0 * (x[:, 2] > 0), "binary")
>>> (profile,) = run_profile(data, MRMR, [1], draw_resamples(data, count=5, seed=0))
>>> profile.frequency, profile.kuncheva, profile.score > 0.95
({'c': 1.0}, 1.0, True)
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from math import isclose

import numpy as np

from driftkeel.core.dataset import Dataset
from driftkeel.core.profile.result import Profile, ResampleResult, Skipped, summarise
from driftkeel.core.profile.scoring import held_out_scores
from driftkeel.core.profile.splits import FEWEST_ROWS, Resample
from driftkeel.core.selectors.base import Selector, top
from driftkeel.core.selectors.sharing import Ranker, Spread, UserSelector, prepare

BUDGETS = (1, 5, 10, 30, 60)
RESAMPLES = 50
MOST_CLASSES = 100
TASK_BYTES = 2**24  # a larger table goes to a worker with more resamples at a time


def obstacle(data: Dataset) -> str | None:
    """Why a table cannot be profiled, if it cannot."""
    if data.rows < FEWEST_ROWS:
        return f"A profile needs at least {FEWEST_ROWS} usable rows, and there are {data.rows}."
    values = len(np.unique(data.y))
    if data.task != "none" and values < 2:
        return "target: it has only one value, so no feature can predict it."
    if data.task == "multiclass" and values > MOST_CLASSES:
        return f"target: it has {values:,} classes, and the limit is {MOST_CLASSES}. Merge the rare ones."
    return None


def default_budgets(data: Dataset, selectors: Sequence[Selector], first: Resample) -> Sequence[int]:
    """The paper's, unless every selector has a size of its own. Then those, as on the `first` resample."""
    sizes = [each.own_size for each in selectors if isinstance(each, UserSelector) and each.own_size]
    if len(sizes) < len(selectors):
        return BUDGETS
    return [max(size(data.take_rows(first.train), first.seed), 1) for size in sizes]


def gate(data: Dataset, budgets: Sequence[int]) -> tuple[list[int], list[Skipped]]:
    """The budgets that the table can bear, in order, and the others with the reason."""
    most, kept, skipped = data.rows * 64 // 100, [], []
    for k in sorted(set(budgets)):
        if k > data.width:
            skipped.append(Skipped(k, f"more than the {data.width:,} features"))
        elif k > most:
            skipped.append(Skipped(k, f"more than {most:,}, which is 64% of the {data.rows:,} rows"))
        else:
            kept.append(k)
    return kept, skipped


def run_profile(
    data: Dataset,
    selector: Selector,
    budgets: Sequence[int],
    resamples: Sequence[Resample],
    spread: Spread = map,
    advance: Callable[[], None] = lambda: None,
) -> list[Profile]:
    """A profile for each budget. `data` comes from `labelled`. The result does not depend on `spread`."""
    rank = prepare(selector, data, [resample.train for resample in resamples], spread)
    by_lot = isinstance(selector, UserSelector)
    fits = (
        [[k] for k in budgets]
        if isinstance(selector, UserSelector) and selector.refitted
        else [list(budgets)]
    )
    size = 1 + min(data.x.nbytes // TASK_BYTES, 4)
    tasks = [resamples[start : start + size] for start in range(0, len(resamples), size)]
    outcomes: list[list[ResampleResult]] = []
    for finished in chain.from_iterable(
        spread(partial(_run_task, partial(_select_and_score, data, rank, by_lot), fits), tasks)
    ):
        outcomes.append(finished)
        advance()
    return list(summarise(data, selector.name, list(zip(*outcomes, strict=True))))


def _run_task(
    run: Callable[[list[int], Resample], list[ResampleResult]],
    fits: list[list[int]],
    resamples: Sequence[Resample],
) -> list[list[ResampleResult]]:
    return [[outcome for budgets in fits for outcome in run(budgets, resample)] for resample in resamples]


def _select_and_score(
    data: Dataset, rank: Ranker, by_lot: bool, budgets: list[int], resample: Resample
) -> list[ResampleResult]:
    """With `by_lot`, ties do not go to the earlier column, which would make the first columns recur."""
    largest = max(budgets)
    weights = rank(resample.train, largest, resample.seed)
    turn = np.random.default_rng(resample.seed).permutation(data.width) if by_lot else np.arange(data.width)
    order = turn[top(weights[turn], largest + 1)]
    scores = held_out_scores(data, resample, order[:largest], budgets)
    return [
        ResampleResult(
            order[:k], score, tied=k < data.width and isclose(*weights[order[k - 1 : k + 1]], rel_tol=1e-9)
        )
        for k, score in zip(budgets, scores, strict=True)
    ]
