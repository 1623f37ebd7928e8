"""The share of rows in which a column has no value."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.checks.check import (
    NEVER,
    Change,
    Check,
    Measured,
    Plan,
    Rows,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
)
from driftkeel.core.columns.coding import MISSING
from driftkeel.core.wording import percents

TOLERANCE = Tolerance(least=(2, 2), gross=(NEVER, 0), lasting=0.3)


def plan(scope: Scope) -> Iterator[Statistic]:
    # A target without a value is a label that has not come.
    for column in [] if scope.labelled else scope.layout.watched(labelled=False):
        if not scope.layout.codings[column].part:
            yield Statistic("missing", TOLERANCE, column)


def measure(plan: Plan, window: Rows) -> Measured:
    masked = window.masked[plan.columns]
    rows = window.values.shape[1] - masked
    missing = window.counts[plan.columns, MISSING] - window.numbers["infinite"][plan.columns] - masked
    return missing / rows, rows


def describe(change: Change) -> Sentence:
    was, now = change.pooled
    how = "is now always missing" if now == 1 else f"is missing {'more' if now > was else 'less'} often"
    return Sentence(
        "missing", f"{change.coding.column} {how} ({percents(was, now)} of rows)", Specificity.CAUSE
    )


def classify(change: Change, sample: Floats) -> Ints:
    return np.asarray(np.isnan(sample[change.statistic.column]), np.int64)


CHECK = Check("missing", "missing", ("missing",), plan, describe, measure, classify=classify)
