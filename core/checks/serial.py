"""How well the row before predicts a column: stale values repeat it, and a broken join forgets it.

The statistics are the logarithm of the mean step between neighbouring rows; that of its ratio to the mean
step between any two rows (von Neumann 1941, with absolute differences), which is 0 in random order; and
Cohen's h between chance and the share of rows that repeat the row before. A category's step is 1 where the
two differ.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Mask, kernel
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    NEVER,
    Change,
    Check,
    Measured,
    Plan,
    Precedence,
    Rows,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
)
from driftkeel.core.columns.coding import MISSING
from driftkeel.core.detection.series import cohens_h

TOLERANCES = {
    "order": Tolerance(least=(NEVER, 2), null=0.0, variance=0.6),
    "step": Tolerance(least=(NEVER, 10), gross=(NEVER, 1.5), variance=0.8),
    "stale": Tolerance(least=(NEVER, 4), gross=(NEVER, 0.6), variance=1.0),
}
MOST_ROWS = 1024
ORDERED = 1.1  # the `design_effect` of a column whose rows come in runs


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in [] if scope.labelled else scope.layout.watched(labelled=False):
        if not (coding := scope.layout.codings[column]).constant:
            # Where rows come in no order, the step says no more than the spread.
            aspects = ["order", "stale"] + ["step"] * (
                coding.kind == "numeric" and coding.design_effect > ORDERED
            )
            yield from (Statistic(aspect, TOLERANCES[aspect], column) for aspect in aspects)


def measure(plan: Plan, window: Rows) -> Measured:
    head = np.ascontiguousarray(window.values[:, :MOST_ROWS])
    whole = window.values.shape == window.sample.values.shape
    ordered = window.sample.ordered if whole else np.sort(head, axis=1)
    values, rows = _steps(head, ordered, plan.scope.layout.is_categorical)
    return plan.pick(values), plan.pick(rows)


@kernel
def _steps(values: Floats, ordered: Floats, categorical: Mask) -> tuple[Floats, Floats]:
    found, rows = np.zeros((len(values), 3)), np.zeros((len(values), 3))
    for column in range(len(values)):
        own, ranked = values[column], ordered[column]
        count = np.searchsorted(ranked, math.inf)
        if count < FEWEST_ROWS:
            continue
        # The ends are clipped, so that a few wild values do not pass for disorder.
        low, high = (
            (0.0, float(MISSING))
            if categorical[column]
            else (ranked[count // 10], ranked[-1 - count // 10 - len(ranked) + count])
        )
        pairs, repeats, steps = 0, 0, 0.0
        for row in range(1, len(own)):
            step = abs(min(max(own[row], low), high) - min(max(own[row - 1], low), high))
            both = (abs(own[row]) < math.inf) & (abs(own[row - 1]) < math.inf)
            pairs, repeats = pairs + both, repeats + (both & (own[row] == own[row - 1]))
            steps += (min(step, 1.0) if categorical[column] else step) if both else 0.0
        expected, differing = _mean_step(ranked[:count], low, high, categorical[column])
        if expected > 0 and pairs * differing >= FEWEST_ROWS:
            mean = (steps + expected) / (pairs + 1)
            found[column, 0], found[column, 1] = math.log(mean / expected), math.log(mean)
            found[column, 2] = cohens_h(1 - differing, repeats / pairs)
            rows[column, :2], rows[column, 2] = pairs * differing, pairs
    return found, rows


@kernel
def _mean_step(ordered: Floats, low: float, high: float, categorical: bool) -> tuple[float, float]:
    """Gini's mean difference, and the chance that two rows differ."""
    count, total, alike, run = len(ordered), 0.0, 0, 0
    for rank in range(count):
        total += (min(max(ordered[rank], low), high) - low) * (2 * rank + 1 - count)
        run = run + 1 if rank and ordered[rank] == ordered[rank - 1] else 0
        alike += run
    differing = 1 - 2 * alike / (count * (count - 1))
    return differing if categorical else 2 * total / (count * (count - 1)), differing


def describe(change: Change) -> Sentence:
    if change.statistic.aspect != "stale":
        return Sentence("dependence", f"{change.name} jumps from row to row far more than it did")
    return Sentence(
        "quality", f"{change.name} repeats the row before far more than it did", Specificity.VAGUE
    )


CHECK = Check("serial", "dependence", tuple(TOLERANCES), plan, describe, measure, precedence=Precedence.LINKS)
