"""The share of rows at a window's highest value, and at its lowest. It is small and steady wherever a column
wanders, until a cap or a floor piles the values up there."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.checks.check import (
    NEVER,
    Change,
    Check,
    Measured,
    Plan,
    Rows,
    Scope,
    Sentence,
    Statistic,
    Tolerance,
)
from driftkeel.core.checks.distribution import FEW_VALUES
from driftkeel.core.checks.repeats import describe_value

ASPECTS = ("floor", "cap")
TOLERANCE = Tolerance(least=(NEVER, 6), gross=(NEVER, 0))


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.numeric(scope.labelled):
        if np.count_nonzero(scope.layout.codings[column].shares) > FEW_VALUES:
            yield from (Statistic(aspect, TOLERANCE, column) for aspect in ASPECTS)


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
    return shares, rows


def _limit(change: Change) -> float:
    return change.now.high if change.statistic.aspect == "cap" else change.now.low


def describe(change: Change) -> Sentence:
    return describe_value(change, _limit(change))


def classify(change: Change, sample: Floats) -> Ints:
    return np.asarray(sample[change.statistic.column] == _limit(change), np.int64)


CHECK = Check("caps", "quality", ASPECTS, plan, describe, measure, classify=classify)
