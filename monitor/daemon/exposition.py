"""Prometheus's text format, in pieces that can be kept between scrapes. prometheus_client's own writer checks
and escapes every name and label again each time."""

from collections.abc import Iterable
from functools import lru_cache

from driftkeel.dashboards.catalogue import MetricDefinition

REMEMBERED_SERIES = 2**16


def header(metric: MetricDefinition) -> str:
    return f"# HELP {metric.name} {_escaped(metric.help)}\n# TYPE {metric.name} {metric.kind}\n"


def line(name: str, labels: Iterable[tuple[str, str]], value: float) -> str:
    return f"{_series(name, tuple(labels))} {float(value)}\n"


@lru_cache(REMEMBERED_SERIES)
def _series(name: str, labels: tuple[tuple[str, str], ...]) -> str:
    pairs = (f'{label}="{_quoted(value)}"' for label, value in sorted(labels))
    return f"{name}{{{','.join(pairs)}}}" if labels else name


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n")


def _quoted(text: str) -> str:
    return _escaped(text).replace('"', r"\"")
