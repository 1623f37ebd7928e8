"""How many rows arrive, by event time: the logarithm of their rate since the window before ended."""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.checks.check import (
    Change,
    Check,
    Measured,
    Past,
    Plan,
    Precedence,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
)
from driftkeel.core.columns.window_summary import Period, WindowSummary
from driftkeel.core.wording import number

TOLERANCE = Tolerance(
    least=(3, 3), gross=(0.6, 1.0), variance=1.0
)  # a Poisson count's variance, as a logarithm
UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}


def plan(scope: Scope) -> Iterator[Statistic]:
    if not scope.labelled and scope.timed:
        yield Statistic("rate", TOLERANCE)


def compare(plan: Plan, window: WindowSummary, past: Past) -> Measured:
    since = past.windows[-1].end.time if past.windows else None
    # A reference is seldom a stream's every row, and a window that is sealed in parts has no time of its own.
    if (
        since is None
        or window.unfinished
        or window.end.time is None
        or window.end.time <= since
        or past.windows[-1].start.window < 0
    ):
        return np.zeros(1), np.zeros(1)
    return np.array([math.log(window.rows / (window.end.time - since))]), np.array([float(window.rows)])


def _seconds(period: Period) -> float:
    return (period.windows[-1].end.time or 0) - (period.windows[0].start.time or 0)


def describe(change: Change) -> Sentence:
    before, after = change.before, change.after
    usual = _seconds(before) / len(before.windows)
    gap = (after.windows[0].start.time or 0) - (before.windows[-1].end.time or 0)
    if (
        not change.rose
        and after.windows[0].start.row == before.windows[-1].end.row
        and gap >= max(usual, _seconds(after)) * 0.99
    ):
        unit, length = _unit(gap)
        return Sentence(
            "volume",
            f"no rows came for {number(gap / length)} {unit}{'s' * (gap != length)}",
            Specificity.CAUSE,
        )
    unit, length = _unit(usual)
    was, now = (period.rows * length / max(_seconds(period), 1e-9) for period in (before, after))
    figures = f"{number(was)} -> {number(now)} {'an' if unit == 'hour' else 'a'} {unit}"
    text = f"{'more' if now > was else 'fewer'} rows are arriving ({figures})"
    return Sentence("volume", text, Specificity.CAUSE)


def _unit(seconds: float) -> tuple[str, int]:
    return max(
        ((unit, length) for unit, length in UNITS.items() if length <= max(seconds * 1.01, 1)),
        key=lambda pair: pair[1],
    )


CHECK = Check("volume", "volume", ("rate",), plan, describe, compare=compare, precedence=Precedence.VOLUME)
