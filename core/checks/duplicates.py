"""Rows and ids that repeat within a window, as retries make them. Rows are equal if all their features
are."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.checks.check import (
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
    signature,
)
from driftkeel.core.wording import percents

WORDS = {
    "adjacent": "rows repeat the row before",
    "anywhere": "rows repeat an earlier row of their window",
    "ids": "rows repeat an id of their window",
}


def plan(scope: Scope) -> Iterator[Statistic]:
    if not scope.labelled and len(scope.layout.features):
        yield Statistic("adjacent", signature(3, learnable=True))
        yield Statistic("anywhere", Tolerance((NEVER, 2), (NEVER, 0.2)))
        if scope.has_ids:
            yield Statistic("ids", signature(1))


def measure(plan: Plan, window: Rows) -> Measured:
    hashes, rows, (distinct_ids, ids) = window.hashes, len(window.hashes), window.distinct_ids
    repeats = [np.count_nonzero(hashes[1:] == hashes[:-1]), rows - len(window.distinct), ids - distinct_ids]
    aspects = plan.fields[:, 0]
    return np.array(repeats)[aspects] / rows, np.full(len(aspects), float(rows))


def describe(change: Change) -> Sentence:
    text = f"more {WORDS[change.statistic.aspect]} ({percents(*change.pooled)})"
    return Sentence("duplicates", text, Specificity.CAUSE)


CHECK = Check(
    "duplicates", "duplicates", tuple(WORDS), plan, describe, measure, precedence=Precedence.DUPLICATES
)
