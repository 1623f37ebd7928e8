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
    MEMORY_DELAY,
    Change,
    Check,
    Measured,
    Memory,
    Past,
    Plan,
    Rows,
    Scope,
    Sentence,
    Statistic,
    Telling,
    signature,
)
from driftkeel.core.checks.distribution import exactly, rescaled, stuck
from driftkeel.core.columns.coding import Coding
from driftkeel.core.columns.summary import LARGEST
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.wording import number, percent

REACH = signature(least=8, variance=0.1**2)  # at the default `min_effect`, over twice as far
BEYOND, BEYOND_ALONE = 0.75, 100  # times the known range
NEAR_STEPS = 10  # of its grid. A small count, such as of children, has a tail however narrow its range
OUTWARDS = np.array([-1.0, 1.0])  # from the lowest value, and from the highest
TOLERANCES = {
    "low": REACH,
    "high": REACH,
    "infinite": signature(1, variance=0.02**2),
    "negative": signature(1.5),
}


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.numeric(scope.labelled):
        coding = scope.layout.codings[column]
        for aspect, tolerance in TOLERANCES.items():
            if {"infinite": True, "negative": _lowest(coding) >= 0}.get(aspect, not coding.constant):
                yield Statistic(aspect, tolerance, column)


def _lowest(coding: Coding) -> float:
    """The mean of the baseline's lowest bin."""
    return float(coding.middles[np.argmax(coding.shares > 0)])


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
    # A column may wander a little below zero, as a temperature does, unless its values pile up there.
    floors = plan.cached(lambda: [0 if _lowest(c) == 0 else -c.scale * c.unit for c in layout.codings])
    values[:, 3] = numbers["negative"] * (numbers["extreme"][:, 0] < floors) / rows[:, 3]
    return plan.pick(values), plan.pick(rows)


def excuse(plan: Plan, window: WindowSummary, past: Past) -> Mask:
    """A value is no outlier unless it is well outside all that the column has held. Real tails throw up
    single records all the time, so one row by itself must be far further out than a fault that recurs."""
    known = np.clip(past.memory.extremes, -LARGEST, LARGEST)
    bounds, ranges = known * OUTWARDS, known[:, 1:] - known[:, :1]
    reach, excused = window.numbers["extreme"] * OUTWARDS, np.zeros((len(known), len(TOLERANCES)), np.bool_)
    excused[:, :2] = reach <= bounds + BEYOND * ranges
    excused[:, 3] = known[:, 0] < 0  # the sign is not new
    for column, side in np.argwhere(~excused[:, :2] & (reach <= bounds + BEYOND_ALONE * ranges)).tolist():
        bound = bounds[column, side] + BEYOND * ranges[column, 0]
        rows = sum(
            _rows_beyond(each, column, side, bound) for each in [*past.windows[-MEMORY_DELAY:], window]
        )
        near = (
            reach[column, side] - bounds[column, side] <= NEAR_STEPS * plan.scope.layout.codings[column].step
        )
        excused[column, side] = rows < (FEWEST_ROWS if near else 2)
    return plan.pick(excused)


def _rows_beyond(window: WindowSummary, column: int, side: int, bound: float) -> float:
    """At least this many rows of the window were beyond the bound."""
    if column >= len(window.numbers) or window.numbers["extreme"][column, side] * OUTWARDS[side] <= bound:
        return 0
    sampled = np.count_nonzero(window.sample[column] * OUTWARDS[side] > bound)
    return float(max(sampled, window.numbers["at_extreme"][column, side]))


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
    if (value - earlier) * OUTWARDS[side] > 0:
        text += f" (before, its {'highest' if side else 'lowest'} value was {number(earlier)})"
    return Sentence("quality", f"{change.name} {text}", Telling.SIGNATURE)


CHECK = Check(
    "outliers", "quality", tuple(TOLERANCES), plan, describe, measure, excuse=excuse, remember=remember
)
