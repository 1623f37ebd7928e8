"""The dashboard of a stream's model and labels."""

from grafana_foundation_sdk.builders import dashboard, timeseries

from driftkeel.dashboards import catalogue as m
from driftkeel.dashboards.grafana.frame import of_stream, stream_board
from driftkeel.dashboards.grafana.panels import banded, lines

# A stream has one of these losses, by its task.
RANKING, LOSS = 'measure="auc"', 'measure=~"brier|error_rate|mean_absolute_error"'


def model_board(page_url: str) -> dashboard.Dashboard:
    panels = [
        _interval("AUC, last labelled window", m.WINDOW_PERFORMANCE, RANKING),
        _interval("AUC, estimated without labels", m.ESTIMATE, RANKING),
        _interval("Loss, last labelled window", m.WINDOW_PERFORMANCE, LOSS),
        _interval("Loss, estimated without labels", m.ESTIMATE, LOSS),
        _by("All measures", m.PERFORMANCE, "{{measure}}"),
        _by("Past error of the estimate", m.ESTIMATE_ERROR, "{{measure}}"),
        _by("Cost of open incidents", m.INCIDENT_COST, "{{incident}}: {{measure}}, {{basis}}"),
        _by("Weakest segments", m.SEGMENT_PERFORMANCE, "{{segment}}"),
        _by("Versions", m.VERSION_PERFORMANCE, "{{version}}"),
        _by("Share of each version", m.VERSION_SHARE, "{{version}}", "percentunit"),
        _by("Label delay", m.LABEL_DELAY, "{{period}}"),
        _by("Unmatched labels", m.UNMATCHED_SHARE, "unmatched", "percentunit"),
        _by("Labels overdue", m.LABELS_OVERDUE, "overdue", "bool"),
    ]
    return stream_board("model", "model and labels", panels, page_url)


def _interval(title: str, metric: m.MetricDefinition, measure: str) -> timeseries.Panel:
    edges = {"upper": "upper", "lower": "lower", "score": "value"}
    queries = {legend: of_stream(metric, measure, f'edge="{edge}"') for legend, edge in edges.items()}
    return banded(title, metric.help, queries, 12)


def _by(title: str, metric: m.MetricDefinition, legend: str, unit: str = "none") -> timeseries.Panel:
    return lines(title, metric.help, {legend: of_stream(metric)}, unit, 8)
