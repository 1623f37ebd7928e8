"""A numeric column within one segment, against the window's other rows, which cancels the wander they share.

The statistics are the differences in the compressed values' mean and log spread, in the log of the variance
that the column's closest partner leaves unexplained; the segment's own Fisher's z with the target; and the
share of the segment's distinct values that are even multiples of the grid, which any coarser grid raises.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, kernel
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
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
from driftkeel.core.checks.dependence import fisher_z, partners_of
from driftkeel.core.checks.distribution import exactly, is_new_unit, times
from driftkeel.core.checks.grid import multiple_of
from driftkeel.core.columns.coding import MISSING, RARE
from driftkeel.core.columns.layout import Layout, Segment
from driftkeel.core.columns.window_summary import Period
from driftkeel.core.wording import numbers

TOLERANCES = {
    "location": Tolerance(least=(2.5, 2.5), gross=(0.5, 0.5), variance=1.0, needs_confirmation=True),
    "spread": Tolerance(least=(2.5, 2.5), gross=(1.5, 0.55), variance=0.6, needs_confirmation=True),
    "misfit": Tolerance(least=(NEVER, 2), gross=(NEVER, 0.25), variance=0.3, needs_confirmation=True),
    "even": signature(6),
    "link": Tolerance(least=(2, 2), null=0.0, variance=1.0, lasting=0.75, needs_confirmation=True),
}
LOCATION, SPREAD, MISFIT, EVEN = range(4)
LEAST_SHARE, MOST_SHARE = 0.045, 0.75
MOST_SEGMENTS, MOST_PAIRS = 32, 256  # pairs of a segment and a column
LEAST_SPREAD = 0.05  # as a share of the window's
BULK = 0.85  # of a column's values
LEAST_MISFIT = 0.3  # standard deviations. Between near copies, a small residual may double by itself
SLOTS = 256

# Of the values that are present: their number, their sum and that of their squares
Sums = tuple[float, float, float]


def choose_segments(layout: Layout, columns: list[int] | None) -> tuple[list[Segment], list[int]]:
    """The common values of `columns`, or of every categorical feature; and the numbers to watch in them."""
    features = layout.features.tolist()
    chosen = [c for c in features if layout.codings[c].kind != "numeric"] if columns is None else columns
    least, most = (LEAST_SHARE, MOST_SHARE) if columns is None else (1e-9, 1.0)
    shares = {
        Segment(column, code): share
        for column in chosen
        for code, share in enumerate(layout.codings[column].shares[:RARE].tolist())
        if least <= share < most
    }
    numeric = [c for c in layout.numeric(labelled=False) if not layout.codings[c].few_valued]
    numeric = sorted(numeric, key=lambda column: column != layout.prediction)[:MOST_SEGMENTS]
    room = max(MOST_PAIRS // max(len(numeric), 1), 1) if columns is None else MOST_PAIRS
    segments = sorted(shares, key=lambda segment: -shares[segment])[
        : min(room, MOST_SEGMENTS) if columns is None else room
    ]
    return segments, numeric if segments else []


def plan(scope: Scope) -> Iterator[Statistic]:
    layout = scope.layout
    outcome = layout.outcome(labelled=True)
    # Where the target is ordered, a correlation shows a broken join sooner than the residuals do.
    linked = "link" if scope.labelled and outcome and outcome.task != "multiclass" else "misfit"
    for column in layout.segmented:
        if scope.labelled and column in layout.predictions:  # its link to the target is the performance
            continue
        own = [] if scope.labelled else ["location", "spread"] + ["even"] * bool(layout.codings[column].step)
        for index, segment in enumerate(layout.segments):
            share = layout.codings[segment.column].shares[segment.code]
            if segment.column == column or layout.is_sparse(column, share):
                continue
            yield from (Statistic(aspect, TOLERANCES[aspect], column, segment=index) for aspect in own)
            for partner in [other for other in partners_of(scope, column) if other != segment.column][:1]:
                yield Statistic(linked, TOLERANCES[linked], column, partner, segment=index)


def measure(plan: Plan, window: Rows) -> Measured:
    sample, layout = window.sample, plan.scope.layout
    steps = plan.cached(lambda: [coding.step for coding in layout.codings])
    members, ends = _members(window.codes, window.sampled, layout.segment_table)
    return _contrasts(
        sample.values, sample.compressed, sample.scores, sample.groups, members, ends, plan.fields, steps
    )


@kernel
def _members(codes: Codes, sampled: Ints, segments: Ints) -> tuple[np.ndarray, Ints]:
    """By segment: the places of its rows in the sample, and how many they are."""
    members, ends = np.empty((len(segments), len(sampled) + 1), np.uint16), np.zeros(len(segments), np.int64)
    for segment in range(len(segments)):
        own, count = codes[segments[segment, 0]], 0
        for place in range(len(sampled)):
            members[segment, count] = place
            count += own[sampled[place]] == segments[segment, 1]
        ends[segment] = count
    return members, ends


@kernel
def _contrasts(
    values: Floats,
    compressed: Floats,
    scores: Floats,
    groups: Codes,
    members: np.ndarray,
    ends: Ints,
    fields: Ints,
    steps: Floats,
) -> tuple[Floats, Floats]:
    """The statistics come column by column, so what a column's segments share is worked out once."""
    found, rows = np.zeros(len(fields)), np.zeros(len(fields))
    residuals, slots, ready = np.zeros(0), np.zeros(0, np.int64), np.full(4, -1)
    whole = misfits = inside = (0.0, 0.0, 0.0)
    kurtosis = 0.0
    for index in range(len(fields)):
        aspect, column, partner = fields[index, 0], fields[index, 1], fields[index, 2]
        own = members[fields[index, 5], : ends[fields[index, 5]]]
        if aspect == LOCATION:
            if ready[0] != column:
                ready[0], whole = column, _sums(compressed[column])
                kurtosis = _kurtosis(compressed[column], whole)
            inside = _sums(_taken(compressed[column], own))
            found[index], rows[index] = _difference(inside, whole, LOCATION, kurtosis)
        elif aspect == SPREAD:  # which follows its location
            found[index], rows[index] = _difference(inside, whole, SPREAD, kurtosis)
        elif aspect == MISFIT:
            if ready[1] != column or ready[2] != partner:
                ready[1], ready[2], residuals = column, partner, _residuals(scores[column], groups[partner])
                misfits = _sums(residuals)
            found[index], rows[index] = _difference(_sums(_taken(residuals, own)), misfits, MISFIT, 0.0)
        elif aspect == EVEN:
            if ready[3] != column:
                ready[3], slots = column, _slots(values[column], steps[column])
            found[index], rows[index] = _even_share(slots, own)
        else:
            found[index], rows[index] = fisher_z(_taken(scores[column], own), _taken(scores[partner], own))
    return found, rows


@kernel
def _taken(values: Floats, places: np.ndarray) -> Floats:
    taken = np.empty(len(places))
    for at in range(len(places)):
        taken[at] = values[places[at]]
    return taken


@kernel
def _sums(values: Floats) -> Sums:
    n = total = squares = 0.0
    for row in range(len(values)):
        x = values[row] if values[row] == values[row] else 0.0
        n, total, squares = n + (values[row] == values[row]), total + x, squares + x * x
    return n, total, squares


@kernel
def _kurtosis(values: Floats, sums: Sums) -> float:
    mean, fourth = sums[1] / sums[0], 0.0
    for row in range(len(values)):
        fourth += (values[row] - mean) ** 4 if values[row] == values[row] else 0.0
    return fourth / sums[0] / (sums[2] / sums[0] - mean**2) ** 2


@kernel
def _difference(inside: Sums, whole: Sums, aspect: int, kurtosis: float) -> tuple[float, float]:
    """Between the segment and the rest: of the means, the log deviations, or the log mean residuals. With it
    go the rows of normal data that would make it as sure."""
    n, n_in, n_out = whole[0], inside[0], whole[0] - inside[0]
    if min(n_in, n_out) < FEWEST_ROWS:
        return 0.0, 0.0
    mean_in, mean_out, rows = inside[1] / n_in, (whole[1] - inside[1]) / n_out, n_in * n_out / n
    if aspect == MISFIT:
        return math.log((mean_in + LEAST_MISFIT) / (mean_out + LEAST_MISFIT)), rows
    within, without = inside[2] / n_in - mean_in**2, (whole[2] - inside[2]) / n_out - mean_out**2
    if aspect == LOCATION:
        return mean_in - mean_out, rows / max(rows * (within / n_in + without / n_out), 1.0)  # Welch's test
    overall = whole[2] / n - (whole[1] / n) ** 2
    # With a chance of BULK ** n_in, these rows have all missed a tail or a second mode.
    within = max(within, overall * BULK**n_in)
    floor = LEAST_SPREAD**2 * overall
    ratio = (within + floor) / (max(without, 0.0) + floor)
    # The variance of a log deviation grows with the kurtosis less 1, which is 2 in normal data.
    return math.log(ratio) / 2, rows / max((kurtosis - 1) / 2, 1.0)


@kernel
def _residuals(scores: Floats, groups: Codes) -> Floats:
    totals, counts = np.zeros(MISSING + 1), np.zeros(MISSING + 1)
    for row in range(len(scores)):
        if scores[row] == scores[row]:
            totals[groups[row]] += scores[row]
            counts[groups[row]] += 1
    residuals = np.empty(len(scores))
    for row in range(len(scores)):
        residuals[row] = abs(scores[row] - totals[groups[row]] / counts[groups[row]])
    return residuals


@kernel
def _slots(values: Floats, step: float) -> Ints:
    slots = np.full(len(values), SLOTS)
    for row in range(len(values)):
        multiple = multiple_of(values[row], step)
        if multiple > 0 and multiple < 2.0**53:
            slots[row] = np.int64(multiple) % SLOTS
    return slots


@kernel
def _even_share(slots: Ints, places: np.ndarray) -> tuple[float, float]:
    seen = np.zeros(SLOTS + 1, np.uint8)
    for place in places:
        seen[slots[place]] = 1
    even = odd = 0
    for slot in range(SLOTS // 2):
        even, odd = even + seen[2 * slot], odd + seen[2 * slot + 1]
    return even / (even + odd), float(even + odd)


def describe(change: Change) -> Sentence:
    """The segment itself is named by the incident, once the rows have confirmed it."""
    statistic, name = change.statistic, change.name
    if statistic.aspect == "link":
        partner = change.scope.layout.codings[statistic.partner].name
        was, now = map(abs, change.pooled)
        how = (
            "stopped predicting {}"
            if now < was / 3
            else f"predicts {{}} {'less' if now < was else 'more'} strongly"
        )
        return Sentence("relevance", f"{name} {how.format(partner)}")
    if sentence := describe_within(change, change.scope.layout.segments[statistic.segment]):
        return sentence
    if statistic.aspect == "misfit":
        partner = change.scope.layout.codings[statistic.partner].name
        if change.scope.labelled:
            return Sentence("relevance", f"{name} predicts {partner} less well")
        return Sentence("dependence", f"{name} goes less closely with {partner}")
    how = "lies on a coarser grid" if statistic.aspect == "even" else "is distributed differently"
    return Sentence(
        "quality" if statistic.aspect == "even" else "distribution", f"{name} {how}", Specificity.VAGUE
    )


def describe_within(change: Change, segment: Segment) -> Sentence | None:
    """What became of the column's mean in a watched segment, if much."""
    layout, column, periods = change.scope.layout, change.statistic.column, (change.before, change.after)
    if column not in layout.segmented or segment not in layout.segments:
        return None
    was, now = (_mean(layout, period, segment, column) for period in periods)
    before, after = (_sampled(layout, period, segment, column) for period in periods)
    if min(len(before), len(after)) < 2 or not before.std() or math.isnan(was + now):
        return None
    name, figures = change.name, f"mean {numbers(was, now)}"
    if after.min() == after.max() and math.isclose(now, after[0]):
        return Sentence("quality", f"{name} is stuck at {exactly(after[0])}", Specificity.CAUSE, figures)
    if (
        was * now > 0
        and is_new_unit(now / was, float(after.std() / before.std()))
        and abs(was) > before.std() / 4
    ):
        return Sentence(
            "distribution", f"{name} is {times(now / was)} its usual size", Specificity.CAUSE, figures
        )
    if abs(now - was) > before.std() / 5:
        return Sentence(
            "distribution", f"{name} {'rose' if now > was else 'fell'}", Specificity.SYMPTOM, figures
        )
    return None


def _mean(layout: Layout, period: Period, segment: Segment, column: int) -> float:
    """NaN if some window of the period did not watch the segment."""
    if any(window.segments != layout.segment_key for window in period.windows):
        return math.nan
    place = layout.segments.index(segment), layout.segmented.index(column)
    count, total = np.sum([window.segment_sums[place] for window in period.windows], axis=0)
    return float(total / count) if count else math.nan


def _sampled(layout: Layout, period: Period, segment: Segment, column: int) -> Floats:
    values = period.sampled(column)[
        layout.codings[segment.column].bin_values(period.sampled(segment.column)) == segment.code
    ]
    return np.asarray(values[~np.isnan(values)])


CHECK = Check(
    "segments", "distribution", tuple(TOLERANCES), plan, describe, measure, precedence=Precedence.LINKS
)
