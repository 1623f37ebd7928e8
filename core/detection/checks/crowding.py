"""One value taking over among the many that share a bin, as when a default replaces a postcode."""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.coding import RARE
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.phrases import percent, quoted
from driftkeel.core.detection.statistic import SHARE, Binned, Change, Check, Plan, Statistic, indicator


def plan(layout: Layout, labelled: bool) -> Iterator[Statistic]:
    for column in layout.watched(labelled):
        if len((coding := layout.codings[column]).levels) > RARE:
            yield Statistic(
                "crowd", SHARE, column, indicator(), 0.2, fitted=True, rises_only=True, clump=2 * coding.clump
            )


def measure(plan: Plan, window: Binned) -> tuple[Floats, Floats]:
    """The root of the chance that two rows hold the same rare value: about the commonest one's share."""
    values, rows = np.zeros((2, len(plan.columns)))
    for at, column in enumerate(plan.columns.tolist()):
        if (tail := window.tails.get(column)) is not None and tail.rows > 1:
            values[at] = np.sqrt(tail.counts @ (tail.counts - 1) / (tail.rows * (tail.rows - 1)))
            rows[at] = tail.rows
    return values, rows


def describe(change: Change) -> str:
    value = quoted(change.after.names.new_or_rare[0]) if change.after.names.new_or_rare else "one value"
    share = percent(max(change.now**2 - change.was**2, 0) ** 0.5)
    return f"{change.coding.name} is {value}, which was rare or unseen, in about {share} of rows"


CHECK = Check("distribution", 0.02, plan, measure, describe)
