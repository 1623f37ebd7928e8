"""The model's performance over time, measured and estimated."""

import math

from driftkeel.core.incident import RowRange
from driftkeel.core.model_report import Interval, PerformanceEstimate
from driftkeel.core.performance.metrics import METRICS
from driftkeel.core.wording import first_upper, measure
from driftkeel.dashboards.web import charts
from driftkeel.dashboards.web.charts import Chart, Line
from driftkeel.dashboards.web.view import View

LEADING = ("auc", "brier", "error_rate", "mae", "rmse", "macro_f1")
UNKNOWN = Interval(math.nan, math.nan, math.nan)


def metric_title(name: str) -> str:
    return first_upper(METRICS[name].label) if name in METRICS else measure(name)


def metrics(view: View) -> list[str]:
    """The main one, and the one that says most beside it."""
    model = view.report.model
    measured = {name for point in model.series for name in point.metrics} if model else set()
    names = [model.main_metric, *LEADING] if model else []
    return [name for name in dict.fromkeys(names) if name in measured][:2]


def performance(view: View) -> list[Chart]:
    costly = [
        each
        for each in view.report.incidents
        if each.kind == "performance" or (each.cost and each.cost.verdict == "harmful")
    ]
    return [
        chart
        for name in metrics(view)
        for chart in charts.over_time(
            view,
            metric_title(name),
            [_measured(view, name), *_estimated(view, view.report.estimate, name)],
            band="95% interval",
            incidents=costly,
        )
    ]


def _ends(view: View, span: RowRange) -> tuple[float, float]:
    return view.at(span.from_row, span.from_time), view.at(span.to_row, span.to_time)


def _measured(view: View, name: str) -> Line:
    """The line breaks where windows had no labels."""
    points: list[tuple[float, Interval]] = []
    reached = None
    for point in view.report.model.series if view.report.model else []:
        start, end = _ends(view, point.span)
        if reached is not None and point.from_window > reached:
            points.append((start, UNKNOWN))
        points.append(((start + end) / 2, point.metrics.get(name, UNKNOWN)))
        reached = point.to_window
    return _line("Measured", points, "accent")


def _estimated(view: View, estimate: PerformanceEstimate | None, name: str) -> list[Line]:
    """Earlier estimates, which their labels have since checked, and the present one over its rows."""
    if estimate is None:
        return []
    points = [
        (sum(_ends(view, each.span)) / 2, Interval(each.estimated[name], math.nan, math.nan))
        for each in estimate.past
        if name in each.estimated and not estimate.suspect_share  # or they leave sound predictions out too
    ]
    points += [(x, estimate.metrics.get(name, UNKNOWN)) for x in _ends(view, estimate.span)]
    return [_line("Estimated without labels", points, "violet")]


def _line(name: str, points: list[tuple[float, Interval]], colour: str) -> Line:
    values, lows, highs = ([getattr(each, part) for _, each in points] for part in ("value", "low", "high"))
    return Line(name, [x for x, _ in points], values, lows, highs, colour=colour, dashed=colour != "accent")
