"""Ticks in event time for a figure that is drawn by window. A position is a percentage of its width."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftkeel.core.report import StreamReport

MAX_TICKS = 7
MIN_TICK_GAP = 9  # percent

# A numpy time unit, the multiples of it that make good ticks, and how to write them
_TIME_STEPS = (
    ("s", (1, 2, 5, 15, 30), "{0:%H:%M:%S}"),
    ("m", (1, 2, 5, 15, 30), "{0:%H:%M}"),
    ("h", (1, 2, 3, 6, 12), "{0:%H:%M}"),
    ("D", (1, 2, 4, 7, 14), "{0.day} {0:%b}"),
    ("M", (1, 2, 3, 6), "{0:%b %Y}"),
    ("Y", (1, 2, 5, 10, 50, 250, 2000), "{0:%Y}"),
)


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class AxisScale:
    low: float
    high: float

    def __call__(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)


@dataclass(frozen=True)
class Axis:
    scale: AxisScale
    ticks: list[Tick]
    title: str = ""


def _round_step(span: float, most: int) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that cuts `span` into at most `most` parts."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= most + 1e-9)


def stream_axis(report: StreamReport) -> Axis:
    """An axis over the windows seen, marked in event time if that runs forward, and otherwise in rows."""
    scale, past = AxisScale(0, max(report.windows, 1)), report.timeline
    dated = {window: time for window, time in zip(past.windows, past.times, strict=True) if time is not None}
    times = list(dated.values())
    if len(times) > 1 and times == sorted(times) and times[-1] - times[0] >= 2:
        return Axis(scale, _ticks(_time_marks(times[0], times[-1]), dated, scale), "UTC")
    counted = {0: 0} | dict(zip(past.windows, past.rows, strict=True))
    counted.setdefault(report.windows, report.rows)
    rows = max(counted.values())
    step = max(1, round(_round_step(rows or 1, MAX_TICKS)))
    return Axis(scale, _ticks([(row, f"{row:,}") for row in range(0, rows + 1, step)], counted, scale), "Row")


def _ticks(
    marks: Sequence[tuple[float, str]], by_window: Mapping[int, float], scale: AxisScale
) -> list[Tick]:
    """Places marks between the windows. Those in a gap, which holds no windows, would land on one spot."""
    ticks: list[Tick] = []
    for value, label in reversed(marks):
        at = scale(float(np.interp(value, list(by_window.values()), list(by_window))))
        if not ticks or ticks[-1].at - at >= MIN_TICK_GAP:
            ticks.append(Tick(at, label))
    return ticks[::-1]


def _time_marks(start: float, end: float) -> list[tuple[float, str]]:
    """Round moments between two times, at the finest step that gives few enough."""
    bounds = np.array([math.ceil(start) - 1, math.floor(end)], "datetime64[s]")
    for unit, steps, layout in _TIME_STEPS:
        before, last = bounds.astype(f"datetime64[{unit}]").astype(int).tolist()
        for step in steps:
            counts = range((before // step + 1) * step, last + 1, step)
            if len(counts) <= MAX_TICKS:
                moments = np.array(counts, f"datetime64[{unit}]").astype("datetime64[s]")
                return [(float(moment.astype(int)), _time_label(moment, layout)) for moment in moments]
    return []


def _time_label(moment: np.datetime64, layout: str) -> str:
    midnight = moment.astype(int) % 86400 == 0
    return ("{0.day} {0:%b}" if midnight and "%H" in layout else layout).format(moment.item())
