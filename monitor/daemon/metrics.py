"""The Prometheus exporter. It is handed finished values, so a scrape computes no statistic."""

import threading
import time
from collections import defaultdict
from typing import Any

from prometheus_client import Counter, Gauge, Histogram, ProcessCollector, generate_latest

from driftkeel import __version__
from driftkeel.connectors.source import Role
from driftkeel.core.report import StreamReport
from driftkeel.dashboards import catalogue as m
from driftkeel.monitor.daemon.exposition import header, line
from driftkeel.monitor.daemon.series import StreamSeries

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300)  # seconds


class Metrics:
    """The metrics of one daemon. Any thread may call any method."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._streams: dict[str, StreamSeries] = {}
        self._instruments: dict[m.MetricDefinition, Counter | Gauge | Histogram] = {}
        self._process = ProcessCollector(namespace=m.PREFIX, registry=None)
        self._series(m.BUILD, __version__).set(1)
        self.sample_process()

    def publish(self, report: StreamReport) -> None:
        """Replace a stream's series. Call it once when the stream opens, and after each change."""
        with self._lock:
            self._streams.setdefault(report.name, StreamSeries(report)).update(report)

    def forget(self, stream: str) -> None:
        with self._lock:
            self._streams.pop(stream, None)
            for metric, instrument in self._instruments.items():
                if "stream" in metric.labels:
                    instrument.remove_by_labels({"stream": stream})

    def request_answered(self, stream: str, status: int, seconds: float) -> None:
        """Count a push. `stream` must be a configured one: a caller's text would make series without end."""
        self._series(m.REQUESTS, stream, str(status)).inc()
        self._series(m.REQUEST_DURATION, stream).observe(seconds)

    def set_backlog(self, stream: str, rows: int) -> None:
        self._series(m.BACKLOG, stream).set(rows)

    def set_queued(self, size: int) -> None:
        self._series(m.QUEUED).set(size)

    def set_damaged(self, stream: str, windows: int) -> None:
        self._series(m.DAMAGED_WINDOWS, stream).set(windows)

    def source_read(self, stream: str, source: Role, lag: float | None) -> None:
        self._source_tried(stream, source, ok=True, lag=lag)

    def source_failed(self, stream: str, source: Role) -> None:
        self._source_tried(stream, source, ok=False, lag=None)

    def job_started(self, stream: str, job: str) -> None:
        """From now until `job_finished`, the run's age is exported, which is how a hang shows."""
        started = time.monotonic()
        self._series(m.JOB_RUNNING, stream, job).set_function(lambda: time.monotonic() - started)

    def job_finished(self, stream: str, job: str, seconds: float, *, ok: bool) -> None:
        self._series(m.JOB_RUNNING, stream, job).set_function(lambda: 0)
        self._series(m.JOB_SUCCESS, stream, job).set(ok)
        self._series(m.JOB_FAILURES, stream, job).inc(not ok)
        self._series(m.JOB_DURATION, stream, job).observe(seconds)
        if ok:
            self._series(m.JOB_LAST_SUCCESS, stream, job).set(time.time())

    def webhook_called(self, stream: str, *, ok: bool) -> None:
        self._series(m.WEBHOOK_DELIVERIES, stream, "ok").inc(ok)
        self._series(m.WEBHOOK_DELIVERIES, stream, "failed").inc(not ok)

    def set_webhook_pending(self, stream: str, events: int) -> None:
        self._series(m.WEBHOOK_PENDING, stream).set(events)

    def set_ready(self, ready: bool) -> None:
        self._series(m.READY).set(ready)

    def config_loaded(self, *, ok: bool) -> None:
        self._series(m.CONFIG_SUCCESS).set(ok)

    def sample_process(self) -> None:
        """Read the process's use of resources. Under load that is too slow to do in a scrape."""
        self._process_text = generate_latest(self._process)

    def exposition(self) -> bytes:
        """The body of /metrics, to be served as `CONTENT_TYPE`."""
        with self._lock:
            streams, instruments = [each.lines for each in self._streams.values()], dict(self._instruments)
        families: dict[str, list[str]] = defaultdict(list)
        for lines in streams:
            for name, text in lines.items():
                families[name].append(text)
        for metric, instrument in instruments.items():
            families[metric.name] = [
                line(sample.name, sample.labels.items(), sample.value)
                for family in instrument.collect()
                for sample in family.samples
                if not sample.name.endswith("_created")
            ]
        parts = (header(each) + "".join(families[each.name]) for each in m.METRICS if each.name in families)
        return "".join(parts).encode() + self._process_text

    def _source_tried(self, stream: str, source: Role, *, ok: bool, lag: float | None) -> None:
        self._series(m.SOURCE_UP, stream, source).set(ok)
        self._series(m.SOURCE_FAILURES, stream, source).inc(not ok)
        if lag is None:
            self._instrument(m.SOURCE_LAG).remove_by_labels({"stream": stream, "source": source})
        else:
            self._series(m.SOURCE_LAG, stream, source).set(lag)

    def _series(self, metric: m.MetricDefinition, *labels: str) -> Any:
        instrument = self._instrument(metric)
        return instrument.labels(*labels) if labels else instrument

    def _instrument(self, metric: m.MetricDefinition) -> Counter | Gauge | Histogram:
        """Made on first use, because an instrument without labels exports 0 from the start."""
        with self._lock:
            if metric not in self._instruments:
                self._instruments[metric] = _new_instrument(metric)
            return self._instruments[metric]


def _new_instrument(metric: m.MetricDefinition) -> Counter | Gauge | Histogram:
    if metric.kind == "histogram":
        return Histogram(metric.name, metric.help, metric.labels, registry=None, buckets=BUCKETS)
    kind = Counter if metric.kind == "counter" else Gauge
    return kind(metric.name, metric.help, metric.labels, registry=None)
