"""Any change of shape that the first four moments miss, as when values are rounded or imputed."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.detection.checks.distribution import describe
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.statistic import MEAN, Binned, Check, Plan, Statistic
from driftkeel.core.summary import BINS

SMALLEST_SHARE = 0.01


def plan(layout: Layout, labelled: bool) -> Iterator[Statistic]:
    for column in layout.watched(labelled):
        coding = layout.codings[column]
        shares = coding.shares * (coding.shares >= SMALLEST_SHARE)
        if not coding.categorical and (bins := np.count_nonzero(shares)) > 5:
            # The mean absolute value of a centred chi-square is the variance of its signed root.
            variance = 2 * (bins / np.pi) ** 0.5
            yield Statistic(
                "shape", MEAN, column, shares, 3.0, variance, 2.0, fitted=True, rises_only=True, clumps=True
            )


def measure(plan: Plan, window: Binned) -> tuple[Floats, Floats]:
    return _distances(window.counts, plan.columns, plan.weights)


@kernel
def _distances(counts: Floats, columns: Ints, shares: Floats) -> tuple[Floats, Floats]:
    """Cohen's w from the baseline's `shares`: the signed root of an unbiased chi-square per row."""
    values, rows = np.zeros(len(columns)), np.zeros(len(columns))
    for index in range(len(columns)):
        found = counts[columns[index], :BINS]
        n, square = found.sum(), 0.0
        if n >= 2 * BINS:
            for code in range(BINS):
                count, share = found[code], shares[index, code]
                square += (
                    count * (count - 1) / (n * (n - 1) * share) - 2 * count / n + share if share else 0.0
                )
            values[index], rows[index] = np.sign(square) * np.sqrt(abs(square)), n
    return values, rows


CHECK = Check("distribution", 0.03, plan, measure, describe)
