"""What an incident's charts are drawn from, chosen so that they show what its sentence says."""

from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.checks import repeats, unseen
from driftkeel.core.checks.categories import level_text
from driftkeel.core.checks.check import Change
from driftkeel.core.checks.dependence import partners_of
from driftkeel.core.checks.distribution import commoner_range, exactly, rescaled, stuck
from driftkeel.core.checks.segments import describe_within
from driftkeel.core.columns.coding import MISSING, RARE, Coding
from driftkeel.core.columns.layout import Layout, Outcome
from driftkeel.core.columns.window_summary import ColumnFigures
from driftkeel.core.incident import Comparison, Highlight, Incident, IncidentSegment, Joint
from driftkeel.core.incidents import comparison
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.incidents.trace import start_trace
from driftkeel.core.wording import number

JOINT_BINS = 5
NOTABLE = 0.005  # of the rows
FEWEST_IN_SEGMENT = 20  # sampled rows on each side


def with_evidence(incident: Incident, change: Change, screening: Screening) -> Incident:
    index, trace = _traced(change, screening, incident.segment), incident.trace
    if trace is None or (trace.statistic, trace.labelled) != (
        screening.panel.keys[index],
        screening.labelled,
    ):
        trace = start_trace(screening, index, incident.onset_row)
    if change.statistic.column < 0:
        return replace(incident, trace=trace, comparison=None, distances={})
    drawn = _compare(change, screening.panel.checks[change.index].name, incident.segment)
    distances = comparison.distances(change.coding, change.was, change.now)
    return replace(incident, trace=trace, comparison=drawn, distances=distances)


def _traced(change: Change, screening: Screening, segment: IncidentSegment | None) -> int:
    """Many statistics notice a stuck or a rescaled column. Its location shows that best, in any segment."""
    statistic, panel, layout = change.statistic, screening.panel, change.scope.layout
    if statistic.column < 0 or panel.checks[change.index].kind not in ("quality", "distribution"):
        return change.index
    for at in np.flatnonzero(panel.columns == statistic.column).tolist():
        other = panel.statistics[at]
        if other.aspect != "location":
            continue
        if segment and other.segment >= 0:
            where = layout.segments[other.segment]
            coding = layout.codings[where.column]
            named = coding.name == segment.column and _is(coding, where.code, segment.value)
            if named and describe_within(change, where):
                return at
        elif not segment and other.segment < 0 and (stuck(change) or rescaled(change)):
            return at
    return change.index


def _compare(change: Change, check: str, segment: IncidentSegment | None) -> Comparison:
    layout, statistic, sides = change.scope.layout, change.statistic, (change.was, change.now)
    outcome, samples = layout.outcome(change.scope.labelled), [change.before.sample, change.after.sample]
    inside = [sample[:, _in_segment(layout, sample, segment)] for sample in samples] if segment else []
    if in_segment := bool(inside) and min(sample.shape[1] for sample in inside) >= FEWEST_IN_SEGMENT:
        samples = inside
        was, now = (_sampled(change.was, statistic.column, each, outcome) for each in samples)
        sides = was, now
    drawn = comparison.compare(change.coding, *sides, outcome, max(statistic.contrast, 0), statistic.level)
    partner = None if change.scope.labelled else _partner(change, check)
    return replace(
        drawn,
        highlights=_highlights(change, check, in_segment),
        joint=None if partner is None else _joint(layout, statistic.column, partner, samples),
        in_segment=in_segment,
    )


def _in_segment(layout: Layout, sample: Floats, segment: IncidentSegment) -> Mask:
    inside = np.ones(sample.shape[1], np.bool_)
    for condition in filter(None, [segment, segment.also]):
        column = layout.find(condition.column)
        assert column is not None
        coding = layout.codings[column]
        codes = coding.bin_values(sample[column])
        known = [code for code in np.unique(codes).tolist() if coding.categorical or coding.counts[code]]
        inside &= np.isin(codes, [code for code in known if _is(coding, code, condition.value)])
    return inside


def _is(coding: Coding, code: int, value: str) -> bool:
    return value == ("missing" if code == MISSING else level_text(coding, code))


def _sampled(like: ColumnFigures, column: int, sample: Floats, outcome: Outcome | None) -> ColumnFigures:
    """Only the table of these figures is the sample's."""
    table = np.zeros((MISSING + 1, outcome.class_count + 1 if outcome else 1))
    codes = like.coding.bin_values(sample[column])
    classes = outcome.class_of_bin[outcome.coding.bin_values(sample[outcome.index])] if outcome else 0 * codes
    np.add.at(table, (codes, classes), 1)
    return replace(like, table=table)


def _highlights(change: Change, check: str, in_segment: bool) -> list[Highlight]:
    if check == "unseen":
        return _categories(change)
    if values := _values(change, check):
        # A segment in a new unit has the column's extreme too, which is beside the point.
        return [each for each in values if not in_segment or each.after >= NOTABLE]
    shape = check == "distribution" and change.statistic.aspect in ("skew", "tails")
    if shape and not rescaled(change) and (found := commoner_range(change)):
        return [Highlight(*found, exact=False)]
    return []


def _categories(change: Change) -> list[Highlight]:
    """The categories that the sentence names, and all the new ones together."""
    earlier, was, _ = unseen.tally(change.before, change.statistic.column)
    hashes, now, named = unseen.concerned(change)
    was, now = was / change.before.rows, now / change.after.rows
    found = [Highlight(name, float(was[earlier == hashes[at]].sum()), float(now[at])) for at, name in named]
    if change.statistic.aspect == "unseen" and np.count_nonzero(now) > 1:
        before = float(was[np.isin(earlier, hashes[now > 0])].sum())
        found.insert(0, Highlight("all new categories", before, float(now.sum()), exact=False))
    return found


def _values(change: Change, check: str) -> list[Highlight]:
    """The one number that is repeated, stuck, a cap or an outlier."""
    now, aspect = change.now, change.statistic.aspect
    if change.coding.kind != "numeric" or change.statistic.partner >= 0 or not now.present:
        return []
    if now.low == now.high:
        value = now.low
    elif check not in ("repeats", "caps", "outliers") or aspect == "infinite" or rescaled(change):
        return []
    elif check == "repeats":
        value = repeats.repeated_value(change)
    else:
        value = now.high if aspect in ("cap", "high") else now.low
    shares = []
    for figures, period in ((change.was, change.before), (now, change.after)):
        counted = figures.share_of(value)
        sampled = float(np.mean(period.sampled(change.statistic.column) == value))
        shares.append(sampled if counted is None else counted)
    return [Highlight(exactly(value), shares[0], shares[1])]


def _partner(change: Change, check: str) -> int | None:
    statistic = change.statistic
    if statistic.partner >= 0 and check in ("dependence", "segments"):
        return statistic.partner
    return partners_of(change.scope, statistic.column)[0] if check == "dependence" else None


def _joint(layout: Layout, column: int, partner: int, samples: list[Floats]) -> Joint | None:
    samples = [each[[column, partner]][:, ~np.isnan(each[[column, partner]]).any(axis=0)] for each in samples]
    if not all(each.shape[1] for each in samples):
        return None
    pooled, cut = np.hstack(samples), samples[0].shape[1]
    first_bins, rows = _coarse(layout.codings[column], pooled[0])
    bins, cells = _coarse(layout.codings[partner], pooled[1])
    sides = []
    for part in (slice(None, cut), slice(cut, None)):
        table = np.zeros((len(first_bins), len(bins)))
        np.add.at(table, (rows[part], cells[part]), 1)
        sides.append([_within(row) for row in table])
    return Joint(layout.codings[partner].name, bins, first_bins, sides[0], sides[1])


def _within(counts: Floats) -> list[float | None]:
    total = float(counts.sum())
    return [round(count / total, 2) if total >= comparison.FEWEST_ROWS else None for count in counts.tolist()]


def _coarse(coding: Coding, values: Floats) -> tuple[list[str], Ints]:
    """A few labelled groups, and each value's: the commonest categories, or quantile ranges."""
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    if coding.categorical:
        top = [at for at in np.argsort(-counts, kind="stable") if distinct[at] < RARE][:JOINT_BINS]
        groups = np.full(len(distinct), len(top))
        groups[top] = np.arange(len(top))
        labels = [coding.levels[int(distinct[at])] for at in top]
        return labels + ["all others"] * (len(top) < len(distinct)), groups[inverse]
    if len(distinct) <= JOINT_BINS:
        spell = (lambda x: "true" if x else "false") if coding.kind == "boolean" else exactly
        return [spell(value) for value in distinct.tolist()], inverse
    edges = np.unique(np.quantile(values, np.arange(1, JOINT_BINS) / JOINT_BINS, method="lower"))
    edges = edges[edges < distinct[-1]] if edges[0] < distinct[-1] else distinct[-2:-1]
    names = [
        number(edge, float(np.diff(edges).min()) * 10 if len(edges) > 1 else 0.0) for edge in edges.tolist()
    ]
    return [*(f"≤ {name}" for name in names), f"> {names[-1]}"], np.searchsorted(edges, values)
