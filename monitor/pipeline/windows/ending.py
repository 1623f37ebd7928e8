"""Makes the last rows of an input fit to be judged, though they do not fill their window."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from driftkeel.core.checks.check import FEWEST_ROWS
from driftkeel.core.window import Window
from driftkeel.core.wording import count
from driftkeel.monitor.pipeline.windows.row_queue import window_table
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.settings import StreamSettings

LAST_ROWS = 2 * FEWEST_ROWS
NEARLY_OVER = 0.9  # of a time window


def to_the_end(
    sealed: Iterable[list[Window]], seal_open: Callable[[], list[Window]]
) -> Iterator[list[Window]]:
    """`sealed`, followed by the windows that it leaves open."""
    held: list[Window] = []
    for windows in sealed:
        *ready, last = held + windows
        held = [last]
        if ready:
            yield ready
    rest = seal_open()
    if windows := _top_up(held + rest) if rest else held:
        yield windows


def flush(windower: Windower, settings: StreamSettings) -> list[Window]:
    windows = windower.flush()
    if windows and 0 < elapsed(windows[-1], settings) < NEARLY_OVER:
        windows[-1] = replace(windows[-1], unfinished=True)
    return windows


def elapsed(window: Window, settings: StreamSettings) -> float:
    """How far into a time window its latest row is, from 0 to 1. It is 0 for rows that have only a date."""
    if isinstance(settings.window, int) or window.start is None or window.end is None:
        return 1.0
    latest = np.fmax.reduce(RowTimes(settings).read(window.table))
    return float((latest - window.start) / (window.end - window.start))


def too_few(rows: int) -> str | None:
    """Why a last window of so many rows cannot be analysed. None if it can, or if it is empty."""
    return (
        f"the last window has only {count(rows, 'row')}, too few to judge" if 0 < rows < FEWEST_ROWS else None
    )


def _top_up(windows: list[Window]) -> list[Window]:
    """Most checks need a few rows, so a last window with fewer takes some or all of the one before."""
    if len(windows) < 2 or (wanted := LAST_ROWS - len(windows[-1].table)) <= 0:
        return windows
    *earlier, before, last = windows
    kept = len(before.table) - wanted
    if kept < LAST_ROWS:
        table = window_table([before.table, last.table])
        return [*earlier, replace(before, table=table, end=last.end, unfinished=True)]
    table = window_table([before.table[kept:], last.table])
    return [
        *earlier,
        replace(before, table=before.table[:kept]),
        replace(last, first_row=before.first_row + kept, table=table, unfinished=True),
    ]
