"""The Prometheus exporter. It is handed finished values, so a scrape computes no statistic."""

import threading
import time
from collections import defaultdict

from prometheus_client import ProcessCollector, generate_latest

from driftkeel import __version__
from driftkeel.connectors.source import Role
from driftkeel.core.report import StreamReport
from driftkeel.dashboards import catalogue as m
from driftkeel.monitor.daemon.exposition import header
from driftkeel.monitor.daemon.instruments import Instruments
from driftkeel.monitor.daemon.series import StreamSeries

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics:
    """The metrics of one daemon. Any thread may call any method."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._streams: dict[str, StreamSeries] = {}
        self._running: dict[tuple[str, str], float] = {}  # since when, by stream and job
        self._last: dict[str, dict[str, int]] = defaultdict(dict)  # by stream and metric
        self._instruments = Instruments()
        self._record = self._instruments.record
        self._process = ProcessCollector(namespace=m.PREFIX, registry=None)
        self._record(m.BUILD, (__version__,), 1)
        self.refresh()

    def publish(self, report: StreamReport) -> None:
        """Replace a stream's series. Call it once when the stream opens, and after each change."""
        with self._lock:
            self._streams.setdefault(report.name, StreamSeries(report)).update(report)

    def forget(self, stream: str) -> None:
        with self._lock:
            self._streams.pop(stream, None)
            self._last.pop(stream, None)
            self._running = {
                labels: started for labels, started in self._running.items() if labels[0] != stream
            }
            self._instruments.remove_stream(stream)

    def request_answered(self, stream: str, status: int, seconds: float) -> None:
        """Count a push. `stream` must be a configured one: a caller's text would make series without end."""
        self._record(m.REQUESTS, (stream, str(status)), 1)
        self._record(m.REQUEST_DURATION, (stream,), seconds)

    def set_backlog(self, stream: str, rows: int) -> None:
        self._set(m.BACKLOG, stream, rows)

    def set_queued(self, size: int) -> None:
        self._record(m.QUEUED, (), size)

    def set_damaged(self, stream: str, windows: int) -> None:
        self._set(m.DAMAGED_WINDOWS, stream, windows)

    def source_read(self, stream: str, source: Role, lag: float | None) -> None:
        self._source_tried(stream, source, ok=True, lag=lag)

    def source_failed(self, stream: str, source: Role) -> None:
        self._source_tried(stream, source, ok=False, lag=None)

    def job_started(self, stream: str, job: str) -> None:
        """From now until `job_finished`, the run's age is exported, which is how a hang shows."""
        with self._lock:
            self._running[stream, job] = time.monotonic()

    def job_finished(self, stream: str, job: str, seconds: float, *, ok: bool) -> None:
        with self._lock:
            self._running.pop((stream, job), None)
            self._record(m.JOB_RUNNING, (stream, job), 0)
        self._record(m.JOB_SUCCESS, (stream, job), ok)
        self._record(m.JOB_FAILURES, (stream, job), not ok)
        self._record(m.JOB_DURATION, (stream, job), seconds)
        if ok:
            self._record(m.JOB_LAST_SUCCESS, (stream, job), time.time())

    def webhook_called(self, stream: str, *, ok: bool) -> None:
        self._record(m.WEBHOOK_DELIVERIES, (stream, "ok"), ok)
        self._record(m.WEBHOOK_DELIVERIES, (stream, "failed"), not ok)

    def set_webhook_pending(self, stream: str, events: int) -> None:
        self._record(m.WEBHOOK_PENDING, (stream,), events)

    def set_ready(self, ready: bool) -> None:
        self._record(m.READY, (), ready)

    def config_loaded(self, *, ok: bool) -> None:
        self._record(m.CONFIG_SUCCESS, (), ok)

    def refresh(self) -> None:
        """Read the use of resources and write what has changed, so that a scrape has little to do."""
        self._process_text = generate_latest(self._process)
        self._instruments.lines()

    def exposition(self) -> bytes:
        """The body of /metrics, to be served as `CONTENT_TYPE`."""
        with self._lock:
            streams = [each.lines for each in self._streams.values()]
            for labels, started in self._running.items():
                self._record(m.JOB_RUNNING, labels, time.monotonic() - started)
        families: dict[str, list[str]] = defaultdict(list)
        for lines in [*streams, self._instruments.lines()]:
            for name, text in lines.items():
                families[name].append(text)
        parts = (header(each) + "".join(families[each.name]) for each in m.METRICS if each.name in families)
        return "".join(parts).encode() + self._process_text

    def _source_tried(self, stream: str, source: Role, *, ok: bool, lag: float | None) -> None:
        self._record(m.SOURCE_UP, (stream, source), ok)
        self._record(m.SOURCE_FAILURES, (stream, source), not ok)
        if lag is None:
            self._instruments.remove(m.SOURCE_LAG, (stream, source))
        else:
            self._record(m.SOURCE_LAG, (stream, source), lag)

    def _set(self, metric: m.MetricDefinition, stream: str, value: int) -> None:
        """For what each scrape reads of every stream, and mostly finds as it was."""
        last = self._last[stream]
        if last.get(metric.name) != value:
            with self._lock:
                last[metric.name] = value
                self._record(metric, (stream,), value)
