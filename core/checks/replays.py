"""Rows that an earlier window had already, as when a batch is loaded twice.

Each window keeps its lowest row hashes. Equal rows hash alike, so the share of those that the last windows
hold too estimates the share of rows that came before (Broder 1997).
"""

from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Hashes, Ints, kernel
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
    Specificity,
    Statistic,
    Tolerance,
)
from driftkeel.core.columns.window_summary import WindowSummary

SLOTS = 4096  # of the filter that rules most hashes out at once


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
        most = _most_shared(own, earlier, np.array([len(each.row_hashes) for each in windows]))
    return np.array([most / len(own)]), np.array(
        [float(len(own) * (bool(windows) and len(own) >= FEWEST_ROWS))]
    )


@kernel
def _most_shared(own: Hashes, earlier: Hashes, sizes: Ints) -> int:
    """`earlier` holds runs of these sizes. The most of one run's hashes that are among `own`."""
    taken, most, start = np.zeros(SLOTS, np.bool_), 0, 0
    for value in own:
        taken[value % np.uint64(SLOTS)] = True
    for size in sizes:
        shared = 0
        for value in earlier[start : start + size]:
            for at in range(len(own) * taken[value % np.uint64(SLOTS)]):
                shared += own[at] == value
        most, start = max(most, shared), start + size
    return most


def describe(change: Change) -> Sentence:
    return Sentence("duplicates", "rows of an earlier window have come again", Specificity.CAUSE)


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
