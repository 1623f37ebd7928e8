"""Values far outside the rest, however few; infinities; and a sign that the column did not have.

A window's reach on either side is log(|extreme - outer decile| + d), with d the baseline's standard
deviation. The logarithm of an extreme varies little even under heavy tails, and the decile follows a column
that wanders.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, Records, kernel
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    MEMORY_DELAY,
    Change,
    Check,
    KnownValues,
    Measured,
    Past,
    Plan,
    Rows,
    Scope,
    Sentence,
    Specificity,
    Statistic,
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


def _leeway(coding: Coding) -> float:
    """A column may wander a little below zero, as a temperature does, unless its values pile up there."""
    return coding.scale * coding.unit * (_lowest(coding) != 0)


def measure(plan: Plan, window: Rows) -> Measured:
    sample, layout = window.sample, plan.scope.layout
    scales = plan.cached(
        lambda: [(c.scale * c.unit, _leeway(c), NEAR_STEPS * c.step) for c in layout.codings]
    )
    values, rows = _reaches(window.numbers, sample.ordered, scales, window.values.shape[1])
    return plan.pick(values), plan.pick(rows)


@kernel
def _reaches(sketches: Records, ordered: Floats, scales: Floats, count: int) -> tuple[Floats, Floats]:
    """By column and aspect. `scales` has each column's deviation, how far below zero it may go, and how far
    if one repeated value is all that is negative, as a default code is."""
    values, rows = np.zeros((len(sketches), 4)), np.zeros((len(sketches), 4))
    for column in range(len(sketches)):
        sketch = sketches[column]
        for side in range(2):
            decile = ordered[column, int(sketch.sampled * (0.9 if side else 0.1))]
            values[column, side] = math.log(abs(sketch.extreme[side] - decile) + scales[column, 0])
            rows[column, side] = sketch.sampled >= FEWEST_ROWS
        values[column, 2], rows[column, 2] = sketch.infinite > 0, 1  # one is enough
        allowed = scales[column, 1]
        if sketch.negative == sketch.at_extreme[0] > 1:
            allowed = min(allowed, scales[column, 2])
        values[column, 3] = sketch.negative * (sketch.extreme[0] < -allowed) / count
        rows[column, 3] = count
    return values, rows


def exempt(plan: Plan, window: WindowSummary, past: Past) -> Mask:
    """A value is no outlier unless it is well outside all that the column has held. Real tails throw up
    single records all the time, so one row by itself must be far further out than a fault that recurs."""
    known = past.memory.extremes
    exempted, doubtful = _within_known(window.numbers, known)
    for column in np.flatnonzero(~exempted[:, 3] & (window.numbers["negative"] > 0)).tolist():
        exempted[column, 3] = _crept_below_zero(plan, column, window, past)
    for column, side in np.argwhere(doubtful).tolist() if doubtful.any() else ():
        bound, width = known[column, side] * OUTWARDS[side], known[column, 1] - known[column, 0]
        windows = [*past.windows[-MEMORY_DELAY:], window]
        rows = sum(_rows_beyond(each, column, side, bound + BEYOND * width) for each in windows)
        reach = window.numbers["extreme"][column, side] * OUTWARDS[side] - bound
        near = reach <= NEAR_STEPS * plan.scope.layout.codings[column].step
        exempted[column, side] = rows < (FEWEST_ROWS if near else 2)
    return plan.pick(exempted)


@kernel
def _within_known(sketches: Records, known: Floats) -> tuple[Mask, Mask]:
    """By column and aspect, what is no news; and by column and side, what is only if it recurs."""
    usual, doubtful = np.zeros((len(sketches), 4), np.bool_), np.zeros((len(sketches), 2), np.bool_)
    for column in range(len(sketches)):
        for side in range(2):
            width = known[column, 1] - known[column, 0]
            reach = (sketches[column].extreme[side] - known[column, side]) * OUTWARDS[side]
            usual[column, side] = reach <= BEYOND * width
            doubtful[column, side] = BEYOND * width < reach <= BEYOND_ALONE * width
        usual[column, 3] = known[column, 0] < 0  # the sign is not new
    return usual, doubtful


def _crept_below_zero(plan: Plan, column: int, window: WindowSummary, past: Past) -> bool:
    """Whether a window too recent to be known had other negative values, which were too small to count."""
    coding, lowest = plan.scope.layout.codings[column], window.numbers["extreme"][column, 0]
    earlier = (each.numbers for each in past.windows[-MEMORY_DELAY:] if column < len(each.numbers))
    lows = (numbers["extreme"][column, 0] for numbers in earlier)
    return any(-_leeway(coding) < low < 0 and low != lowest for low in lows)


def _rows_beyond(window: WindowSummary, column: int, side: int, bound: float) -> float:
    """At least this many rows of the window were beyond the bound."""
    if column >= len(window.numbers) or window.numbers["extreme"][column, side] * OUTWARDS[side] <= bound:
        return 0
    sampled = np.count_nonzero(window.sample[column] * OUTWARDS[side] > bound)
    return float(max(sampled, window.numbers["at_extreme"][column, side]))


def remember(memory: KnownValues, window: WindowSummary, columns: Ints) -> None:
    _widen(memory.extremes, window.numbers, columns)


@kernel
def _widen(known: Floats, sketches: Records, columns: Ints) -> None:
    for column in columns:
        low, high = sketches[column].extreme[0], sketches[column].extreme[1]
        if low <= high:
            known[column, 0] = np.fmin(known[column, 0], max(min(low, LARGEST), -LARGEST))
            known[column, 1] = np.fmax(known[column, 1], max(min(high, LARGEST), -LARGEST))


def describe(change: Change) -> Sentence:
    aspect, was, now = change.statistic.aspect, change.was, change.now
    if aspect == "infinite":
        return Sentence(
            "quality",
            f"{change.name} is infinite in {percent(now.numbers['infinite'].sum() / now.rows)} of rows",
            Specificity.CAUSE,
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
    return Sentence("quality", f"{change.name} {text}", Specificity.SIGNATURE)


def classify(change: Change, sample: Floats) -> Ints:
    """Whether a value has a new sign, or is far outside those before."""
    values, low, high = sample[change.statistic.column], change.was.low, change.was.high
    if change.statistic.aspect == "negative":
        return np.asarray(values < 0, np.int64)
    return np.asarray(np.abs(values - (low + high) / 2) > (0.5 + BEYOND) * (high - low), np.int64)


CHECK = Check(
    "outliers",
    "quality",
    tuple(TOLERANCES),
    plan,
    describe,
    measure,
    exempt=exempt,
    remember=remember,
    classify=classify,
)
