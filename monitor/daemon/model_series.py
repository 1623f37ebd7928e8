"""The series of a stream's model and labels."""

from collections.abc import Iterator
from statistics import fmean

from driftkeel.core.model_report import Interval, ModelReport, PerformanceEstimate, long_name
from driftkeel.core.report import StreamReport
from driftkeel.core.wording import still_open
from driftkeel.dashboards import catalogue as m

MAX_NAME = 200  # characters

Reading = tuple[m.MetricDefinition, tuple[str, ...], float | None]  # the labels are those after `stream`


def model_readings(report: StreamReport) -> Iterator[Reading]:
    model = report.model
    yield from _labels(report)
    if model is None or model.current:
        yield from ((m.PERFORMANCE, (measure,), value) for measure, value in report.performance.items())
    if model:
        yield from _measured(model)
    if report.estimate:
        yield from _estimated(report.estimate)
    for incident in still_open(report.incidents)[: m.MAX_INCIDENTS]:
        if cost := incident.cost:
            lead, basis = cost.changes[0], "estimated" if cost.estimated else "measured"
            yield m.INCIDENT_COST, (str(incident.id), long_name(lead.metric), basis), lead.after - lead.before


def _labels(report: StreamReport) -> Iterator[Reading]:
    """Rows that wait for a feed are overdue only once an incident says so."""
    feed, stopped = report.labels, any(each.kind == "labels" for each in still_open(report.incidents))
    old = report.model is not None and not report.model.current and not (feed and feed.waiting_windows)
    yield m.LABEL_COVERAGE, (), report.label_coverage
    yield m.LABELS_OVERDUE, (), (stopped or old) if report.target else None
    if feed:
        yield m.LABELS, (), feed.received
        yield m.UNMATCHED_LABELS, (), feed.unmatched
        yield m.UNMATCHED_SHARE, (), feed.recent_unmatched
        yield m.LABEL_DELAY, ("recent",), feed.delay
        yield m.LABEL_DELAY, ("usual",), feed.usual_delay


def _measured(model: ModelReport) -> Iterator[Reading]:
    main, running = (
        model.main_metric,
        {each.version[:MAX_NAME]: each for each in model.versions if each.share},
    )
    yield from ((m.VERSION_SHARE, (name,), each.share) for name, each in running.items())
    yield from ((m.MEASURED_TIME, (), point.span.to_time) for point in model.series[-1:])
    if not (model.current and model.series):
        return
    yield from _with_edges(m.WINDOW_PERFORMANCE, model.series[-1].metrics)
    segments = {f"{each.column} = {each.value}"[:MAX_NAME]: each for each in model.segments[: m.MAX_SEGMENTS]}
    for metric, parts in ((m.SEGMENT_PERFORMANCE, segments), (m.VERSION_PERFORMANCE, running)):
        for name, part in parts.items():
            if main in part.metrics:
                yield metric, (name, long_name(main)), part.metrics[main].value


def _estimated(estimate: PerformanceEstimate) -> Iterator[Reading]:
    yield from _with_edges(m.ESTIMATE, estimate.metrics)
    for name in estimate.metrics:
        errors = [
            abs(each.estimated[name] - each.realised[name]) for each in estimate.past if name in each.realised
        ]
        yield m.ESTIMATE_ERROR, (long_name(name),), fmean(errors) if errors else None


def _with_edges(metric: m.MetricDefinition, figures: dict[str, Interval]) -> Iterator[Reading]:
    for name, figure in figures.items():
        for edge, value in (("value", figure.value), ("lower", figure.low), ("upper", figure.high)):
            yield metric, (long_name(name), edge), value
