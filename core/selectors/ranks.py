"""Summaries whose moments are those of ranks: exact from rows, or approximate from bins.

Ties share their mean rank. A feature and the target are both ranked among the rows that have both.
"""

import numpy as np
from numpy.typing import NDArray

from driftkeel.core.arrays import Codes, Floats, Ints, Mask, kernel
from driftkeel.core.columns.summary import Summary
from driftkeel.core.selectors.tally import Tally

Rows = NDArray[np.int32]
SORTED_AT_ONCE = 1_000_000  # values


def mid_ranks(sizes: Floats) -> Floats:
    """The centred rank that the members of each group share, for groups in order along the last axis."""
    ends = np.cumsum(sizes, axis=-1)
    centred: Floats = ends - (sizes + ends[..., -1:]) / 2
    return centred


def rank_bins(summary: Summary) -> Summary:
    """Ranks as if all the values in a bin were tied, and all those in a class."""
    table = summary.counts[..., :-1, :-1]
    classes = np.einsum("...bc->...c", table)
    x, y = mid_ranks(np.einsum("...bc->...b", table)), mid_ranks(classes)
    moments = np.zeros_like(summary.moments)
    moments[..., :-1, :] = np.swapaxes(np.stack([x, x * x], axis=-2) @ table, -1, -2)
    sums = [classes * y, classes * y * y, moments[..., :-1, 0] * y]
    return Summary(summary.counts, moments, np.einsum("s...c->...s", sums))


class Ranks:
    """A table sorted once, so that any set of its rows can be ranked in one pass."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self._features = _sort(tally.columns)
        self._target = _sort(np.ascontiguousarray(tally.data.y)[None])

    def summary(self, rows: Ints | slice, width: int) -> Summary:
        """The first `width` features on `rows`, leaving out those with no label."""
        tally = self.tally
        kept = np.zeros(tally.data.rows, np.bool_)
        kept[rows] = True
        kept &= tally.labels != tally.classes
        summary = Summary.zeros(width, tally.bins, tally.classes)
        sums = (summary.counts, summary.moments, summary.cross)
        _add_ranks(*self._features, *self._target, tally.codes, tally.labels, kept, *sums)
        return summary


def _sort(columns: Floats) -> tuple[Rows, Mask, Ints]:
    """Each column's rows by value, whether each is the last of its tie, and how many have a value."""
    order, last = np.empty(columns.shape, np.int32), np.ones(columns.shape, np.bool_)
    step = 1 + SORTED_AT_ONCE // max(1, columns.shape[1])
    for start in range(0, len(columns), step):
        part = slice(start, start + step)
        filled = np.fmin(columns[part], np.inf)  # numpy sorts several times faster without NaN
        order[part] = np.argsort(filled, axis=1)
        filled.sort(axis=1)
        last[part, :-1] = filled[:, :-1] != filled[:, 1:]
    return order, last, columns.shape[1] - np.isnan(columns).sum(axis=1)


@kernel
def _rank(order: Rows, last: Mask, kept: Mask, members: Ints, ranks: Floats) -> int:
    """List the kept rows in `members`, by value, with their ranks from 0 beside them, and count them."""
    count = tied_from = 0
    for position in range(len(order)):
        members[count] = order[position]
        ranks[count] = count
        count += kept[order[position]]
        if last[position]:
            if count - tied_from > 1:
                for member in range(tied_from, count):
                    ranks[member] = (tied_from + count - 1) / 2
            tied_from = count
    return count


@kernel
def _add_ranks(
    order: Rows,
    last: Mask,
    present: Ints,
    target_order: Rows,
    target_last: Mask,
    target_present: Ints,
    codes: Codes,
    labels: Codes,
    kept: Mask,
    counts: Floats,
    moments: Floats,
    cross: Floats,
) -> None:
    rows, missing = len(kept), counts.shape[1] - 1
    members, ranks, target = np.empty(rows, np.int64), np.empty(rows), np.empty(rows)
    both = np.empty(rows, np.bool_)
    stale = True
    for column in range(len(counts)):
        # Complete features share the target's ranks.
        if stale or present[column] < rows:
            stale = present[column] < rows
            for row in range(rows):
                both[row] = kept[row] & (codes[column, row] != missing)
            count = _rank(target_order[0, : target_present[0]], target_last[0], both, members, ranks)
            for member in range(count):
                target[members[member]] = ranks[member] - (count - 1) / 2
        count = _rank(order[column, : present[column]], last[column], both, members, ranks)
        sum_yy = sum_xy = 0.0
        for member in range(count):
            row = members[member]
            x, y, label = ranks[member] - (count - 1) / 2, target[row], labels[row]
            counts[column, codes[column, row], label] += 1.0
            moments[column, label, 0] += x
            moments[column, label, 1] += x * x
            sum_yy += y * y
            sum_xy += x * y
        cross[column, 1] = sum_yy
        cross[column, 2] = sum_xy
