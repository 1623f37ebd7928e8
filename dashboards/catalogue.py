"""Every metric, defined once. The exporter, the alerts, the dashboards and docs/metrics.md all read this."""

from dataclasses import dataclass
from typing import Literal

PREFIX = "driftkeel"

# How much of one stream is exported
MAX_FEATURES = 100
MAX_INCIDENTS = 50
MAX_SCHEMA_CHANGES = 20
MAX_SEGMENTS = 20
MAX_PROFILES = 8
MAX_PROFILE_FEATURES = 30


@dataclass(frozen=True)
class MetricDefinition:
    name: str
    kind: Literal["gauge", "counter", "histogram"]
    labels: tuple[str, ...]
    help: str

    def __str__(self) -> str:
        """The name, so that a metric can stand in a query."""
        return self.name


METRICS: list[MetricDefinition] = []


def _define(
    kind: Literal["gauge", "counter", "histogram"], name: str, labels: str, text: str
) -> MetricDefinition:
    METRICS.append(MetricDefinition(f"{PREFIX}_{name}", kind, tuple(labels.split()), text))
    return METRICS[-1]


def _gauge(name: str, labels: str, text: str) -> MetricDefinition:
    return _define("gauge", name, labels, text)


def _counter(name: str, labels: str, text: str) -> MetricDefinition:
    return _define("counter", f"{name}_total", labels, text)


def _seconds(name: str, labels: str, text: str) -> MetricDefinition:
    return _define("histogram", f"{name}_seconds", labels, text)


# Incidents and the evidence behind them
INCIDENTS_OPEN = _gauge("incidents_open", "stream kind severity", "Incidents that are open.")
INCIDENT = _gauge(
    "incident_info",
    "stream incident severity feature kind segment since summary",
    "1 for each open incident, with its leading feature, and its kind, segment, onset and first sentence.",
)
INCIDENT_COST = _gauge(
    "incident_cost",
    "stream incident measure basis",
    "The change in the model's performance since an open incident's onset, measured or estimated.",
)
EVIDENCE = _gauge(
    "feature_evidence_ratio",
    "stream feature",
    "Evidence that a feature changed, as a share of the threshold at which an incident opens.",
)
RELEVANCE = _gauge("feature_relevance_ratio", "stream feature", "How much a feature matters, from 0 to 1.")
CHECK_BLOCKED = _gauge("check_blocked_info", "stream kind", "1 for each check that cannot judge at present.")
SCHEMA_CHANGES = _counter("schema_changes", "stream change", "Changes to the stream's columns.")
SCHEMA_CHANGE_TIME = _gauge(
    "schema_change_timestamp_seconds",
    "stream change feature",
    "When the running daemon saw each of the latest changes to a column.",
)

# Stability and the resampling profile
STABILITY = _gauge(
    "stability_ratio", "stream definition", "Record-, feature- or Lyapunov-stability of the selection."
)
STABILITY_BAND = _gauge(
    "stability_band_ratio",
    "stream definition edge",
    "The lower or upper edge of the range that a stability takes in shuffled order.",
)
RECENT_STABILITY = _gauge(
    "recent_stability_ratio", "stream definition", "The same stability on the last 8 windows."
)
RECENT_BAND = _gauge(
    "recent_stability_band_ratio",
    "stream definition edge",
    "The lower or upper edge of the range that a recent stability takes on the baseline's windows.",
)
DEPARTURE = _gauge(
    "recent_departure_ratio",
    "stream",
    "How far the recent weights of the features are from the baseline's. From 1, they have departed.",
)
PROFILE_VERDICT = _gauge(
    "profile_verdict_info",
    "stream outcome",
    "1 for the verdict on the recent recurrent set: steady, noise, proxy_swap or changed.",
)
PROFILE_AGE = _gauge("profile_age_windows", "stream", "Windows judged since the profile was computed.")
PROFILE_FREQUENCY = _gauge(
    "profile_frequency_ratio",
    "stream sample selector k feature",
    "Share of the resamples in which a feature was selected.",
)
PROFILE_KUNCHEVA = _gauge(
    "profile_kuncheva_ratio", "stream sample selector k", "Mean Kuncheva index between resamples."
)
PROFILE_JACCARD = _gauge(
    "profile_jaccard_ratio", "stream sample selector k", "Mean Jaccard similarity between resamples."
)
PROFILE_SCORE = _gauge(
    "profile_score", "stream sample selector k measure", "Held-out score of a model on the selected features."
)

# The stream
ROWS = _counter("rows", "stream", "Rows stored.")
REJECTED_ROWS = _counter("rejected_rows", "stream", "Rows sent to the quarantine.")
MISPLACED_ROWS = _counter("misplaced_rows", "stream", "Rows put in another time window than their own.")
WINDOWS = _counter("windows", "stream", "Windows judged.")
COLUMNS = _gauge("columns", "stream kind", "Columns, by how they are understood.")
LEARNING = _gauge("stream_learning", "stream", "1 while the baseline is too short to judge by, else 0.")
STALE = _gauge("stream_stale", "stream", "1 while no rows arrive, else 0.")
LAST_EVALUATION = _gauge(
    "last_evaluation_timestamp_seconds", "stream", "When the running daemon last judged a window."
)

# The model. A measured figure is left out while its labels are overdue.
PERFORMANCE = _gauge("model_performance", "stream measure", "Performance over the last 8 labelled windows.")
WINDOW_PERFORMANCE = _gauge(
    "model_window_performance",
    "stream measure edge",
    "Performance in the last labelled window: its value, and the lower and upper edge of its 95% interval.",
)
MEASURED_TIME = _gauge(
    "model_measured_timestamp_seconds", "stream", "The event time at which the last labelled window ends."
)
ESTIMATE = _gauge(
    "model_estimated_performance",
    "stream measure edge",
    "Estimated performance on the rows that await labels: its value, and the edges of its 95% interval.",
)
ESTIMATE_ERROR = _gauge(
    "model_estimate_error", "stream measure", "Mean absolute error of the estimate on the stream's own past."
)
SEGMENT_PERFORMANCE = _gauge(
    "model_segment_performance", "stream segment measure", "The main measure in each of the weakest segments."
)
VERSION_PERFORMANCE = _gauge(
    "model_version_performance", "stream version measure", "The main measure of each version that is running."
)
VERSION_SHARE = _gauge("model_version_ratio", "stream version", "Each version's share of the newest window.")

# Labels
LABEL_COVERAGE = _gauge("label_coverage_ratio", "stream", "Share of the rows that have their label.")
LABELS_OVERDUE = _gauge("labels_overdue", "stream", "1 while labels are missing or later than usual, else 0.")
LABELS = _counter("labels", "stream", "Late labels received.")
UNMATCHED_LABELS = _gauge("unmatched_labels", "stream", "Late labels for whose id no row has come.")
UNMATCHED_SHARE = _gauge("unmatched_labels_ratio", "stream", "Their share of the latest 1,000 labels.")
LABEL_DELAY = _gauge(
    "label_delay_windows",
    "stream period",
    "Windows from rows to their labels: the recent and the usual mean.",
)

# Ingestion
BACKLOG = _gauge("backlog_rows", "stream", "Rows that are stored and not yet judged.")
REQUESTS = _counter("ingest_requests", "stream code", "Requests that pushed rows or labels, by HTTP status.")
REQUEST_DURATION = _seconds("ingest_duration", "stream", "Time taken to answer a push.")
QUEUED = _gauge("ingest_queued_bytes", "", "Pushed bodies that wait to be stored.")
SOURCE_UP = _gauge("source_up", "stream source", "1 if the last read of rows or labels worked, else 0.")
SOURCE_LAG = _gauge("source_lag", "stream source", "What is waiting to be read, in the source's own unit.")
SOURCE_FAILURES = _counter("source_failures", "stream source", "Reads that failed.")

# The daemon. Prometheus keeps the label `job` for itself, hence `task`.
JOB_DURATION = _seconds("job_duration", "stream task", "Time taken by a run of a job.")
JOB_RUNNING = _gauge("job_running_seconds", "stream task", "Age of the run in progress, or 0 between runs.")
JOB_FAILURES = _counter("job_failures", "stream task", "Runs of a job that failed.")
JOB_SUCCESS = _gauge("job_success", "stream task", "1 if a job's last run worked, else 0.")
JOB_LAST_SUCCESS = _gauge("job_last_success_timestamp_seconds", "stream task", "When a job last worked.")
WEBHOOK_DELIVERIES = _counter("webhook_deliveries", "stream outcome", "Calls of the webhook, ok or failed.")
WEBHOOK_PENDING = _gauge("webhook_pending_events", "stream", "Events that the webhook has yet to take.")
DAMAGED_WINDOWS = _gauge("damaged_windows", "stream", "Stored windows that cannot be read.")
READY = _gauge("ready", "", "1 if the daemon can store rows, as /readyz says, else 0.")
CONFIG_SUCCESS = _gauge("config_success", "", "1 if the last load of the configuration worked, else 0.")
BUILD = _gauge("build_info", "version", "1, with the version that is running.")

# Filled in by prometheus-client, on Linux
CPU = _counter("process_cpu_seconds", "", "Processor time used.")
MEMORY = _gauge("process_resident_memory_bytes", "", "Memory in use.")
OPEN_FILES = _gauge("process_open_fds", "", "Open files and sockets.")
START_TIME = _gauge("process_start_time_seconds", "", "When the daemon started.")
