"""Measured metrics with 95% intervals, for showing."""

from dataclasses import dataclass
from math import isfinite, sqrt

import numpy as np

from driftkeel.core.performance.metrics import METRICS, POSITIVE, SHARE, measure
from driftkeel.core.performance.summary import PerformanceSummary
from driftkeel.core.performance.task import Task

Z = 1.959964


@dataclass(frozen=True)
class Figure:
    value: float
    error: float  # the standard error
    low: float
    high: float


def figures(task: Task, summary: PerformanceSummary) -> dict[str, Figure]:
    """The metrics of one summary, without segments. Those that its rows do not define are left out."""
    found = {}
    for name, measured in measure(task, summary).items():
        value, variance, count = float(measured.value), float(measured.variance), float(measured.count)
        if isfinite(variance):
            low, high = _interval(METRICS[name].bounds, value, variance, count)
            if name == "ece":  # chance alone leaves a gap in every bin
                low = max(low - float(np.sqrt(2 / np.pi * summary.reliability[:, 2]).sum()) / count, 0.0)
            found[name] = Figure(value, sqrt(variance), min(low, value), max(high, value))
    return found


def _interval(
    bounds: tuple[float, float], value: float, variance: float, count: float
) -> tuple[float, float]:
    """Wilson's (1927) for a share, and for a loss the like with variance in step with the mean."""
    if bounds == SHARE:
        smoothed = (value * count + 1) / (count + 2)
        k = Z**2 * variance / (smoothed * (1 - smoothed))
        centre, half = (value + k / 2) / (1 + k), sqrt(max(k * value * (1 - value), 0) + k**2 / 4) / (1 + k)
    elif bounds == POSITIVE and variance:
        k = Z**2 * variance / max(value, sqrt(variance))
        centre, half = value + k / 2, sqrt(k * max(value, 0) + k**2 / 4)
    else:
        centre, half = value, Z * sqrt(variance)
    return max(centre - half, bounds[0]), min(centre + half, bounds[1])
