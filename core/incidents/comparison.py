"""A column before and after a change: the familiar distances, and bins to draw."""

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.coding import MISSING, NEW, RARE, Coding
from driftkeel.core.columns.layout import Outcome
from driftkeel.core.columns.summary import BINS
from driftkeel.core.columns.window_summary import ColumnFigures
from driftkeel.core.incident import Comparison
from driftkeel.core.wording import number

MOST_BINS = 10
FEWEST_ROWS = 10
PSI_FLOOR = 1e-4


def distances(coding: Coding, before: ColumnFigures, after: ColumnFigures) -> dict[str, float]:
    """PSI and the Jensen-Shannon distance (base 2) on the bins that are drawn, and KS on all bins."""
    if not (before.counts.any() and after.counts.any()):
        return {}
    groups = _groups(coding, before, after)
    was, now = (_shares(side, groups) for side in (before, after))
    found = {
        "psi": float((now - was) @ np.log(np.maximum(now, PSI_FLOOR) / np.maximum(was, PSI_FLOOR))),
        "jensen_shannon": jensen_shannon(was, now),
    }
    if not coding.categorical and before.present and after.present:
        found["ks"] = float(np.abs(np.cumsum(after.shares - before.shares)).max())
    return found


def jensen_shannon(was: Floats, now: Floats) -> float:
    middle = np.maximum((was + now) / 2, 1e-300)
    divergence = sum(side @ np.log2(np.maximum(side, 1e-300) / middle) for side in (was, now)) / 2
    return float(np.sqrt(max(divergence, 0.0)))


def compare(
    coding: Coding,
    before: ColumnFigures,
    after: ColumnFigures,
    outcome: Outcome | None,
    contrast: int,
    named: int = -1,
) -> Comparison:
    """`named` is a category that must keep a bin to itself."""
    groups = _groups(coding, before, after, named)
    labels = [_label(coding, group, groups) for group in groups]
    was, now = (_shares(side, groups).tolist() for side in (before, after))
    if outcome is None or outcome.coding is coding or before.table.shape != after.table.shape:
        return Comparison(coding.name, labels, was, now)
    if outcome.coding.categorical:
        label, values = outcome.contrasts[contrast].label, outcome.contrasts[contrast].weights
    else:
        label, values = _upper_half(outcome, (before.table + after.table)[:, :-1].sum(axis=0))
    title = f"share of {label}"
    means = (
        [_mean(side.table[group, :-1].sum(axis=0), values) for group in groups] for side in (before, after)
    )
    return Comparison(coding.name, labels, was, now, title, next(means), next(means))


def _upper_half(outcome: Outcome, classes: Floats) -> tuple[str, Floats]:
    """A numeric outcome is known only by class, so the one exact figure is its share above a class's edge."""
    last = int(np.argmin(np.abs(np.cumsum(classes)[:-1] - classes.sum() / 2)))
    edge = max(int(np.searchsorted(outcome.class_of_bin, last, side="right")) - 1, 0)
    label = f"{outcome.coding.name} above {number(outcome.coding.edges[min(edge, BINS - 2)])}"
    return label, (np.arange(len(classes)) > last).astype(np.float64)


def _mean(classes: Floats, values: Floats) -> float | None:
    return float(classes @ values / classes.sum()) if classes.sum() >= FEWEST_ROWS else None


def _shares(side: ColumnFigures, groups: list[list[int]]) -> Floats:
    return _grouped(side.counts, groups)


def _grouped(counts: Floats, groups: list[list[int]]) -> Floats:
    cells = counts.tolist()
    total = max(sum(cells), 1.0)
    return np.array([sum(cells[code] for code in group) / total for group in groups])


def histograms(coding: Coding, sides: list[Floats]) -> tuple[list[str], list[list[float]]]:
    """Labels for common bins, and each side's shares in them, from its counts by bin."""
    groups = _group_counts(coding, np.array(sides))
    labels = [_label(coding, group, groups) for group in groups]
    return labels, [_grouped(side, groups).tolist() for side in sides]


def _groups(coding: Coding, before: ColumnFigures, after: ColumnFigures, named: int = -1) -> list[list[int]]:
    return _group_counts(coding, np.array([before.counts, after.counts]), named)


def _group_counts(coding: Coding, sides: Floats, named: int = -1) -> list[list[int]]:
    """The bins that have rows, merged down to about ten. Numbers merge into deciles of all sides together."""
    present = sides[:, :BINS].sum(axis=1, keepdims=True)
    shares = sides[:, :BINS] / np.maximum(present, 1.0)
    pooled = shares.sum(axis=0) / max(np.count_nonzero(present), 1)
    filled = np.flatnonzero(pooled)
    if len(known := np.flatnonzero(coding.shares)) == 1 and coding.discrete and not coding.categorical:
        parts = (filled[filled < known[0]], filled[filled == known[0]], filled[filled > known[0]])
        groups = [part.tolist() for part in parts if len(part)]
    elif coding.categorical:
        interest = pooled + 3 * np.ptp(shares, axis=0) + 5 * (np.arange(BINS) == named)
        own = filled[filled < RARE]
        notable = own[np.argsort(-interest[own], kind="stable")][
            : MOST_BINS + 2 * (len(own) <= MOST_BINS + 2)
        ]
        rest = np.setdiff1d(filled[filled != NEW], notable).tolist()
        groups = (
            [[code] for code in sorted(notable.tolist())] + [rest] * bool(rest) + [[NEW]] * (NEW in filled)
        )
    elif len(filled) <= MOST_BINS + 2:
        groups = [[code] for code in filled.tolist()]
    else:
        deciles = ((np.cumsum(pooled) - pooled / 2) * MOST_BINS).astype(np.int64)[filled]
        groups = [filled[deciles == decile].tolist() for decile in np.unique(deciles)]
    return groups + [[MISSING]] * bool(sides[:, MISSING].any())


def _label(coding: Coding, group: list[int], groups: list[list[int]]) -> str:
    first, last = group[0], group[-1]
    if first == MISSING or coding.categorical:
        if first == NEW:
            return "not in the first windows"
        return coding.level_name(first) if len(group) == 1 and first != RARE else "all others"
    if coding.kind == "boolean":
        return "true" if coding.middles[first] > 0.5 else "false"
    if len(group) == 1 and coding.counts[first] and coding.discrete:
        return number(coding.middles[first])
    if len(known := np.flatnonzero(coding.shares)) == 1 and coding.discrete:
        return f"{'below' if first < known[0] else 'above'} {number(coding.origin)}"
    low, high = coding.edges[max(first - 1, 0)], coding.edges[min(last, BINS - 2)]
    resolution = (coding.edges[-2] - coding.edges[1]) / 30
    if last < BINS - 1 and (first == 0 or group is groups[0]):
        return f"up to {number(high, resolution)}"
    if last == BINS - 1 or group is [other for other in groups if other != [MISSING]][-1]:
        return f"over {number(low, resolution)}"
    return f"{number(low, resolution)} to {number(high, resolution)}"
