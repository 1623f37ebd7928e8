"""Rows that an earlier window had already, as when a batch is loaded twice.

Each window keeps its lowest row hashes. Equal rows hash alike, so the share of those that the last windows
hold too estimates the share of rows that came before (Broder 1997).
"""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    NEVER,
    Change,
    Check,
    Measured,
    Past,
    Plan,
    Precedence,
    Scope,
    Sentence,
    Statistic,
    Telling,
    Tolerance,
)
from driftkeel.core.window_summary import WindowSummary


def plan(scope: Scope) -> Iterator[Statistic]:
    if not scope.labelled and scope.layout.unique_rows:
        yield Statistic("earlier", Tolerance((NEVER, 8), (NEVER, 1.0)))


def compare(plan: Plan, window: WindowSummary, past: Past) -> Measured:
    """The overlap with the one window that has most, which does not grow with the number of windows."""
    own, most = window.row_hashes, 0
    windows = [
        each for each in past.windows if each.start.window >= 0
    ]  # the reference may hold the same rows
    if windows:
        earlier = np.concatenate([each.row_hashes for each in windows])
        found = np.flatnonzero(own.take(np.searchsorted(own, earlier), mode="clip") == earlier)
        ends = np.cumsum([len(each.row_hashes) for each in windows])
        most = int(np.bincount(np.searchsorted(ends, found, side="right"), minlength=1).max())
    return np.array([most / len(own)]), np.array(
        [float(len(own) * (bool(windows) and len(own) >= FEWEST_ROWS))]
    )


def describe(change: Change) -> Sentence:
    return Sentence("duplicates", "rows of an earlier window have come again", Telling.CAUSE)


CHECK = Check(
    "replays",
    "duplicates",
    ("earlier",),
    plan,
    describe,
    compare=compare,
    budget=0.3,
    precedence=Precedence.DUPLICATES,
)
