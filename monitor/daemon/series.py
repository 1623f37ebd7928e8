"""Turns a stream's reports into a bounded set of series."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nlargest
from itertools import chain, product

from driftkeel.core.incident import KINDS, SEVERITIES, Incident
from driftkeel.core.report import RecurrenceProfile, StreamReport
from driftkeel.core.wording import position, segment_name, still_open
from driftkeel.dashboards import catalogue as m
from driftkeel.monitor.daemon.exposition import line
from driftkeel.monitor.daemon.model_series import MAX_NAME, Reading, model_readings

MAX_SUMMARY = 400  # characters
NOTABLE_EVIDENCE = 0.8


class StreamSeries:
    """One stream's series, and the little that they need to know of its earlier reports."""

    def __init__(self, report: StreamReport) -> None:
        self.lines: dict[str, str] = {}  # by metric. It is replaced and never changed
        self._previous = report
        self._rows_at_start = report.rows
        self._evaluated: float | None = None
        self._schema_times: dict[tuple[str, str], float] = {}
        self._incident_labels: dict[tuple[str, ...], tuple[str, ...]] = {}

    def update(self, report: StreamReport) -> None:
        """Most reports differ from the last only in their counts of rows."""
        recounted = replace(self._previous, rows=report.rows, rejected_rows=report.rejected_rows)
        if not self.lines or recounted != report:
            self.lines = _lines(report, chain(_counts(report), self._readings(report)))
        else:
            self.lines = self.lines | _lines(report, _counts(report))

    def _readings(self, report: StreamReport) -> Iterator[Reading]:
        self._note_news(report)
        return chain(
            self._news(),
            self._incidents(still_open(report.incidents)),
            _totals(report),
            model_readings(report),
            _stabilities(report),
            _recent(report),
            _features(report),
            *(_profile(profile, report) for profile in _distinct_profiles(report)[: m.MAX_PROFILES]),
        )

    def _note_news(self, report: StreamReport) -> None:
        """A change in rows that were stored before this process started is not news, even if judged again."""
        now = time.time()
        if report.windows != self._previous.windows:
            self._evaluated = now
        known = set(self._previous.schema_changes)
        news = (one for one in report.schema_changes if one.row >= self._rows_at_start and one not in known)
        times = self._schema_times | {(one.change, one.column): now for one in news}
        self._schema_times = dict(nlargest(m.MAX_SCHEMA_CHANGES, times.items(), key=lambda item: item[1]))
        self._previous = report

    def _news(self) -> Iterator[Reading]:
        yield m.LAST_EVALUATION, (), self._evaluated
        yield from ((m.SCHEMA_CHANGE_TIME, labels, seen) for labels, seen in self._schema_times.items())

    def _incidents(self, incidents: list[Incident]) -> Iterator[Reading]:
        tally = Counter((incident.kind, incident.severity) for incident in incidents)
        yield from ((m.INCIDENTS_OPEN, labels, tally[labels]) for labels in product(KINDS, SEVERITIES))
        # An incident keeps its first kind and wording, or each update would start a new series and alert.
        worded = {_identity(incident): _wording(incident) for incident in incidents[: m.MAX_INCIDENTS]}
        self._incident_labels = {key: self._incident_labels.get(key, text) for key, text in worded.items()}
        yield from ((m.INCIDENT, key + text, 1) for key, text in self._incident_labels.items())


def _identity(incident: Incident) -> tuple[str, ...]:
    return str(incident.id), incident.severity, next(iter(incident.features), "")


def _wording(incident: Incident) -> tuple[str, ...]:
    since = position(incident.onset_time, incident.onset_row)
    return incident.kind, segment_name(incident)[:MAX_NAME], since, incident.summary[:MAX_SUMMARY]


def _lines(report: StreamReport, readings: Iterable[Reading]) -> dict[str, str]:
    lines: dict[str, list[str]] = defaultdict(list)
    for metric, labels, value in readings:
        if value is not None and math.isfinite(value):
            named = zip(metric.labels, (report.name, *labels), strict=True)
            lines[metric.name].append(line(metric.name, named, value))
    return {name: "".join(own) for name, own in lines.items()}


def _counts(report: StreamReport) -> Iterator[Reading]:
    yield m.ROWS, (), report.rows
    yield m.REJECTED_ROWS, (), report.rejected_rows


def _totals(report: StreamReport) -> Iterator[Reading]:
    yield m.MISPLACED_ROWS, (), report.misplaced_rows
    yield m.WINDOWS, (), report.windows
    yield m.LEARNING, (), report.state == "learning"
    yield m.STALE, (), report.stale
    yield from ((m.CHECK_BLOCKED, (kind,), 1) for kind in report.cannot_judge)
    yield from ((m.COLUMNS, (kind,), total) for kind, total in Counter(report.columns.values()).items())
    changes = Counter(one.change for one in report.schema_changes)
    yield from ((m.SCHEMA_CHANGES, (change,), total) for change, total in changes.items())


def _stabilities(report: StreamReport) -> Iterator[Reading]:
    yield from ((m.STABILITY, (definition,), score) for definition, score in report.stability.items())
    for definition, (lower, upper) in report.bands.items():
        yield m.STABILITY_BAND, (definition, "lower"), lower
        yield m.STABILITY_BAND, (definition, "upper"), upper


def _recent(report: StreamReport) -> Iterator[Reading]:
    yield m.DEPARTURE, (), report.recent.departure
    yield from (
        (m.RECENT_STABILITY, (definition,), score) for definition, score in report.recent.scores.items()
    )
    for definition, (lower, upper) in report.recent.bands.items():
        yield m.RECENT_BAND, (definition, "lower"), lower
        yield m.RECENT_BAND, (definition, "upper"), upper
    for profile in [each for each in report.profiles if each.sample == "recent"][:1]:
        yield m.PROFILE_AGE, (), max(report.windows - profile.window, 0)
        if profile.verdict:
            yield m.PROFILE_VERDICT, (profile.verdict.outcome,), 1


def _features(report: StreamReport) -> Iterator[Reading]:
    """Ranking by evidence alone would swap the exported features at every window, so relevance leads."""
    blamed = {feature for incident in still_open(report.incidents) for feature in incident.features[:1]}

    def interest(feature: str) -> tuple[bool, bool, float]:
        notable = report.evidence.get(feature, 0) >= NOTABLE_EVIDENCE
        return feature in blamed, notable, report.relevance.get(feature, 0)

    watched = (column for column, kind in report.columns.items() if kind != "ignored")
    for feature in nlargest(m.MAX_FEATURES, watched, key=interest):
        yield m.EVIDENCE, (feature,), report.evidence.get(feature)
        yield m.RELEVANCE, (feature,), report.relevance.get(feature)


def _distinct_profiles(report: StreamReport) -> list[RecurrenceProfile]:
    """One for each set of labels: two requested sizes can both be cut to the stream's width."""
    return list({(one.sample, one.selector, one.k): one for one in report.profiles}.values())


def _profile(profile: RecurrenceProfile, report: StreamReport) -> Iterator[Reading]:
    labels = profile.sample, profile.selector, str(profile.k)
    yield m.PROFILE_KUNCHEVA, labels, profile.kuncheva
    yield m.PROFILE_JACCARD, labels, profile.jaccard
    yield m.PROFILE_SCORE, (*labels, profile.score_name), profile.score
    present = (feature for feature in profile.frequency if feature in report.columns)
    for feature in nlargest(m.MAX_PROFILE_FEATURES, present, key=profile.frequency.__getitem__):
        yield m.PROFILE_FREQUENCY, (*labels, feature), profile.frequency[feature]
