"""Searches sampled rows for the segment to which a change is confined.

Rows are put into classes in whose shares the change shows. For a set of rows, G is the likelihood-ratio
chi-square between their classes before and after, less its degrees of freedom. The segment is the value of a
column that maximises G inside less G outside, provided that G per row is far smaller outside. A second
condition is added if it passes the same test within the first.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.checks import grid
from driftkeel.core.checks.check import Change, Check
from driftkeel.core.checks.dependence import joint_classes
from driftkeel.core.coding import MISSING, RARE
from driftkeel.core.layout import Segment
from driftkeel.core.window_summary import side_by_side

VALUE_CLASSES = 8
LEAST_EVIDENCE = 20.0
CONFINED = 0.15  # the most that G per row may be outside a segment, as a share of that inside
MOST_SHARE = 0.75  # of the rows, in a segment
MOST_COLUMNS = 64  # that are searched


@dataclass(frozen=True)
class Location:
    conditions: list[Segment]
    gain: float
    confined: bool


def locate(
    change: Change, others: Sequence[tuple[Change, Check]], suspects: Collection[Segment], columns: list[int]
) -> Location | None:
    """`others` are the column's changes, each of which may show in classes of its own. `suspects` are
    segments whose statistics changed while the whole column's did not."""
    before, after = change.before.sample, change.after.sample
    layout = change.scope.layout
    columns = [column for column in columns if column != change.statistic.column][:MOST_COLUMNS]
    if not columns:
        return None
    sample = side_by_side([before, after], len(layout.codings))
    # 0 and 1 split the rows before, to show how much the column moves by itself. 2 is after.
    periods = np.repeat(
        [0, 1, 2],
        [before.shape[1] - (like := min(after.shape[1], before.shape[1] // 2)), like, after.shape[1]],
    )
    systems = [
        np.unique(each, return_inverse=True)[1]
        for each in _classifications(change, others, sample, periods == 2)
    ]
    codes = {column: layout.codings[column].bin_values(sample[column]).astype(np.int64) for column in columns}
    first = _best(systems, periods, codes, suspects)
    if first is None or not (suspects or first.confined):
        return None
    segment = first.conditions[0]
    rows = codes.pop(segment.column) == segment.code
    second = _best(
        [each[rows] for each in systems], periods[rows], {c: own[rows] for c, own in codes.items()}, ()
    )
    if second and second.confined and second.gain > 1.2 * first.gain:
        return Location([segment, *second.conditions], second.gain, first.confined)
    return first


def mix_behind(change: Change, columns: list[int]) -> int | None:
    """A column within whose every value the change all but disappears, so that only their mix has changed."""
    layout, before = change.scope.layout, change.before.sample
    sample = side_by_side([before, change.after.sample], len(layout.codings))
    late = np.arange(sample.shape[1]) >= before.shape[1]
    classes = np.unique(_value_classes(change, sample, late), return_inverse=True)[1]
    overall = _contrast(classes, 2 * late, np.zeros_like(classes))[0].sum()
    left = {
        column: _contrast(
            classes, 2 * late, layout.codings[column].bin_values(sample[column]).astype(np.int64)
        )[0].sum()
        for column in columns[:MOST_COLUMNS]
        if column != change.statistic.column
    }
    best = min(left, key=left.__getitem__, default=None)
    return (
        best
        if best is not None and overall > 2 * LEAST_EVIDENCE and left[best] < CONFINED * overall
        else None
    )


def _classifications(
    change: Change, others: Sequence[tuple[Change, Check]], sample: Floats, late: Mask
) -> Iterator[Ints]:
    yield _value_classes(change, sample, late)
    for other, check in {check.name: (other, check) for other, check in others}.values():
        if check.classify:
            yield check.classify(other, sample)
    for other in {
        other.statistic.aspect: other for other, _ in others if other.statistic.segment >= 0
    }.values():
        if other.statistic.partner >= 0:
            yield joint_classes(other, sample, other.statistic.partner)
        elif other.statistic.aspect == "even":
            yield grid.classify(other, sample)


def _value_classes(change: Change, sample: Floats, late: Mask) -> Ints:
    values = sample[change.statistic.column]
    early = values[~late & ~np.isnan(values)]
    if not len(early):
        return np.asarray(np.isnan(values), np.int64)
    if change.coding.categorical:
        return np.asarray(np.nan_to_num(values, nan=MISSING), np.int64)
    edges = np.quantile(early, [0.005, *np.linspace(0, 1, VALUE_CLASSES + 1)[1:-1], 0.995])
    return np.where(np.isnan(values), -1, np.where(values == 0, -2, np.searchsorted(edges, values)))


def _best(
    systems: list[Ints], periods: Ints, codes: dict[int, Ints], suspects: Collection[Segment]
) -> Location | None:
    best = None
    for column, own in codes.items():
        share = np.bincount(own[periods == 2], minlength=MISSING + 1) / max(int((periods == 2).sum()), 1)
        within, without, usual = np.array(
            [_contrast(classes, periods, own) for classes in systems]
        ).transpose(1, 0, 2)
        unusual = np.maximum(without - 2 * usual, 0)
        gains, strongest = (within - without).sum(axis=0), within.max(axis=0)
        for code in np.flatnonzero((share[:RARE] > 0) & (share[:RARE] <= MOST_SHARE)).tolist():
            segment = Segment(column, code)
            if (suspects and segment not in suspects) or (best and gains[code] <= best.gain):
                continue
            # What the other rows would show if the change were in them too
            expected = strongest[code] * (1 - share[code]) / share[code]
            confined = (
                min(expected, strongest[code]) >= LEAST_EVIDENCE and without[:, code].max() < strongest[code]
            )
            confined &= unusual[:, code].max() < min(
                CONFINED * expected, LEAST_EVIDENCE + 0.03 * strongest[code]
            )
            best = Location([segment], float(gains[code]), bool(confined))
    return best


def _contrast(classes: Ints, periods: Ints, codes: Ints) -> tuple[Floats, Floats, Floats]:
    """By level: G inside it, G outside it, and G outside it between the two earlier periods."""
    count = int(classes.max(initial=0)) + 1
    cells = np.bincount((codes * 3 + periods) * count + classes, minlength=(MISSING + 1) * 3 * count)
    tables = cells.reshape(-1, 3, count).astype(np.float64)
    within, without = _inside_and_outside(np.stack([tables[:, 0] + tables[:, 1], tables[:, 2]], axis=1))
    return within, without, _inside_and_outside(tables[:, :2])[1]


def _inside_and_outside(tables: Floats) -> tuple[Floats, Floats]:
    """Outside is taken level by level too, since a changed mix of the levels is no change within them."""
    within = _excess_chi_square(tables)
    return within, np.maximum(
        np.minimum(_excess_chi_square(tables.sum(axis=0) - tables), within.sum() - within), 0
    )


def _excess_chi_square(tables: Floats) -> Floats:
    """For tables of two periods by classes."""
    expected = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True)
    expected /= np.maximum(tables.sum(axis=(1, 2), keepdims=True), 1)
    statistic = 2 * (tables * np.log(np.maximum(tables, 1e-9) / np.maximum(expected, 1e-9))).sum(axis=(1, 2))
    return np.asarray(statistic - np.maximum(np.count_nonzero(expected.min(axis=1) > 0.2, axis=1) - 1, 0))
