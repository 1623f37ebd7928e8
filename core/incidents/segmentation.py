"""Searches sampled rows for the segment to which a change is confined.

Rows are put into classes in whose shares the change shows. For a set of rows, G is the likelihood-ratio
chi-square between their classes before and after, less its degrees of freedom. The segment is the value of a
column that maximises G inside less G outside, provided that G per row is far smaller outside. A second
condition is added if it passes the same test within the first.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask, kernel
from driftkeel.core.checks import grid
from driftkeel.core.checks.check import Change, Check
from driftkeel.core.checks.dependence import joint_classes
from driftkeel.core.columns.coding import MISSING, RARE
from driftkeel.core.columns.layout import Layout, Segment
from driftkeel.core.columns.summary import bin_columns
from driftkeel.core.columns.window_summary import side_by_side

VALUE_CLASSES = 8
CUTS = np.array([0.005, *np.linspace(0, 1, VALUE_CLASSES + 1)[1:-1], 0.995])
LEAST_EVIDENCE, LEAST_AGAINST_CHANCE = 20.0, 15.0
CONFINED = 0.15  # the most that G per row may be outside a segment, as a share of that inside
MOST_SHARE = 0.75  # of the rows, in a segment
MOST_COLUMNS = 64  # that are searched


@dataclass(frozen=True)
class Location:
    conditions: list[Segment]
    gain: float
    confined: bool  # whether the column is unchanged elsewhere


def locate(
    change: Change,
    others: Sequence[tuple[Change, Check]],
    suspects: Collection[Segment],
    columns: list[int],
    signature: Check | None = None,
) -> Location | None:
    """`others` are the column's changes, each of which may show in classes of its own. `suspects` are
    segments whose statistics changed while the whole column's did not. `signature` is the check of `change`,
    if that is of faulty values."""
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
    systems = [_numbered(each) for each in _classifications(change, others, sample, periods == 2)]
    codes = _codes(layout, sample, columns)
    first = _best(systems, periods, codes, suspects)
    if first is None or not (suspects or first.confined):
        if not (signature and signature.classify):
            return None
        # A column that wanders has changed everywhere, and yet its faulty values may be in one segment.
        first = _best([_numbered(signature.classify(change, sample))], periods, codes, ())
        return replace(first, confined=False) if first and first.confined else None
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
    classes, periods = _numbered(_value_classes(change, sample, late)), 2 * late
    overall = _contrast(classes, periods, np.zeros(len(classes), np.uint8))[0].sum()
    if overall <= 2 * LEAST_EVIDENCE:
        return None
    others = [column for column in columns[:MOST_COLUMNS] if column != change.statistic.column]
    left = {
        column: _contrast(classes, periods, own)[0].sum()
        for column, own in _codes(layout, sample, others).items()
    }
    best = min(left, key=left.__getitem__, default=None)
    return best if best is not None and left[best] < CONFINED * overall else None


def _codes(layout: Layout, sample: Floats, columns: list[int]) -> dict[int, Codes]:
    return dict(zip(columns, bin_columns(sample[columns], layout.edges[columns]), strict=True))


def _numbered(classes: Ints) -> Ints:
    """The classes, which are small integers, numbered from 0 without gaps."""
    shifted = classes - classes.min(initial=0)
    return np.asarray((np.cumsum(np.bincount(shifted) > 0) - 1)[shifted])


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
    edges = np.interp(
        CUTS * (len(early) - 1), np.arange(len(early)), np.sort(early)
    )  # quicker than `quantile`
    return np.where(np.isnan(values), -1, np.where(values == 0, -2, np.searchsorted(edges, values)))


def _best(
    systems: list[Ints], periods: Ints, codes: dict[int, Codes], suspects: Collection[Segment]
) -> Location | None:
    best, late = None, np.flatnonzero(periods == 2)
    for column, own in codes.items():
        share = np.bincount(own[late], minlength=MISSING + 1) / max(len(late), 1)
        levels = [
            code
            for code in np.flatnonzero(share[:RARE]).tolist()
            if share[code] <= MOST_SHARE and (not suspects or Segment(column, code) in suspects)
        ]
        if not levels:
            continue
        within, without, usual = np.array(
            [_contrast(classes, periods, own) for classes in systems]
        ).transpose(1, 0, 2)
        gains = (within - without).sum(axis=0)
        code = max(levels, key=gains.__getitem__)
        if best is None or gains[code] > best.gain:
            strongest, unusual = within[:, code].max(), np.maximum(without - 2 * usual, 0)[:, code].max()
            # What the other rows would show if the change were in them too
            expected = strongest * (1 - share[code]) / share[code]
            confined = min(expected, strongest) >= LEAST_EVIDENCE and without[:, code].max() < strongest
            # A few odd rows make a large G, and yet may share a segment by chance: each adds 2 log(1 / the
            # later rows' share) to G, and only 2 log(1 / the segment's share) to the case against chance.
            confined &= strongest * math.log(share[code]) <= LEAST_AGAINST_CHANCE * math.log(
                len(late) / len(periods)
            )
            confined &= unusual < min(CONFINED * expected, LEAST_EVIDENCE + 0.03 * strongest)
            best = Location([Segment(column, code)], float(gains[code]), bool(confined))
    return best


@kernel
def _contrast(classes: Ints, periods: Ints, codes: Codes) -> Floats:
    """By level: G inside it, G outside it, and G outside it between the two earlier periods."""
    count = 1
    for row in range(len(classes)):
        count = max(count, classes[row] + 1)
    both, earlier = np.zeros((MISSING + 1, 2, count)), np.zeros((MISSING + 1, 2, count))
    for row in range(len(classes)):
        both[codes[row], periods[row] // 2, classes[row]] += 1
        if periods[row] < 2:
            earlier[codes[row], periods[row], classes[row]] += 1
    found = np.zeros((4, MISSING + 1))
    _inside_and_outside(both, found[0], found[1])
    _inside_and_outside(earlier, found[3], found[2])
    return found[:3]


@kernel
def _inside_and_outside(tables: Floats, within: Floats, without: Floats) -> None:
    """Outside is taken level by level too, since a changed mix of the levels is no change within them."""
    count = tables.shape[2]
    total, rest, rows = np.zeros((2, count)), np.zeros((2, count)), np.zeros(len(tables))
    for level in range(len(tables)):
        for period in range(2):
            for at in range(count):
                total[period, at] += tables[level, period, at]
                rows[level] += tables[level, period, at]
    overall, summed = _excess_chi_square(total), 0.0
    for level in range(len(tables)):
        within[level] = _excess_chi_square(tables[level]) if rows[level] else 0.0
        summed += within[level]
    for level in range(len(tables)):
        for period in range(2):
            for at in range(count):
                rest[period, at] = total[period, at] - tables[level, period, at]
        outside = _excess_chi_square(rest) if rows[level] else overall
        without[level] = max(min(outside, summed - within[level]), 0.0)


@kernel
def _excess_chi_square(table: Floats) -> float:
    """For a table of two periods by classes."""
    first = second = statistic = 0.0
    for at in range(table.shape[1]):
        first, second = first + table[0, at], second + table[1, at]
    filled = 0
    for at in range(table.shape[1]):
        rows, total = table[0, at] + table[1, at], max(first + second, 1.0)
        filled += min(first, second) * rows / total > 0.2
        for period in range(2):
            if table[period, at]:
                expected = (second if period else first) * rows / total
                statistic += 2 * table[period, at] * math.log(table[period, at] / expected)
    return statistic - max(filled - 1, 0)
