"""The dashboards. Panels are listed row by row, and each row's widths add up to 24."""

from grafana_foundation_sdk.builders import common, dashboard, stat, table, text, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import FieldColorModeId
from grafana_foundation_sdk.models.text import TextMode

from driftkeel.core.report import DEFINITIONS, Definition
from driftkeel.dashboards import catalogue as m
from driftkeel.dashboards.addresses import Addresses, dashboard_uid
from driftkeel.dashboards.alerts import ALERTS, DAEMON_UP
from driftkeel.dashboards.grafana.frame import board, live_board, of_stream, stream_board
from driftkeel.dashboards.grafana.model import model_board
from driftkeel.dashboards.grafana.panels import (
    banded,
    bars,
    colouring,
    lines,
    number,
    override,
    states,
    thresholds,
    value_names,
)
from driftkeel.dashboards.grafana.panels import table as label_table
from driftkeel.dashboards.manual import runbook_entry

RATE = "[$__rate_interval]"
PROFILE = "{{sample}}, top {{k}} by {{selector}}"
SEVERITY_COLOURS = {"critical": "red", "warning": "orange", "info": "blue"}

# A stream's state is the last of these that holds.
STATES = (
    ("Quiet", "green", f"{m.ROWS} >= 0"),
    ("Learning", "purple", f"{m.LEARNING} == 1"),
    ("Info", "blue", f'{m.INCIDENTS_OPEN}{{severity="info"}} > 0'),
    ("Silent", "yellow", f"{m.STALE} == 1"),
    ("Warning", "orange", f'{m.INCIDENTS_OPEN}{{severity="warning"}} > 0'),
    ("Critical", "red", f'{m.INCIDENTS_OPEN}{{severity="critical"}} > 0'),
)
STATE = " or ".join(
    f"group by (stream) ({query}) * {level}" for level, (_, _, query) in reversed(list(enumerate(STATES)))
)
STATE_NAMES = value_names({str(level): (name, colour) for level, (name, colour, _) in enumerate(STATES)})


def boards(addresses: Addresses) -> dict[str, dashboard.Dashboard]:
    page_url = addresses.page_url.rstrip("/")
    return {
        "streams": _streams(page_url),
        "stream": _stream(page_url),
        "model": model_board(page_url),
        "features": _features(page_url),
        "health": _health(),
        "runbook": _runbook(),
    }


def _streams(page_url: str) -> dashboard.Dashboard:
    link = dashboard.DashboardLink("Open this stream")
    link.url(f"/d/{dashboard_uid('stream')}?var-stream=${{__field.labels.stream}}&${{datasource:queryparam}}")
    by_stream = "{{stream}}"
    panels = [
        _state("Streams", STATE, 24).text_mode(options.BigValueTextMode.VALUE_AND_NAME).data_links([link]),
        _incidents(m.INCIDENT.name, page_url),
        states("State over time", "The worst that held of each stream.", {by_stream: STATE}).mappings(
            STATE_NAMES
        ),
        _evidence("Strongest evidence", {by_stream: f"max by (stream) ({m.EVIDENCE})"}, 12),
        lines(
            "Lyapunov-stability",
            "Its level depends on k and the width. A stream's own dashboard shows its band.",
            {by_stream: f'{m.STABILITY}{{definition="lyapunov"}}'},
            "none",
        ),
        lines("Rows", m.ROWS.help, {by_stream: f"rate({m.ROWS}{RATE})"}, "rowsps"),
        lines("Rejected rows", m.REJECTED_ROWS.help, {by_stream: f"rate({m.REJECTED_ROWS}{RATE})"}, "rowsps"),
    ]
    return live_board("streams", "all streams", panels)


def _stream(page_url: str) -> dashboard.Dashboard:
    rates = {"stored": m.ROWS, "rejected": m.REJECTED_ROWS}
    panels = [
        _state("State", f"({STATE}) and on (stream) {of_stream(m.ROWS)}", 4),
        _current("Rows", m.ROWS),
        _current("Windows", m.WINDOWS),
        _current("Rejected rows", m.REJECTED_ROWS),
        _current("Labelled", m.LABEL_COVERAGE, "percentunit"),
        number(
            "Last evaluation",
            m.LAST_EVALUATION.help,
            {"__auto": f"{of_stream(m.LAST_EVALUATION)} * 1000"},
            "dateTimeFromNow",
        ),
        _incidents(of_stream(m.INCIDENT), page_url),
        _evidence("Evidence, top 10 features", {"{{feature}}": _highest(m.EVIDENCE, 10)}, 24),
        *(_stability(definition, recent=True) for definition in DEFINITIONS),
        *(_stability(definition, recent=False) for definition in DEFINITIONS),
        lines(
            "Ingestion",
            "Rows stored, and rows sent to the quarantine.",
            {name: f"rate({of_stream(metric)}{RATE})" for name, metric in rates.items()},
            "rowsps",
            8,
        ),
        lines("Model performance", m.PERFORMANCE.help, {"{{measure}}": of_stream(m.PERFORMANCE)}, "none", 8),
        lines(
            "Checks that cannot judge",
            "The stream's page gives each reason.",
            {"checks": f"count({of_stream(m.CHECK_BLOCKED)}) or 0 * count({of_stream(m.ROWS)})"},
            "none",
            8,
        ).decimals(0),
    ]
    return stream_board("stream", "one stream", panels, page_url)


def _features(page_url: str) -> dashboard.Dashboard:
    blues = {0.01: "#c0d8ff", 0.03: "#8ab8ff", 0.1: "#5794f2", 0.2: "#3274d9", 0.4: "#1250b0"}
    relevance = {"{{feature}}": _highest(m.RELEVANCE, 25)}
    panels = [
        states("Relevance, top 25 features", m.RELEVANCE.help, relevance, 14)
        .color_scheme(colouring(FieldColorModeId.THRESHOLDS))
        .thresholds(thresholds("#e8f0fe", blues)),
        *(
            bars(title, m.PROFILE_FREQUENCY.help, {"{{feature}}": _recurrent(sample)})
            for sample, title in (("history", "Selected, all history"), ("recent", "Selected, recent rows"))
        ),
        lines("Recent departure", m.DEPARTURE.help, {"departure": of_stream(m.DEPARTURE)}, "none", 8),
        lines("Verdict", m.PROFILE_VERDICT.help, {"{{outcome}}": of_stream(m.PROFILE_VERDICT)}, "none", 8),
        lines("Age of the profile", m.PROFILE_AGE.help, {"windows": of_stream(m.PROFILE_AGE)}, "none", 8),
        lines("Kuncheva", m.PROFILE_KUNCHEVA.help, {PROFILE: of_stream(m.PROFILE_KUNCHEVA)}, "none", 8),
        lines("Jaccard", m.PROFILE_JACCARD.help, {PROFILE: of_stream(m.PROFILE_JACCARD)}, "none", 8),
        lines(
            "Held-out score",
            m.PROFILE_SCORE.help,
            {"{{measure}}: " + PROFILE: of_stream(m.PROFILE_SCORE)},
            "none",
            8,
        ),
        lines("Columns", m.COLUMNS.help, {"{{kind}}": of_stream(m.COLUMNS)}, "none"),
        lines("Schema changes", m.SCHEMA_CHANGES.help, {"{{change}}": of_stream(m.SCHEMA_CHANGES)}, "none"),
    ]
    return stream_board("features", "features and profile", panels, page_url)


def _health() -> dashboard.Dashboard:
    daemon, stream, job, source = "{{instance}}", "{{stream}}", "{{stream}} {{task}}", "{{stream}} {{source}}"
    working = value_names({"0": ("Failing", "red"), "1": ("Working", "green")})
    mean_duration = f"rate({m.JOB_DURATION}_sum[15m]) / rate({m.JOB_DURATION}_count[15m])"
    slow_push = f"histogram_quantile(0.99, rate({m.REQUEST_DURATION}_bucket{RATE}))"
    panels = [
        number("Storage", m.READY.help, {daemon: m.READY.name}, width=6).mappings(working),
        number("Configuration", m.CONFIG_SUCCESS.help, {daemon: m.CONFIG_SUCCESS.name}, width=6).mappings(
            working
        ),
        number("Running for", m.START_TIME.help, {daemon: f"time() - {m.START_TIME}"}, "s", 6),
        number("Damaged windows", m.DAMAGED_WINDOWS.help, {"__auto": f"sum({m.DAMAGED_WINDOWS})"}, width=6),
        states(
            "Daemons, sources and jobs",
            "Whether the last scrape, read or run worked.",
            {daemon: DAEMON_UP, source: m.SOURCE_UP.name, job: m.JOB_SUCCESS.name},
        ).mappings(working),
        lines("Pushes", m.REQUESTS.help, {"{{stream}} {{code}}": f"rate({m.REQUESTS}{RATE})"}, "reqps", 8),
        lines("Push time, 99th percentile", m.REQUEST_DURATION.help, {stream: slow_push}, "s", 8),
        lines("Backlog", m.BACKLOG.help, {stream: m.BACKLOG.name}, "short", 8),
        lines("Source lag", m.SOURCE_LAG.help, {source: m.SOURCE_LAG.name}, "short", 8),
        lines("Job time, mean", m.JOB_DURATION.help, {job: mean_duration}, "s", 8),
        lines(
            "Failures",
            "Reads, runs and webhook calls that failed in the 15 minutes before.",
            {
                source: f"increase({m.SOURCE_FAILURES}[15m])",
                job: f"increase({m.JOB_FAILURES}[15m])",
                "{{stream}} webhook": f'increase({m.WEBHOOK_DELIVERIES}{{outcome="failed"}}[15m])',
            },
            "short",
            8,
        ),
        lines("Processor", "Cores in use.", {daemon: f"rate({m.CPU}{RATE})"}, "none", 8),
        lines("Memory", m.MEMORY.help, {daemon: m.MEMORY.name}, "bytes", 8),
        lines("Open files", m.OPEN_FILES.help, {daemon: m.OPEN_FILES.name}, "none", 8),
    ]
    return live_board("health", "daemon health", panels)


def _runbook() -> dashboard.Dashboard:
    """Alerts link here by a panel's number, which works when the daemon is down."""
    entries = [
        text.Panel()
        .title(alert.name)
        .mode(TextMode.MARKDOWN)
        .content(runbook_entry(alert))
        .span(12)
        .height(8)
        for alert in ALERTS
    ]
    return board("runbook", "runbook", entries)


def _highest(metric: m.MetricDefinition, count: int) -> str:
    """Chosen once for the whole range: a plain topk would choose again at each step."""
    series = of_stream(metric)
    return f"{series} and topk({count}, max_over_time({series}[$__range] @ end()))"


def _recurrent(sample: str) -> str:
    series = of_stream(m.PROFILE_FREQUENCY, f'sample="{sample}"')
    return f"sort_desc(topk(15, max by (feature) ({series})))"


def _current(title: str, metric: m.MetricDefinition, unit: str = "short") -> stat.Panel:
    return number(title, metric.help, {"__auto": of_stream(metric)}, unit)


def _state(title: str, query: str, width: int) -> stat.Panel:
    panel = number(title, "The worst that holds now.", {"{{stream}}": query}, width=width)
    return panel.mappings(STATE_NAMES).color_mode(options.BigValueColorMode.BACKGROUND)


def _incidents(query: str, page_url: str) -> table.Panel:
    labels = ["severity", "stream", "kind", "feature", "segment", "summary", "since", "incident"]
    url = f"{page_url}/streams/${{__data.fields.Stream}}#incident-${{__data.fields.Incident}}"
    coloured = {"type": "color-background", "applyToRow": False}
    return (
        label_table("Open incidents", "What changed, since when, and how much it matters.", query, labels)
        .width(140)
        .mappings(value_names({name: (name, colour) for name, colour in SEVERITY_COLOURS.items()}))
        .data_links([dashboard.DashboardLink("Before and after").url(url).target_blank(True)])
        .with_override(*override(["Severity"], {"custom.cellOptions": coloured}))
        .with_override(*override(["Summary"], {"custom.width": None}))
    )


def _evidence(title: str, queries: dict[str, str], width: int) -> timeseries.Panel:
    dashed = common.GraphThresholdsStyleConfig().mode(options.GraphThresholdsStyleMode.DASHED)
    panel = lines(title, m.EVIDENCE.help, queries, "percentunit", width).axis_soft_max(1.2)
    return panel.thresholds(thresholds("transparent", {1: "red"})).thresholds_style(dashed)


def _stability(definition: Definition, recent: bool) -> timeseries.Panel:
    matcher = f'definition="{definition}"'
    score, band = (m.RECENT_STABILITY, m.RECENT_BAND) if recent else (m.STABILITY, m.STABILITY_BAND)
    queries = {edge: of_stream(band, matcher, f'edge="{edge}"') for edge in ("upper", "lower")}
    usual = "on windows of the baseline" if recent else "when the same data comes in shuffled order"
    panel = banded(
        f"{definition.capitalize()}-stability, {'recent windows' if recent else 'all rows'}",
        f"The dashed lines bound where the score falls {usual}.",
        queries | {"score": of_stream(score, matcher)},
        8,
    )
    return panel.axis_soft_max(1)
