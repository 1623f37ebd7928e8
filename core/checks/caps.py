"""The share of rows at a window's highest value, and at its lowest. It is small and steady wherever a column
wanders, until a cap or a floor piles the values up there."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, Records, kernel
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    NEVER,
    Change,
    Check,
    Measured,
    Past,
    Plan,
    Rows,
    Scope,
    Sentence,
    Statistic,
    Tolerance,
)
from driftkeel.core.checks.repeats import bucket, describe_value, for_column
from driftkeel.core.columns.window_summary import WindowSummary

ASPECTS = ("floor", "cap")
CHANCE = 4.0  # standard errors
TOLERANCE = Tolerance(least=(NEVER, 6), gross=(NEVER, 0))


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.numeric(scope.labelled):
        if not scope.layout.codings[column].few_valued:
            yield from (Statistic(aspect, for_column(TOLERANCE, scope, column), column) for aspect in ASPECTS)


def measure(plan: Plan, window: Rows) -> Measured:
    sample = window.sample
    return _piles(sample.ordered, sample.present, plan.columns, plan.pick(window.numbers["extreme"]))


@kernel
def _piles(ordered: Floats, present: Ints, columns: Ints, limits: Floats) -> tuple[Floats, Floats]:
    shares, rows = np.zeros(len(columns)), np.zeros(len(columns))
    for index in range(len(columns)):
        own, count = ordered[columns[index]], 0
        for row in range(len(own)):
            count += own[row] == limits[index]
        rows[index] = present[columns[index]]
        shares[index] = (max(count - 1, 0) if count < rows[index] else 0) / rows[index]  # one value is no cap
        rows[index] *= rows[index] >= FEWEST_ROWS
    return shares, rows


def exempt(plan: Plan, window: WindowSummary, past: Past) -> Mask:
    """A common value is a window's highest whenever the rare ones above it happen to be absent. That is no
    cap, unless the value has also gained rows."""
    return plan.pick(_as_common_as_ever(window.numbers, window.rows, past.memory.value_shares))


@kernel
def _as_common_as_ever(sketches: Records, rows: int, past_shares: Floats) -> Mask:
    common = np.zeros((len(sketches), 2), np.bool_)
    for column in range(len(sketches)):
        for side in range(2):
            usual = past_shares[column, bucket(sketches[column].extreme[side])]
            allowed = usual * rows + CHANCE * np.sqrt(usual * (1 - usual) * rows)
            common[column, side] = usual * rows > 1 and sketches[column].at_extreme[side] <= allowed
    return common


def _limit(change: Change) -> float:
    return change.now.high if change.statistic.aspect == "cap" else change.now.low


def describe(change: Change) -> Sentence:
    return describe_value(change, _limit(change))


def classify(change: Change, sample: Floats) -> Ints:
    return np.asarray(sample[change.statistic.column] == _limit(change), np.int64)


CHECK = Check("caps", "quality", ASPECTS, plan, describe, measure, exempt=exempt, classify=classify)
