import subprocess
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from driftkeel.core.incident import KINDS, Condition, IncidentCost, IncidentSegment, MetricChange, RowRange
from driftkeel.core.model_report import (
    Interval,
    ModelReport,
    PastEstimate,
    PerformanceEstimate,
    PerformancePoint,
    SegmentPerformance,
    VersionPerformance,
)
from driftkeel.core.report import LabelFeed, SchemaChange, StreamReport
from driftkeel.dashboards import catalogue
from driftkeel.monitor.daemon.metrics import Metrics
from tests.dashboards.reports import HOSTILE, incident, large_report, report
from tests.support import require_program


def samples(metrics):
    families = text_string_to_metric_families(metrics.exposition().decode())
    return [sample for family in families for sample in family.samples]


def series(metrics, name, **labels):
    wanted = f"driftkeel_{name}"
    return [one for one in samples(metrics) if one.name == wanted and labels.items() <= one.labels.items()]


def values(metrics, name, **labels):
    return [one.value for one in series(metrics, name, **labels)]


def published(*reports):
    metrics = Metrics()
    for one in reports:
        metrics.publish(one)
    return metrics


def scored(**changes):
    """A report with all that can be said of a model."""
    auc, span = {"auc": Interval(0.8, 0.75, 0.85)}, RowRange(0, 500, 0.0, 3600.0)
    segments = [SegmentPerformance("carrier", f"C{n}", 50, 0.01, auc) for n in range(100)]
    versions = [VersionPerformance("v1", 0, 0.0, 500, auc), VersionPerformance("v2", 5, 1.0, 500, auc)]
    past = [PastEstimate(0, 1, span, {"auc": 0.8}, {"auc": realised}) for realised in (0.79, 0.83)]
    cost = IncidentCost("harmful", True, [MetricChange("mae", 2.0, 3.0, 0.5, 1.5)])
    fields = {
        "model": ModelReport("", "auc", True, [PerformancePoint(0, 1, span, 500, auc)], segments, versions),
        "estimate": PerformanceEstimate(500, 1, 2, span, auc=0.8, metrics=auc, past=past),
        "labels": LabelFeed(100, 10, recent_unmatched=0.1, delay=3.0, usual_delay=2.0),
        "incidents": [incident(cost=cost, segment=IncidentSegment("carrier", "UA", Condition("os", "ios")))],
    }
    return report(**fields | changes)


@pytest.fixture
def busy():
    """Metrics on which everything has happened."""
    metrics = published(StreamReport(name="payments"), report(lead=HOSTILE), scored(name="clicks"))
    metrics.request_answered("payments", 200, 0.01)
    metrics.set_backlog("payments", 30)
    metrics.set_queued(100)
    metrics.set_damaged("payments", 0)
    metrics.source_read("payments", "rows", 4)
    metrics.job_started("payments", "profile")
    metrics.job_finished("payments", "profile", 1.5, ok=True)
    metrics.webhook_called("payments", ok=False)
    metrics.set_webhook_pending("payments", 1)
    metrics.set_ready(True)
    metrics.config_loaded(ok=True)
    return metrics


def test_promtool_finds_no_fault(busy):
    command = [require_program("promtool"), "check", "metrics"]
    run = subprocess.run(command, input=busy.exposition(), capture_output=True)
    assert (run.returncode, run.stdout + run.stderr) == (0, b"")


def test_every_defined_metric_is_exported_with_its_labels(busy):
    exported = {one.name.removesuffix("_count"): set(one.labels) for one in samples(busy)}
    for metric in catalogue.METRICS:
        if "_process_" not in metric.name:  # those need Linux
            assert exported[metric.name] == set(metric.labels)
    assert not [name for name in exported if name.endswith("_created")]


def test_a_report_is_exported_as_it_stands():
    metrics = published(report())
    assert values(metrics, "stability_ratio", stream="payments", definition="lyapunov") == [0.79]
    assert values(metrics, "stability_band_ratio", definition="record", edge="lower") == [0.7]
    assert values(metrics, "incidents_open", kind="relevance", severity="critical") == [1]
    assert sum(values(metrics, "incidents_open")) == 1  # the other one is resolved
    assert values(metrics, "feature_evidence_ratio", feature="amount") == [2.4]
    assert values(metrics, "profile_score", sample="recent", measure="AUC") == [0.88]
    assert values(metrics, "rows_total") == [80_000]
    (open_incident,) = series(metrics, "incident_info")
    assert open_incident.labels["feature"] == "amount"
    assert open_incident.labels["since"] == "6 Jan 2026, 00:00 UTC"


def test_the_model_is_exported_within_bounds():
    metrics = published(scored())
    assert values(metrics, "model_estimated_performance", measure="auc") == [0.8, 0.75, 0.85]
    assert values(metrics, "model_estimate_error") == [pytest.approx(0.02)]
    assert values(metrics, "incident_cost", measure="mean_absolute_error", basis="estimated") == [1]
    assert values(metrics, "incident_info", segment="carrier = UA and os = ios") == [1]
    assert [one.labels["version"] for one in series(metrics, "model_version_performance")] == ["v2"]
    assert len(series(metrics, "model_segment_performance")) == catalogue.MAX_SEGMENTS
    assert values(metrics, "labels_overdue") == [0]


def test_a_figure_whose_labels_have_stopped_is_not_exported():
    metrics = published(scored(model=replace(scored().model, current=False)))
    for name in ("model_performance", "model_window_performance", "model_segment_performance"):
        assert values(published(scored()), name)
        assert not values(metrics, name)
    assert values(metrics, "model_estimated_performance")
    assert values(metrics, "labels_overdue") == [1]


@pytest.mark.parametrize("kind", KINDS)
def test_an_incident_of_any_kind_needs_no_feature_and_ends_when_it_settles(kind):
    metrics = published(report(incidents=[incident(kind=kind, features=[])]))
    assert values(metrics, "incident_info", kind=kind, feature="") == [1]
    assert values(metrics, "incidents_open", kind=kind, severity="critical") == [1]
    metrics.publish(report(incidents=[incident(kind=kind, features=[], closed=150, state="settled")]))
    assert (values(metrics, "incident_info"), sum(values(metrics, "incidents_open"))) == ([], 0)


def test_what_is_not_known_is_absent():
    metrics = published(StreamReport(name="new", performance={"auc": float("nan")}))
    names = {one.name.removeprefix("driftkeel_") for one in samples(metrics) if "_process_" not in one.name}
    counts = {"rows_total", "rejected_rows_total", "misplaced_rows_total", "windows_total", "incidents_open"}
    assert names == counts | {"stream_learning", "stream_stale", "build_info"}


def test_misplaced_rows_are_counted():
    metrics = published(report(misplaced_rows=2), report(misplaced_rows=7))
    assert values(metrics, "misplaced_rows_total") == [7]


def test_a_scrape_shows_what_changed_since_the_last():
    metrics = Metrics()
    for count in (1, 2):
        metrics.request_answered("s", 200, 0.01)
        metrics.set_backlog("s", 10 * count)
        metrics.refresh()
        metrics.request_answered("s", 200, 0.01)
        assert values(metrics, "backlog_rows") == [10 * count]
        assert values(metrics, catalogue.REQUESTS.name.removeprefix("driftkeel_")) == [2 * count]
    metrics.forget("s")
    metrics.set_backlog("s", 20)
    assert [one.value for one in samples(metrics) if "stream" in one.labels] == [20]


def test_a_failed_source_has_no_lag(busy):
    busy.source_failed("payments", "rows")
    assert [values(busy, f"source_{name}") for name in ("lag", "up", "failures_total")] == [[], [0], [1]]


def test_a_job_that_hangs_shows_its_age(busy, monkeypatch):
    assert values(busy, "job_running_seconds") == [0]
    monkeypatch.setattr("time.monotonic", lambda: 100.0)
    busy.job_started("payments", "profile")
    monkeypatch.setattr("time.monotonic", lambda: 1100.0)
    assert values(busy, "job_running_seconds") == [1000]


@pytest.mark.parametrize("name", [HOSTILE, 'a"} 1\nfake{b="', "back\\slash", "größe 数"])
def test_a_column_name_stays_text(name):
    assert values(published(report(lead=name)), "feature_evidence_ratio", feature=name) == [2.4]


def test_series_are_capped_but_keep_the_features_in_trouble():
    wide = large_report()
    incidents = [incident(number, f"feature_{999 - number % 5}") for number in range(300)]
    metrics = published(replace(wide, incidents=incidents, evidence=wide.evidence | {"feature_800": 0.9}))
    features = {one.labels["feature"] for one in series(metrics, "feature_evidence_ratio")}
    assert len(features) == catalogue.MAX_FEATURES
    assert {"feature_999", "feature_800", "amount", "channel"} <= features
    assert len(series(metrics, "incident_info")) == catalogue.MAX_INCIDENTS
    assert sum(values(metrics, "incidents_open")) == 300
    assert len(samples(metrics)) < 400


def test_a_dropped_column_and_a_forgotten_stream_go_away(busy):
    before = report(lead=HOSTILE, incidents=[])
    busy.publish(replace(before, columns={"channel": "categorical"}))
    left = {one.name for one in samples(busy) if HOSTILE in one.labels.values()}
    assert left == {"driftkeel_schema_change_timestamp_seconds"}
    busy.forget("payments")
    assert {one.labels.get("stream") for one in samples(busy)} == {None, "clicks"}


def test_an_updated_incident_stays_one_series():
    metrics = published(report(incidents=[incident(summary="first")]))
    metrics.publish(report(incidents=[incident(summary="second", kind="performance")]))
    assert (
        values(metrics, "incident_info")
        == values(metrics, "incident_info", summary="first", kind="relevance")
        == [1]
    )


def test_a_restart_does_not_make_old_events_new(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 5000.0)
    old = report()
    metrics = published(old, old)
    assert values(metrics, "schema_change_timestamp_seconds") == []
    assert values(metrics, "last_evaluation_timestamp_seconds") == []
    caught_up = published(StreamReport(name=old.name, rows=old.rows), old)
    assert values(caught_up, "schema_change_timestamp_seconds") == []
    change = SchemaChange("dropped", "channel", "channel was dropped", row=80_000, window=160)
    metrics.publish(replace(old, windows=161, schema_changes=[*old.schema_changes, change]))
    assert [one.labels["feature"] for one in series(metrics, "schema_change_timestamp_seconds")] == [
        "channel"
    ]
    assert values(metrics, "last_evaluation_timestamp_seconds") == [5000]


def test_new_counts_of_rows_leave_the_other_series_and_hide_no_later_change():
    first = report()
    recounted = replace(first, rows=first.rows + 7, rejected_rows=3)
    metrics = published(first, recounted)
    assert values(metrics, "rows_total") == [first.rows + 7]
    assert values(metrics, "rejected_rows_total") == [3]
    assert series(metrics, "incidents_open") == series(published(first), "incidents_open") != []
    metrics.publish(replace(recounted, windows=first.windows + 1))
    assert values(metrics, "windows_total") == [first.windows + 1]
