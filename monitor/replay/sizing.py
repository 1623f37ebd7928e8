"""Chooses a window for an input that was given none."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import accumulate, chain

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.monitor.replay.inputs import Feed, times_of
from driftkeel.monitor.settings import StreamSettings

WINDOWS_WANTED = 200  # enough to learn what is normal and then to watch
COUNTS = np.array([20, 50, 100, 200, 500, 1000])
ENOUGH_ROWS = WINDOWS_WANTED * int(COUNTS[-1])
MINUTES = np.array([1, 5, 15, 60, 360, 1440, 10_080])
TOLERANCE = 4  # a duration is preferred if its rows are within this factor of those wanted
MOST_MINUTES = 2_000_000


def choose_window(feed: Feed, settings: StreamSettings) -> int | timedelta:
    if settings.time:
        return _by_times(_telling(times_of(batch, settings) for batch in feed))
    counts = [feed.rows] if feed.rows else accumulate(batch.table.num_rows for batch in feed)
    rows = 0
    for rows in counts:
        if rows >= ENOUGH_ROWS:
            break
    return _by_rows(rows)


def _telling(times: Iterator[Floats]) -> Iterator[Floats]:
    """The start of an ordered input shows how dense its rows are. Of any other, it takes all."""
    start = np.empty(0)
    while len(start) < ENOUGH_ROWS and (part := next(times, None)) is not None:
        start = np.concatenate([start, part])
    enough = start[:ENOUGH_ROWS]
    ordered = (np.diff(enough[np.isfinite(enough)]) >= 0).all()
    return iter([enough]) if ordered else chain([start], times)


def _by_rows(rows: int) -> int:
    return int(COUNTS[np.argmin(np.abs(np.log(COUNTS / _wanted(rows))))])


def _by_times(times: Iterable[Floats]) -> int | timedelta:
    """A duration that people think in, so that cycles span whole windows. Failing that, a count."""
    rows, timed, minutes = 0, 0, np.empty(0)
    for part in times:
        known = part[np.isfinite(part)]
        rows += len(part)
        if len(minutes) < MOST_MINUTES:
            timed, minutes = timed + len(known), np.union1d(minutes, known // 60)
    if timed <= rows / 2 and len(minutes) < MOST_MINUTES:
        return _by_rows(rows)
    sizes = np.array([timed / len(np.unique(minutes // width)) for width in MINUTES])
    misfit = np.abs(np.log(sizes / _wanted(rows)))
    best = np.flatnonzero(misfit == misfit.min())[-1]  # daily rows fill a minute as well as a day
    return timedelta(minutes=int(MINUTES[best])) if misfit[best] <= np.log(TOLERANCE) else _by_rows(rows)


def _wanted(rows: int) -> float:
    return float(np.clip(rows / WINDOWS_WANTED, COUNTS[0], COUNTS[-1]))
