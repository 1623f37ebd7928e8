"""Made-up reports, in which every field is filled."""

from dataclasses import replace

import numpy as np

from driftkeel.core.incident import SEVERITIES, Comparison, Incident, RowRange, Symptom, Trace
from driftkeel.core.report import (
    DEFINITIONS,
    ProfileVerdict,
    RecentStability,
    RecurrenceProfile,
    SchemaChange,
    StabilityPoint,
    StreamReport,
    Timeline,
)
from driftkeel.dashboards.web.view import View

HOSTILE = '<b>"a" & b</b>'
START = 1_767_225_600.0  # 1 January 2026
ROWS = 500  # in a window, which lasts an hour


def time_of(window):
    return START + 3600 * window


def comparison(column):
    return Comparison(
        column,
        bins=["below 10", "10 to 25", "25 to 60", "60 to 140", "140 and above", "missing"],
        before=[0.2, 0.2, 0.2, 0.2, 0.2, 0.0],
        after=[0.19, 0.21, 0.2, 0.18, 0.17, 0.05],
        outcome="share of fraud = 1",
        outcome_before=[0.02, 0.05, 0.11, 0.2, 0.42, None],
        outcome_after=[0.16, 0.15, 0.17, 0.16, 0.15, 0.18],
    )


def trace(feature, onset):
    windows = range(max(onset - 12, 1), onset + 9)
    points = [(n * ROWS, time_of(n), 0.31 if n <= onset else 0.01, 0.2, 0.4) for n in windows]
    return Trace("key", True, f"Rank correlation of {feature} with fraud", False, points)


def incident(id=1, feature="amount", onset=120, closed=None, **changes):
    made = Incident(
        id=id,
        kind="relevance",
        severity="critical",
        features=[feature, "channel"],
        summary=f"{feature} stopped predicting fraud (correlation 0.31 -> 0.01)",
        opened_at_row=(onset + 2) * ROWS,
        opened_at_window=onset + 2,
        opened_at_time=time_of(onset + 2),
        onset_row=onset * ROWS,
        onset_window=onset,
        onset_time=time_of(onset),
        impact=f"{feature} was selected in 98% of resamples.",
        symptoms=[Symptom("dependence", [feature, "channel"], f"{feature} no longer moves with channel")],
        distances={"psi": 0.02, "jensen_shannon": 0.04, "ks": 0.03},
        comparison=comparison(feature),
        trace=trace(feature, onset),
    )
    if closed is not None:
        ending = {
            "closed_at_row": closed * ROWS,
            "closed_at_window": closed,
            "closed_at_time": time_of(closed),
        }
        made = replace(made, state="resolved", **ending)
    return replace(made, **changes)


def timeline(relevance, windows):
    rng = np.random.default_rng(0)
    ends = np.unique(np.linspace(0, windows, 121).round().astype(int))[1:].tolist()
    heat = {name: (level * rng.uniform(0.8, 1.2, len(ends))).tolist() for name, level in relevance.items()}
    bands = dict.fromkeys(DEFINITIONS, (0.7, 0.9))
    points = [
        StabilityPoint(end, time_of(end), {name: rng.normal(0.8, 0.04) for name in DEFINITIONS}, bands)
        for end in ends
    ]
    return Timeline(points, ends, [end * ROWS for end in ends], [time_of(end) for end in ends], heat)


def profile(sample, relevance):
    frequency = {name: min(1.0, 4 * level) for name, level in relevance.items()}
    verdict = ProfileVerdict("steady", "The same features recur.") if sample == "recent" else None
    covers = RowRange(142 * ROWS if verdict else 0, 150 * ROWS)
    return RecurrenceProfile(
        sample, "etree", 3, 5000, 150, frequency, 0.62, 0.71, 0.88, "AUC", covers, verdict
    )


def report(name="payments", lead="amount", width=8, windows=160, **changes):
    """A stream whose strongest feature, `lead`, has an open incident."""
    features = [lead, "channel", *(f"feature_{number}" for number in range(2, width))]
    relevance = {feature: 0.4 / (rank + 1) for rank, feature in enumerate(features)}
    made = StreamReport(
        name=name,
        rows=windows * ROWS,
        rejected_rows=12,
        windows=windows,
        state="watching",
        target="fraud",
        task="binary",
        selector="information_gain",
        k=3,
        columns=dict.fromkeys(features, "numeric") | {"channel": "categorical", "order_id": "ignored"},
        ignored={"order_id": "an identifier"},
        stability={"record": 0.91, "feature": 0.84, "lyapunov": 0.79},
        bands=dict.fromkeys(DEFINITIONS, (0.7, 0.9)),
        recent=RecentStability(
            0.6, 0.61, 0.62, True, 1.8, dict.fromkeys(DEFINITIONS, (0.7, 0.9)), moved=[lead]
        ),
        selected=features[:3],
        relevance=relevance,
        evidence=dict.fromkeys(features, 0.3) | {lead: 2.4},
        cannot_judge={"performance": "the stream has no prediction column"},
        cycles=["24 windows (1 day)"],
        incidents=[
            incident(1, "channel", onset=40, closed=55, severity="warning", kind="distribution"),
            incident(2, lead),
        ],
        schema_changes=[SchemaChange("added", lead, f"{lead} was added", 10 * ROWS, 10, time_of(10))],
        label_coverage=0.97,
        performance={"auc": 0.81},
        profiles=[profile("history", relevance), profile("recent", relevance)],
        timeline=timeline(relevance, windows),
    )
    return replace(made, **changes)


def live(stream=None, **changes):
    return View(stream or report(), url="http://drift.example:9464", **changes)


def large_report():
    """1,000 features, 10,000 windows and 500 incidents, of which the last five are open."""
    incidents = [
        incident(n, f"feature_{n + 1}", 19 * n, 19 * n + 9 if n <= 495 else None, severity=SEVERITIES[n % 3])
        for n in range(1, 501)
    ]
    return report(width=1000, windows=10_000, incidents=incidents)
