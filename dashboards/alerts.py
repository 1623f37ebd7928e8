"""Every alert, defined once with its runbook entry.

An alert fires for each series that its query returns. Its texts are Go templates over those labels.
"""

from dataclasses import dataclass

from driftkeel.core.incident import Severity
from driftkeel.dashboards import catalogue as m

STREAM = "{{ $labels.stream }}"
# Any target that was a Driftkeel, whatever its job is called. While it is down, its own alert marks it.
DAEMON_UP = (
    f"up and on (job, instance) (last_over_time({m.BUILD}[30d])"
    ' or last_over_time(ALERTS{alertname="DriftkeelDown"}[1d]))'
)


@dataclass(frozen=True)
class Alert:
    name: str
    severity: Severity
    query: str
    wait: str  # how long the query must hold
    summary: str
    description: str
    meaning: str  # the runbook's entry, in Markdown
    steps: tuple[str, ...]
    dashboard: str = "stream"  # where to look first
    of_incident: bool = False


_DRIFT_STEPS = (
    "Open the alert's `page_url`. It shows the column before and after the onset, and its relation to the "
    "target.",
    "Look for a deploy, a backfill or an upstream change at the onset. The onset is an estimate, usually "
    "earlier than the alert.",
    "Read the kind. `relevance` with an unchanged histogram points to a broken join, a flipped sign or a "
    "leaked label; `missing` to a failed lookup; `distribution` to new units, a new default or a new "
    "population; `target` to a change in labelling; `quality` to a default code, a cap or a frozen value; "
    "`volume` to an outage; `duplicates` to retries; `rule` to a rule of your own. `performance` means that "
    "the model has got worse: read its sentence.",
    "If the alert has a `segment`, the change is in those rows alone. Start with whatever produces them.",
    "Read what it costs the model, on the page or the model dashboard. Without labels that is an estimate.",
    "If it is a fault, fix it upstream. The incident resolves once the data is back to normal.",
    "If the change is real, consider retraining, and run `driftkeel accept STREAM INCIDENT` to make it the "
    "new normal.",
)


def _drift(severity: Severity, meaning: str, steps: tuple[str, ...]) -> Alert:
    return Alert(
        f"DriftkeelDrift{severity.title()}",
        severity,
        f'{m.INCIDENT}{{severity="{severity}",kind!="labels"}}',
        "0s",
        STREAM + ": {{ $labels.summary }}",
        "Since {{ $labels.since }}. This is incident {{ $labels.incident }}, of kind {{ $labels.kind }}.",
        meaning,
        steps,
        of_incident=True,
    )


ALERTS = (
    _drift(
        "critical",
        "The model is hurt, as measured or estimated. Or, where that cannot be told, something that the "
        "target depends on has broken.",
        _DRIFT_STEPS,
    ),
    _drift(
        "warning",
        "An incident is open on something that matters less. It can usually wait for working hours. "
        "Incidents of severity `info` raise no alert.",
        (*_DRIFT_STEPS[:1], "Follow the steps under DriftkeelDriftCritical."),
    ),
    Alert(
        "DriftkeelSchemaChanged",
        "info",
        f"{m.SCHEMA_CHANGE_TIME} > time() - 3600",
        "0s",
        f"Column {{{{ $labels.feature }}}} was {{{{ $labels.change }}}} in {STREAM}",
        "The stream carries on. If the column matters, an incident says so.",
        "A column was added, dropped, retyped, renamed or moved in the last hour.",
        (
            "Check that the producer meant it, and that the model's own pipeline copes.",
            "Nothing needs doing in Driftkeel. The alert ends after an hour.",
        ),
    ),
    Alert(
        "DriftkeelStreamSilent",
        "warning",
        f"{m.STALE} == 1",
        "5m",
        f"No rows are arriving in {STREAM}",
        "A change in this stream would go unseen.",
        "The stream is stale: the daemon runs, but nothing has come for longer than the stream allows.",
        (
            "Check the producer: the job that pushes rows, writes files or fills the topic or table.",
            "If it runs, look on the health dashboard for refused pushes or a failing source.",
            "If such pauses are normal for this stream, raise its `stale_after`.",
        ),
    ),
    Alert(
        "DriftkeelRowsRejected",
        "warning",
        f"rate({m.REJECTED_ROWS}[15m]) / (rate({m.ROWS}[15m]) + rate({m.REJECTED_ROWS}[15m])) > 0.01",
        "5m",
        f"Over 1% of the rows of {STREAM} are rejected",
        "They are in the quarantine, and are not judged.",
        "Over the last 15 minutes, more than one row in a hundred could not be used.",
        (
            "Run `driftkeel quarantine` on the stream's folder, for each row's origin and reason.",
            "Fix the producer, or the setting that the reason names, and send the rows again.",
        ),
    ),
    Alert(
        "DriftkeelSourceFailing",
        "warning",
        f"{m.SOURCE_UP} == 0",
        "5m",
        f"{STREAM} cannot read its {{{{ $labels.source }}}}",
        "The daemon keeps trying, and resumes where it stopped.",
        "Every attempt to read a folder, topic or table has failed for five minutes.",
        (
            "Read the daemon's log for the source's error.",
            "Restore the server, the path or the credentials. Do so before the source's own retention "
            "deletes what is unread.",
            "If the error says that new rows cannot be told from old ones, the source has stopped rather "
            "than guess. The error names the setting that tells it where to go on.",
        ),
        dashboard="health",
    ),
    Alert(
        "DriftkeelPushesRefused",
        "warning",
        f'sum without (code) (rate({m.REQUESTS}{{code=~"429|5.."}}[5m])) > 0',
        "10m",
        f"Pushes to {STREAM} are being refused",
        "Rows are lost unless the producer retries.",
        "For ten minutes the daemon has answered pushes with 429 or 5xx: it is overloaded or cannot store.",
        (
            "Make sure that the producer retries after `Retry-After`, with the same `Idempotency-Key`.",
            "If the backlog grows, send larger batches or use larger windows, or give the daemon more cores.",
        ),
        dashboard="health",
    ),
    Alert(
        "DriftkeelJobFailing",
        "warning",
        f"{m.JOB_SUCCESS} == 0 or {m.JOB_RUNNING} > 900",
        "10m",
        f"The {{{{ $labels.task }}}} job of {STREAM} fails or hangs",
        "What it computes is out of date. Other streams are not affected.",
        "A job's last run failed, or its present run has taken more than 15 minutes.",
        (
            "Read the daemon's log for the job's error.",
            "If the task is `open`, the stream could not be opened, so none of its rows are stored or "
            "judged. Mend what the log names. The daemon keeps trying.",
            "Restart the daemon to end a run that hangs. No stored row is lost.",
        ),
        dashboard="health",
    ),
    Alert(
        "DriftkeelWebhookFailing",
        "warning",
        f"{m.WEBHOOK_PENDING} > 0 and ignoring (outcome) "
        f'rate({m.WEBHOOK_DELIVERIES}{{outcome="failed"}}[90m]) > 0',
        "15m",
        f"The webhook of {STREAM} does not take its events",
        "They are kept, and sent once it answers.",
        "Incident events have waited for 15 minutes, and calls to the webhook fail.",
        (
            "Look at the daemon's page for incidents that nobody was told of.",
            "Read the daemon's log for the answer, and check the webhook's address. Status 400 usually means "
            "the wrong `format` or `token`.",
        ),
        dashboard="health",
    ),
    Alert(
        "DriftkeelWindowsDamaged",
        "warning",
        f"{m.DAMAGED_WINDOWS} > 0",
        "0s",
        f"Stored windows of {STREAM} are damaged",
        "The stream carries on without them.",
        "A window's file is missing or cannot be read.",
        (
            "Run `driftkeel verify` on the data folder.",
            "Check the disk, and restore the files from a backup.",
        ),
        dashboard="health",
    ),
    Alert(
        "DriftkeelConfigRefused",
        "warning",
        f"{m.CONFIG_SUCCESS} == 0",
        "5m",
        "Driftkeel on {{ $labels.instance }} refused its new configuration",
        "The earlier one stays in force, but a restart would fail.",
        "A reload found a mistake in the configuration file.",
        ("Run `driftkeel check CONFIG`, which names the setting.", "Fix it, and send SIGHUP again."),
        dashboard="health",
    ),
    Alert(
        "DriftkeelNotReady",
        "critical",
        f"{m.READY} == 0",
        "5m",
        "Driftkeel on {{ $labels.instance }} cannot store rows",
        "Pushes are refused and sources wait.",
        "The daemon runs, but `/readyz` is red. The usual cause is a full disk.",
        (
            "Ask `/readyz` for the reason.",
            "Free or add space. The daemon recovers by itself. Setting a retention keeps it from recurring.",
        ),
        dashboard="health",
    ),
    Alert(
        "DriftkeelDown",
        "critical",
        f"({DAEMON_UP}) == 0 or on () absent({m.BUILD})",
        "2m",
        "Driftkeel is down{{ with $labels.instance }} on {{ . }}{{ end }}",
        "Nothing is being watched, and its other alerts cannot fire.",
        "Prometheus cannot scrape a daemon that it knew, or has no daemon at all.",
        (
            "Look at the target in Prometheus. A 401 means that the scrape lacks the read token.",
            "Otherwise read the daemon's log, and start it. It carries on where it stopped.",
            "If it was retired on purpose, remove the target.",
        ),
        dashboard="health",
    ),
    Alert(
        "DriftkeelSelectionDeparted",
        "info",
        f"{m.DEPARTURE} >= 1",
        "5m",
        f"The features' recent weights have left their baseline in {STREAM}",
        "If it matters, an incident says so.",
        "On the last 8 windows, a selected or nearly selected feature weighs clearly more or less.",
        (
            "Open the alert's `page_url`. It names the features, and the incident that explains the change.",
            "Act on that incident. This alert ends when the weights return, or have become the baseline.",
        ),
    ),
    Alert(
        "DriftkeelRecurrentSetChanged",
        "info",
        f'{m.PROFILE_VERDICT}{{outcome="changed"}}',
        "5m",
        f"Other features are being selected in {STREAM}",
        "This is more than noise or a swap between proxies.",
        "Resamples of the recent rows keep selecting other features than samples of the baseline do.",
        (
            "Read the profile's verdict on the stream's page, for the features that entered and left.",
            "If no fault explains it, select the model's features again on recent rows.",
        ),
    ),
    Alert(
        "DriftkeelLabelsOverdue",
        "warning",
        f"{m.LABELS_OVERDUE} == 1",
        "5m",
        f"The labels of {STREAM} have stopped or are late",
        "The model's performance is not being measured. Only its estimate is exported.",
        "The newest labelled window is much older than usual, or rows no longer come with their label.",
        (
            "Check the job or source that sends labels, and that its ids are spelt like those of the rows.",
            "Send what is missing. Windows that still wait are then judged, and the alert ends.",
            "If labels now take longer for good, run `driftkeel accept STREAM INCIDENT`.",
        ),
        dashboard="model",
    ),
    Alert(
        "DriftkeelLabelsUnmatched",
        "warning",
        f"{m.UNMATCHED_SHARE} > 0.5",
        "30m",
        f"Most labels of {STREAM} match no row",
        "They are kept, in case their rows are still to come.",
        "For half an hour, over half of the latest 1,000 labels have had an id that no row has.",
        (
            "Compare an id of the labels with one of the rows: look for a prefix, padding or another key.",
            "Send the labels again with the right ids. The receipt counts those that are unmatched.",
        ),
        dashboard="model",
    ),
)
