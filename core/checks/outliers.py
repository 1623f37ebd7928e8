"""Values far outside the rest, however few; infinities; and a sign that the column did not have.

A window's reach on either side is log(|extreme - outer decile| + d), with d the baseline's standard
deviation. The logarithm of an extreme varies little even under heavy tails, and the decile follows a column
that wanders.
"""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Ints, Mask
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    Change,
    Check,
    Measured,
    Memory,
    Plan,
    Rows,
    Scope,
    Sentence,
    Statistic,
    Telling,
    signature,
)
from driftkeel.core.checks.distribution import exactly, rescaled, stuck
from driftkeel.core.columns.summary import LARGEST
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.wording import number, percent

REACH = signature(least=8, variance=0.1**2)  # at the default `min_effect`, over twice as far
BEYOND = 0.75  # of the known range
TOLERANCES = {
    "low": REACH,
    "high": REACH,
    "infinite": signature(1, variance=0.02**2),
    "negative": signature(1.5),
}


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.numeric(scope.labelled):
        coding = scope.layout.codings[column]
        unsigned = coding.middles[coding.shares > 0].min(initial=0) >= 0
        for aspect, tolerance in TOLERANCES.items():
            if {"infinite": True, "negative": unsigned}.get(aspect, not coding.constant):
                yield Statistic(aspect, tolerance, column)


def measure(plan: Plan, window: Rows) -> Measured:
    sample, numbers, layout = window.sample, window.numbers, plan.scope.layout
    deviations = layout.compression.prod(axis=1)[:, None]
    deciles = np.take_along_axis(
        sample.ordered, (sample.present[:, None] * [0.1, 0.9]).astype(np.int64), axis=1
    )
    values, rows = np.empty((2, len(numbers), len(TOLERANCES)))
    values[:, :2] = np.log(np.abs(numbers["extreme"] - deciles) + deviations)
    rows[:, :2] = (sample.present >= FEWEST_ROWS)[:, None]
    rows[:, 2:] = window.values.shape[1]
    values[:, 2], rows[:, 2] = numbers["infinite"] > 0, 1  # one is enough
    # A column may wander a little below zero, as a temperature does.
    values[:, 3] = numbers["negative"] * (numbers["extreme"][:, 0] < -deviations[:, 0]) / rows[:, 3]
    return plan.pick(values), plan.pick(rows)


def excuse(plan: Plan, window: WindowSummary, memory: Memory) -> Mask:
    """A value is no outlier unless it is well outside all that the column has held."""
    known = np.clip(memory.extremes, -LARGEST, LARGEST)
    margin, excused = (known[:, 1] - known[:, 0]) * BEYOND, np.zeros((len(known), len(TOLERANCES)))
    excused[:, 0] = window.numbers["extreme"][:, 0] >= known[:, 0] - margin
    excused[:, 1] = window.numbers["extreme"][:, 1] <= known[:, 1] + margin
    return plan.pick(excused) > 0


def remember(memory: Memory, window: WindowSummary, columns: Ints) -> None:
    extremes = window.numbers["extreme"][columns]
    memory.extremes[columns, 0] = np.fmin(memory.extremes[columns, 0], extremes[:, 0])
    memory.extremes[columns, 1] = np.fmax(memory.extremes[columns, 1], extremes[:, 1])


def describe(change: Change) -> Sentence:
    aspect, was, now = change.statistic.aspect, change.was, change.now
    if aspect == "infinite":
        return Sentence(
            "quality",
            f"{change.name} is infinite in {percent(now.numbers['infinite'].sum() / now.rows)} of rows",
            Telling.CAUSE,
        )
    if obvious := stuck(change) or rescaled(change):
        return obvious
    side = int(aspect == "high")
    value, earlier = (now.high, was.high) if side else (now.low, was.low)
    repeated = now.numbers["at_extreme"][now.numbers["extreme"][:, side] == value, side].sum()
    if repeated > 1 and (aspect != "negative" or repeated > now.numbers["negative"].sum() / 2):
        text = f"is {exactly(value)} in {percent(repeated / now.rows)} of rows"
    elif aspect == "negative":
        text = f"is negative in {percent(change.pooled[1])} of rows"
    else:
        text = f"{'reaches' if side else 'goes down to'} {number(value)}"
    context = f"before, its {'highest' if side else 'lowest'} value was {number(earlier)}"
    return Sentence("quality", f"{change.name} {text} ({context})", Telling.SIGNATURE)


CHECK = Check(
    "outliers", "quality", tuple(TOLERANCES), plan, describe, measure, excuse=excuse, remember=remember
)
