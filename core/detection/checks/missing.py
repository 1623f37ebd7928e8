"""The share of a column's values that are missing."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.coding import MISSING
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.phrases import percent, percents
from driftkeel.core.detection.statistic import SHARE, Binned, Change, Check, Plan, Statistic, indicator


def plan(layout: Layout, labelled: bool) -> Iterator[Statistic]:
    for column in layout.watched(labelled):
        yield Statistic("missing", SHARE, column, indicator(), floor=0.1)


def measure(plan: Plan, window: Binned) -> tuple[Floats, Floats]:
    rows = len(window.codes[0])
    return window.counts[plan.columns, MISSING] / rows, np.full(len(plan.columns), float(rows))


def describe(change: Change) -> str:
    name = change.coding.name
    was, now = (sight.counts[MISSING] / max(sight.counts.sum(), 1) for sight in (change.before, change.after))
    if now == 1:
        return f"{name} is now always missing (before: {percent(was)} of rows)"
    return f"{name} is missing {'more' if now > was else 'less'} often ({percents(was, now)} of rows)"


CHECK = Check("missing", 0.1, plan, measure, describe)
