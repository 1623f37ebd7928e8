"""The daemon's own counters, gauges and histograms, each written as text only when it has changed."""

import threading
from typing import Any

from prometheus_client import Counter, Gauge, Histogram

from driftkeel.dashboards.catalogue import MetricDefinition
from driftkeel.monitor.daemon.exposition import line

BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300)  # seconds

Labels = tuple[str, ...]


class Instruments:
    """Any thread may call any method. A series exists from its first use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._series: dict[tuple[MetricDefinition, Labels], Any] = {}
        self._changed: dict[tuple[MetricDefinition, Labels], None] = {}
        self._lines: dict[str, dict[Labels, str]] = {}  # by metric

    def record(self, metric: MetricDefinition, labels: Labels, value: float) -> None:
        """Add to a counter, set a gauge, or observe in a histogram."""
        key = metric, labels
        with self._lock:
            if key not in self._series:
                self._series[key] = _new_series(metric)
            series, self._changed[key] = self._series[key], None
            if metric.kind == "gauge":
                series.set(value)
            else:
                (series.inc if metric.kind == "counter" else series.observe)(value)

    def remove(self, metric: MetricDefinition, labels: Labels) -> None:
        with self._lock:
            self._series.pop((metric, labels), None)
            self._changed.pop((metric, labels), None)
            self._lines.get(metric.name, {}).pop(labels, None)

    def remove_stream(self, stream: str) -> None:
        with self._lock:
            keys = list(self._series)
        for metric, labels in keys:
            if dict(zip(metric.labels, labels, strict=True)).get("stream") == stream:
                self.remove(metric, labels)

    def lines(self) -> dict[str, str]:
        """By metric."""
        with self._lock:
            for metric, labels in self._changed:
                named = list(zip(metric.labels, labels, strict=True))
                self._lines.setdefault(metric.name, {})[labels] = "".join(
                    line(sample.name, [*named, *sample.labels.items()], sample.value)
                    for family in self._series[metric, labels].collect()
                    for sample in family.samples
                    if not sample.name.endswith("_created")
                )
            self._changed.clear()
            return {name: "".join(own.values()) for name, own in self._lines.items()}


def _new_series(metric: MetricDefinition) -> Counter | Gauge | Histogram:
    if metric.kind == "histogram":
        return Histogram(metric.name, metric.help, registry=None, buckets=BUCKETS)
    return (Counter if metric.kind == "counter" else Gauge)(metric.name, metric.help, registry=None)
