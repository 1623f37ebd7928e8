"""Builds what a stream's report says of its model."""

import math
from dataclasses import dataclass, field

from driftkeel.core.checks.categories import level_text
from driftkeel.core.model_report import (
    ModelReport,
    PastEstimate,
    PerformanceEstimate,
    PerformancePoint,
    SegmentPerformance,
    VersionPerformance,
    long_name,
)
from driftkeel.core.performance.estimate import Backtest
from driftkeel.core.performance.impact import cost
from driftkeel.core.performance.intervals import figures
from driftkeel.core.performance.metrics import METRICS, measure
from driftkeel.core.performance.model import Model
from driftkeel.core.performance.summary import total
from driftkeel.core.window import row_range
from driftkeel.monitor.analysis.costs import broken_inputs
from driftkeel.monitor.analysis.model_history import SampledWindow, intervals
from driftkeel.monitor.analysis.model_monitor import ModelMonitor

RECENT_WINDOWS, SEGMENT_WINDOWS = 8, 16
FEWEST_ROWS = 30  # of a segment
CLEARLY = 3.0  # standard errors, among up to a few dozen segments


@dataclass
class ModelReporter:
    """Remembers what is slow to work out, for as long as it holds."""

    _points: dict[tuple[int, int, int], PerformancePoint] = field(default_factory=dict)
    _estimate: tuple[object, PerformanceEstimate | None] = (None, None)

    def model(self, monitor: ModelMonitor) -> ModelReport | None:
        layout = monitor.layout
        if (model := layout.model) is None or layout.target is None:
            return None
        history = monitor.state.history
        keyed = {(model.number, each.start.window, each.end.window): each for each in history.series}
        self._points = {key: self._points.get(key) or each.point(model.task) for key, each in keyed.items()}
        return ModelReport(
            model.relation.describe(layout.codings[layout.target].name),
            model.task.main_metric,
            series=history.earlier + list(self._points.values()),
            segments=_segments(monitor, model),
            versions=_versions(monitor, model),
        )

    def estimate(self, monitor: ModelMonitor) -> PerformanceEstimate | None:
        model, history = monitor.layout.model, monitor.state.history
        if model is None or not (awaiting := history.awaiting):
            return None
        newest = [window.end for window in history.labelled[-1:] + awaiting[-1:]]
        basis = monitor.layout.version, newest, [list(group.culprits) for group in monitor.tracker.open]
        if basis != self._estimate[0]:
            self._estimate = basis, _estimate(monitor, model)
        return self._estimate[1]


def recent_performance(monitor: ModelMonitor) -> dict[str, float]:
    """Over the last labelled windows, unless labels are overdue."""
    model, stretches = monitor.layout.model, monitor.state.history.series[-RECENT_WINDOWS:]
    if model is None or not stretches or monitor.state.labels.reported:
        return {}
    measured = measure(model.task, total(each.summary for each in stretches))
    values = {long_name(name): float(each.value) for name, each in measured.items()}
    return {name: value for name, value in values.items() if math.isfinite(value)}


def _estimate(monitor: ModelMonitor, model: Model) -> PerformanceEstimate | None:
    evidence = monitor.state.history.evidence(monitor.layout, model.relation)
    if not evidence.unlabelled:
        return None
    found = monitor.estimates.of(model.task, evidence, broken_inputs(monitor.tracker.open, evidence))
    start, end, metrics = (
        evidence.unlabelled[0][0].start,
        evidence.unlabelled[-1][0].end,
        intervals(found.metrics),
    )
    windows = [window for window, _ in evidence.labelled]
    return PerformanceEstimate(
        found.rows,
        start.window,
        end.window,
        row_range(start, end),
        **{name: each.value for name, each in metrics.items()},
        metrics=metrics,
        withheld=found.withheld,
        suspect_share=found.suspect_share,
        suspect_columns=[monitor.layout.codings[evidence.inputs[at]].name for at in found.suspect_columns],
        past=[
            _past(test, windows) for test in found.backtests if windows[-1 - test.oldest].start.window >= 0
        ],
    )


def _past(test: Backtest, windows: list[SampledWindow]) -> PastEstimate:
    start, end = windows[-1 - test.oldest].start, windows[-1 - test.newest].end
    sides = ({name: float(value) for name, value in side.items()} for side in (test.estimated, test.realised))
    return PastEstimate(start.window, end.window, row_range(start, end), *sides)


def _segments(monitor: ModelMonitor, model: Model) -> list[SegmentPerformance]:
    layout, main = monitor.layout, model.task.main_metric
    scored = [w.model.scored for w in monitor.labelled.recent if w.model and w.model.scored]
    scored = [each for each in scored if each.is_like(model, layout.segment_table)][-SEGMENT_WINDOWS:]
    if not scored:
        return []
    parts, found = total(each.parts for each in scored), []
    for at, segment in enumerate(layout.segments[: model.most_segments]):
        own, coding = parts[at + 2], layout.codings[segment.column]
        if own.rows >= FEWEST_ROWS and main in (metrics := intervals(figures(model.coarse, own))):
            gap = cost(model.coarse, [parts[1] - own], [own]).get(main)
            weak = gap is not None and gap.material and abs(gap.change.value) > CLEARLY * gap.change.error
            value, share = level_text(coding, segment.code), float(own.rows / parts[1].rows)
            found.append(SegmentPerformance(coding.name, value, int(own.rows), share, metrics, bool(weak)))
    return sorted(found, key=lambda each: (not each.weak, -METRICS[main].worse * each.metrics[main].value))


def _versions(monitor: ModelMonitor, model: Model) -> list[VersionPerformance]:
    known, found = monitor.state.versions.known, []
    running = [each.scored for each in known.values() if each.scored and not each.absent]
    since = max((min(scored) for scored in running), default=0)
    for name, version in known.items():
        own = [s for window, s in version.scored.items() if window >= since or version.absent]
        merged = total(own) if own else None
        rows, metrics = (int(merged.rows), intervals(figures(model.coarse, merged))) if merged else (0, {})
        found.append(VersionPerformance(name, max(version.first.window, 0), version.share, rows, metrics))
    return found
