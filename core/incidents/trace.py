"""An incident's statistic window by window, in the user's units, with the band that it was expected in."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from driftkeel.core.arrays import Floats, Record, Records, kernel
from driftkeel.core.checks import performance
from driftkeel.core.checks.categories import level_text
from driftkeel.core.checks.panel import Panel
from driftkeel.core.columns.coding import RARE
from driftkeel.core.detection import baseline as model
from driftkeel.core.detection.state import KEPT
from driftkeel.core.incident import Trace
from driftkeel.core.incidents.screening import Screening
from driftkeel.core.incidents.tracker import IncidentTracker
from driftkeel.core.wording import quoted

BAND = 3.0  # forecast errors on each side
MOST_POINTS, BEFORE_ONSET = 36, 12
YOUNG, STRIDE = 8, 4  # windows: a trace follows each one at first, and then one in every few

TITLES = {
    "distribution location": "Typical value of {column}",
    "distribution spread": "Spread of {column}",
    "distribution skew": "L-skewness of {column}",
    "distribution tails": "L-kurtosis of {column}",
    "missing missing": "Rows in which {column} is missing",
    "categories share": "Values of {column} that are {level}",
    "unseen unseen": "Rows with a new category of {column}",
    "unseen commonest": "Rows with the commonest of the rare categories of {column}",
    "repeats excess": "Rows with one repeated value of {column}, beyond the usual",
    "caps cap": "Rows at the highest value of {column}",
    "caps floor": "Rows at the lowest value of {column}",
    "outliers low": "How far the lowest {column} is from the first decile",
    "outliers high": "How far the highest {column} is from the last decile",
    "outliers infinite": "Whether {column} has an infinite value",
    "outliers negative": "Rows in which {column} is negative",
    "grid off_grid": "Values of {column} that are off its usual grid",
    "grid zeros": "Trailing zeros in a value of {column}",
    "grid distinct": "Chance that two rows have the same {column}",
    "relevance trend": "Rank correlation of {column} with {partner}",
    "relevance bend": "Correlation of an extreme {column} with {partner}",
    "relevance gap": "Correlation of a missing {column} with {partner}",
    "relevance level": "Correlation of {column} being {level} with {partner}",
    "relevance levels": "Correlation of {column}, scored as in the baseline, with {partner}",
    "dependence pair": "Correlation of {column} with {partner}",
    "dependence fit": "Strength of the links of {column} (0 is none)",
    "serial order": "Step in {column} from row to row, against random order (1)",
    "serial step": "Step in {column} from row to row",
    "serial stale": "Rows that repeat the {column} of the row before, beyond chance",
    "segments location": "Mean of {column} where {segment}, less that of the other rows, in deviations",
    "segments spread": "Spread of {column} where {segment}, as a multiple of the other rows'",
    "segments misfit": "Error of {column} given {partner} where {segment}, as a multiple of the other rows'",
    "segments link": "Correlation of {column} with {partner} where {segment}",
    "segments even": "Even values of {column} where {segment}",
    "duplicates adjacent": "Rows that repeat the row before",
    "duplicates anywhere": "Rows that repeat an earlier row of their window",
    "duplicates ids": "Rows that repeat an id of their window",
    "replays earlier": "Rows that an earlier window had",
    "volume rate": "Rows an hour",
}
LOGARITHMS = ("segments spread", "segments misfit", "serial order", "serial step", "grid distinct")


@kernel
def observation(series: Record, spec: Record, step: int) -> tuple[float, float, float]:
    """A series' value at one of its last steps and the edges of its band, each NaN if there was none."""
    at = step % KEPT
    if not series.rows[at]:
        return math.nan, math.nan, math.nan
    departed = series.alarm and step >= series.began
    if not departed and math.isnan(series.score[at]):
        return series.value[at], math.nan, math.nan
    centre = (series.normal if departed else series.forecast[at]) + series.season[at]
    reach = BAND * math.sqrt(model.variance(series.baseline, spec, centre, series.rows[at]))
    if spec.share:
        return series.value[at], min(max(centre - reach, 0.0), 1.0), min(max(centre + reach, 0.0), 1.0)
    return series.value[at], centre - reach, centre + reach


@kernel
def _observations(states: Records, specs: Records, index: int, step: int, count: int) -> Floats:
    found = np.empty((count, 3))
    for at in range(count):
        found[at, 0], found[at, 1], found[at, 2] = observation(
            states[index], specs[index], step - count + 1 + at
        )
    return found


def start_trace(screening: Screening, index: int, onset_row: int) -> Trace:
    panel = screening.panel
    trace = Trace(
        panel.keys[index], screening.labelled, _title(panel, index), bool(panel.specs["share"][index]), []
    )
    since_onset = sum(window.end.row > onset_row for window in screening.state.recent)
    return _extended(trace, screening, since_onset + BEFORE_ONSET)


def extend_traces(tracker: IncidentTracker, screening: Screening) -> None:
    """Add the newest window to the traces of the open incidents."""
    now = screening.state.recent[-1].start.window
    for group in tracker.open:
        incident = tracker.incidents[group.id - 1]
        trace = incident.trace
        if not trace or trace.labelled != screening.labelled or trace.statistic not in screening.panel.index:
            continue
        if (over := group.over) or now - group.opened <= YOUNG or now % STRIDE == 0:
            extended = _extended(trace, screening, STRIDE if over else 1)
            tracker.incidents[group.id - 1] = replace(incident, trace=extended)


def _extended(trace: Trace, screening: Screening, count: int) -> Trace:
    panel, detector, index = screening.panel, screening.detector, screening.panel.index[trace.statistic]
    windows = [each for each in screening.state.recent[-min(count, KEPT) :] if each.start.window >= 0]
    measured = _observations(detector.states, panel.specs, index, detector.step, len(windows))
    points = list(trace.points)
    for window, figures in zip(windows, _unit(panel, index)(measured).tolist(), strict=True):
        value, low, high = (_rounded(figure, figures[2] - figures[1]) for figure in figures)
        if value is not None and (not points or window.end.row > points[-1][0]):
            points.append((window.end.row, window.end.time, value, low, high))
    while len(points) > MOST_POINTS:  # drop the point whose neighbours are nearest to each other
        inner = range(BEFORE_ONSET + 2, len(points) - 1)
        del points[min(inner, key=lambda at: points[at + 1][0] - points[at - 1][0])]
    return replace(trace, points=points)


def _rounded(value: float, band: float) -> float | None:
    """Four digits, or more if the band is narrow beside the value."""
    if not math.isfinite(value):
        return None
    digits = 4 + int(math.log10(abs(value) / band)) if 0 < band < abs(value) else 4
    return float(f"{value:.{digits}g}")


def _name(panel: Panel, index: int) -> str:
    return f"{panel.checks[index].name} {panel.statistics[index].aspect}"


def _title(panel: Panel, index: int) -> str:
    layout, statistic = panel.scope.layout, panel.statistics[index]
    column = layout.codings[statistic.column].name if statistic.column >= 0 else "the rows"
    words = {"column": column}
    if statistic.partner >= 0:
        outcome = layout.outcome(panel.scope.labelled)
        of_class = outcome and outcome.task == "multiclass" and statistic.contrast >= 0
        partner = layout.codings[statistic.partner].name
        words["partner"] = outcome.contrasts[statistic.contrast].label if outcome and of_class else partner
    if statistic.level >= 0:
        words["level"] = _level(panel, statistic.column, statistic.level)
    if statistic.segment >= 0:
        segment = layout.segments[statistic.segment]
        name = layout.codings[segment.column].name
        words["segment"] = f"{name} is {_level(panel, segment.column, segment.code)}"
    if layout.model and statistic.model >= 0:
        return performance.title(layout.model, statistic).format(**words)
    name = _name(panel, index)
    return TITLES[name].format(**words) if name in TITLES else f"{name.capitalize()} of {column}"


def _level(panel: Panel, column: int, code: int) -> str:
    coding = panel.scope.layout.codings[column]
    if not coding.categorical:
        return level_text(coding, code)
    return "rare" if code >= RARE else quoted(coding.levels[code])


@kernel
def decompress(values: Any, origin: float, scale: float, unit: float) -> Any:
    """The inverse of `sample.compress`, for a number or an array."""
    return scale * np.sinh(np.minimum(np.maximum(values * unit + math.asinh(origin / scale), -300.0), 300.0))


def _unit(panel: Panel, index: int) -> Callable[[Floats], Floats]:
    """From the scale that a statistic is tested on to one that can be read."""
    name = _name(panel, index)
    coding = panel.scope.layout.codings[panel.statistics[index].column]
    deviation = coding.scale * coding.unit
    if (learnt := panel.scope.layout.model) and panel.statistics[index].model >= 0:
        return lambda x: performance.unscaled(learnt, panel.statistics[index], x)
    match name:
        case "distribution location":
            return lambda x: decompress(x, coding.origin, coding.scale, coding.unit)
        case "distribution spread":  # the second L-moment of normal data is its deviation over root pi
            return lambda x: _exp(x) * deviation * math.sqrt(math.pi)
        case "outliers low" | "outliers high":
            return lambda x: np.maximum(_exp(x) - deviation, 0)
        case "dependence pair" | "segments link":
            return lambda x: np.clip(np.tanh(x) / 0.98, -1, 1)
        case "volume rate":
            return lambda x: _exp(x) * 3600
    return _exp if name in LOGARITHMS else np.asarray


def _exp(values: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(values, 300.0)))
