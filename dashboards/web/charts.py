"""The geometry of a stream's charts. The macros in templates/charts.html.j2 draw it as inline SVG."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple, TypeGuard

import numpy as np

from driftkeel.core.incident import Comparison, Incident
from driftkeel.core.report import Definition, StabilityPoint, StreamReport
from driftkeel.dashboards.web.axes import Axis, Scale, value_axis
from driftkeel.dashboards.wording import worst_first

MAX_LANES = 10
HEAT_LEVELS = 16
MIN_STABILITY_SPAN = 0.2  # a tighter axis would make a wobble look like a slide


def _known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _path(points: Iterable[tuple[float, float]]) -> str:
    """A line through the points. The first is doubled, so that a single one shows as a dot."""
    pairs = [f"{x:.4g},{y:.4g}" for x, y in points]
    return f"M{pairs[0]}L{' '.join(pairs)}" if pairs else ""


def incident_lanes(incidents: Sequence[Incident]) -> list[tuple[str, list[Incident]]]:
    """Incidents by leading feature, those with an open one first. The last lane takes any overflow."""
    ranked = sorted(worst_first(incidents), key=lambda incident: incident.state != "open")
    groups: dict[str, list[Incident]] = defaultdict(list)
    for incident in ranked:
        groups[next(iter(incident.features), incident.kind)].append(incident)
    lanes = list(groups.items())
    if len(lanes) > MAX_LANES:
        rest = lanes[MAX_LANES - 1 :]
        lanes[MAX_LANES - 1 :] = [(f"{len(rest):,} others", [one for _, group in rest for one in group])]
    return lanes


def placed(incidents: Sequence[Incident], report: StreamReport) -> list[Incident]:
    """An incident keeps its window numbers when the rows are cut anew. Such a one is placed by its rows."""
    rows, windows = [0, *report.timeline.rows], [0, *report.timeline.windows]

    def window(row: int, number: int) -> int:
        after = bisect_left(rows, row)
        if after == len(rows):
            return number if number >= windows[-1] else windows[-1]
        fits = (
            windows[max(after - 1, 0)] <= number <= windows[min(after + (rows[after] == row), len(rows) - 1)]
        )
        return number if fits else round(float(np.interp(row, rows, windows)))

    return [
        replace(
            each,
            onset_window=window(each.onset_row, each.onset_window),
            opened_at_window=window(each.opened_at_row, each.opened_at_window),
            closed_at_window=each.closed_at_window and window(each.closed_at_row or 0, each.closed_at_window),
        )
        for each in incidents
    ]


@dataclass(frozen=True)
class StabilityChart:
    axis: Axis
    line: str
    band: str
    latest: tuple[float, float]
    outside: list[tuple[float, float]]  # the points that lie outside their band


def outside_band(score: float | None, band: tuple[float, float] | None) -> bool:
    return _known(score) and band is not None and not band[0] - 1e-9 <= score <= band[1] + 1e-9


def stability_chart(
    points: Sequence[StabilityPoint], definition: Definition, across: Scale
) -> StabilityChart | None:
    scored = [
        (across(point.window), score, point.bands.get(definition))
        for point in points
        if _known(score := point.scores.get(definition))
    ]
    if not scored:
        return None
    banded = [(x, band) for x, _, band in scored if band and all(map(_known, band))]
    values = [score for _, score, _ in scored] + [edge for _, band in banded for edge in band]
    high = min(max(values) + MIN_STABILITY_SPAN / 4, max(1, *values))
    axis = value_axis(min(*values, max(high - MIN_STABILITY_SPAN, 0)), high)
    outline = [(x, band[1]) for x, band in banded] + [(x, band[0]) for x, band in reversed(banded)]
    return StabilityChart(
        axis,
        line=_path((x, 100 - axis.scale(score)) for x, score, _ in scored),
        band=_path((x, 100 - axis.scale(edge)) for x, edge in outline),
        latest=(scored[-1][0], 100 - axis.scale(scored[-1][1])),
        outside=[(x, 100 - axis.scale(score)) for x, score, band in scored if outside_band(score, band)],
    )


class HeatRow(NamedTuple):
    feature: str
    cells: dict[int, str]  # a path for each level of colour
    incidents: list[Incident]


@dataclass(frozen=True)
class HeatMap:
    rows: list[HeatRow]
    peak: float  # the relevance that gets the strongest colour
    left_out: int


def heat_map(report: StreamReport, across: Scale, most: int) -> HeatMap:
    """The features that led an incident, open ones first, and those that have mattered most."""
    history = report.timeline.relevance
    peaks = {feature: max(filter(_known, values), default=-1.0) for feature, values in history.items()}
    blamed: dict[str, list[Incident]] = defaultdict(list)
    for incident in report.incidents:
        for feature in incident.features[:1]:
            blamed[feature].append(incident)

    def interest(feature: str) -> tuple[bool, bool, float]:
        incidents = blamed.get(feature, [])
        return any(one.state == "open" for one in incidents), bool(incidents), peaks[feature]

    by_peak = sorted((feature for feature in peaks if peaks[feature] >= 0), key=lambda name: -peaks[name])
    kept = set(list(dict.fromkeys(by_peak[: most // 2] + sorted(by_peak, key=interest, reverse=True)))[:most])
    peak = max([0.01, *peaks.values()])
    edges = [across(window) for window in [0, *report.timeline.windows]]
    rows = [
        HeatRow(name, _cells(history[name], edges, peak), blamed[name]) for name in by_peak if name in kept
    ]
    return HeatMap(rows, peak, len(by_peak) - len(rows))


def _cells(values: Sequence[float | None], edges: Sequence[float], peak: float) -> dict[int, str]:
    levels = [round(HEAT_LEVELS * max(v, 0) / peak) if _known(v) else None for v in values]
    paths: dict[int, str] = defaultdict(str)
    for level, run in groupby(zip(levels, pairwise(edges), strict=True), key=lambda cell: cell[0]):
        spans = [span for _, span in run]
        if level is not None:
            paths[level] += f"M{spans[0][0]:g} 0H{spans[-1][1]:g}V1H{spans[0][0]:g}z"
    return paths


class Pair(NamedTuple):
    label: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class PairChart:
    """One row for each bin, with a value before and after an onset."""

    rows: list[Pair]
    scale: Scale

    def line(self, side: str) -> str:
        """Joins one side's values down the rows. Missing values have no place in the bins' order."""
        values = ((getattr(row, side), at) for at, row in enumerate(self.rows) if row.label != "missing")
        return _path((self.scale(value), at + 0.5) for value, at in values if value is not None)

    @property
    def places(self) -> int:
        """The decimals that tell the values apart."""
        return max(0, 1 - math.floor(math.log10(self.scale.high - self.scale.low)))


def _pairs(
    comparison: Comparison, before: Sequence[float | None], after: Sequence[float | None]
) -> list[Pair]:
    """The bins that hold rows on either side."""
    bins = zip_longest(comparison.bins, comparison.before, comparison.after, before, after)
    return [
        Pair(label, old if _known(old) else None, new if _known(new) else None)
        for label, share_before, share_after, old, new in bins
        if share_before or share_after
    ]


def _values(rows: Sequence[Pair]) -> list[float]:
    return [value for row in rows for value in (row.before, row.after) if value is not None]


def share_chart(comparison: Comparison) -> PairChart:
    rows = _pairs(comparison, comparison.before, comparison.after)
    return PairChart(rows, Scale(0, max(_values(rows), default=1)))


def outcome_chart(comparison: Comparison) -> PairChart | None:
    rows = _pairs(comparison, comparison.outcome_before, comparison.outcome_after)
    values = _values(rows)
    return PairChart(rows, value_axis(min(values), max(values)).scale) if values else None
