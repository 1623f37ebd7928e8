"""Ticks in event time for a figure that is drawn by window."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, num2date
from matplotlib.ticker import MaxNLocator

from driftkeel.core.report import StreamReport

MAX_TICKS = 7
MIN_TICK_GAP = 0.09  # of the axis
DATE_FORMATS = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]  # from years down to seconds


def stream_ticks(report: StreamReport) -> tuple[str, dict[float, str]]:
    """The axis's title, and its labels by window: event times if they run forward, and otherwise rows."""
    past = report.timeline
    dated = {window: time for window, time in zip(past.windows, past.times, strict=True) if time is not None}
    times = list(dated.values())
    if len(times) > 1 and times == sorted(times) and times[-1] - times[0] >= MAX_TICKS:
        return "UTC", _by_window(_time_ticks(times[0], times[-1]), dated, report.windows)
    counted = {0: 0} | dict(zip(past.windows, past.rows, strict=True))
    counted.setdefault(report.windows, report.rows)
    rows = MaxNLocator(MAX_TICKS, steps=[1, 2, 5, 10], integer=True).tick_values(
        0, max(counted.values()) or 1
    )
    return "Row", _by_window([(row, f"{row:,.0f}") for row in rows], counted, report.windows)


def _time_ticks(start: float, end: float) -> list[tuple[float, str]]:
    locator = AutoDateLocator(UTC, minticks=3, maxticks=MAX_TICKS + 2)
    days = locator.tick_values(datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC))
    zero_formats = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
    labels = ConciseDateFormatter(locator, UTC, DATE_FORMATS, zero_formats=zero_formats).format_ticks(days)
    return [(num2date(day, UTC).timestamp(), label) for day, label in zip(days, labels, strict=True)]


def _by_window(
    ticks: Sequence[tuple[float, str]], values: Mapping[int, float], windows: int
) -> dict[float, str]:
    """Places ticks between the windows. Those in a gap, which holds no windows, would land on one spot."""
    placed: dict[float, str] = {}
    for value, label in reversed(ticks):
        at = float(np.interp(value, list(values.values()), list(values), left=np.nan, right=np.nan))
        if at <= min(placed, default=np.inf) - MIN_TICK_GAP * windows:
            placed[at] = label
    return dict(sorted(placed.items()))
