"""Decides when a window has waited long enough for its labels."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.label_clock import DAY, LabelClock
from driftkeel.monitor.store.label_feed import recent_delay
from driftkeel.monitor.store.steps import log_step

WAIT_WINDOWS, WAIT_SECONDS = 1000, 30 * DAY  # without `label_wait`, both must pass
TRACKED_WINDOWS = 100  # past their wait, they still count towards the coverage and the slowest label


class LabelCoverage(NamedTuple):
    """How many of a window's rows have a label."""

    window: int
    time: float  # on the label clock
    rows: int
    labelled: int
    awaited: int  # rows with an id and no label


class LabelWaits:
    """Tracks the windows that wait for labels, and logs a step when each is released for analysis.

    Methods that write must be called inside a transaction.
    """

    def __init__(self, catalogue: Catalogue, settings: StreamSettings) -> None:
        self._catalogue, self._settings = catalogue, settings

    def clock(self, end: float | None, age: float) -> float:
        """The time of the next window. Without event time, it is the stream's age."""
        if not self._settings.time:
            return age
        clock = self._catalogue.get("label clock", LabelClock) or LabelClock()
        clock.advance(end)
        self._catalogue.put("label clock", clock)
        return clock.elapsed

    def begin(self, own: LabelCoverage, rows_sealed: int) -> None:
        """Queue a sealed window for analysis: with its labels if enough are in, and otherwise without
        them."""
        self._catalogue.run("INSERT INTO coverage VALUES (?, ?, ?, ?, ?, 1, NULL)", *own)
        self._release(own, rows_sealed, before=own.window)
        whole = self.first_waiting() == own and self._has_enough(own, own)
        if whole:
            self._end(own)
        log_step(self._catalogue, "window" if whole else "pending", rows_sealed, own.window)

    def add(self, labelled: Mapping[int, int], newest: LabelCoverage, rows_sealed: int) -> None:
        """Count these rows of each window as labelled, and release the windows that then have enough."""
        self._catalogue.run_many(
            "UPDATE coverage SET labelled = labelled + min(?2, awaited), awaited = max(awaited - ?2, 0), "
            "delay = ?3 - window_number WHERE window_number = ?1",
            ((window, rows, newest.window) for window, rows in labelled.items()),
        )
        self._release(newest, rows_sealed, before=newest.window + 1)

    def coverage(self) -> float | None:
        """The share of rows with a label, in the waiting windows and the latest of the others."""
        implied = "0" if self._settings.label_default is None else "awaited * (1 - waiting)"
        query = f"SELECT 1.0 * sum(labelled + {implied}) / sum(row_count) FROM coverage"
        share: float | None = self._catalogue.value(query)
        return share

    def first_waiting(self) -> LabelCoverage | None:
        return self._one("WHERE waiting = 1 ORDER BY window_number")

    def newest(self) -> LabelCoverage | None:
        return self._one("ORDER BY window_number DESC")

    def _release(self, newest: LabelCoverage, rows_sealed: int, before: int) -> None:
        while (first := self.first_waiting()) and first.window < before and self._has_enough(first, newest):
            self._end(first)
            log_step(self._catalogue, "release", rows_sealed, first.window)

    def _has_enough(self, own: LabelCoverage, newest: LabelCoverage) -> bool:
        if not own.awaited or self._has_waited(own, newest):
            return True
        if self._settings.label_default is not None:
            return False
        share = own.labelled / (own.labelled + own.awaited)
        if share >= self._settings.label_coverage:
            return True
        if not share or share < self._usual_share() / 2:
            return False
        # The rest may never come: wait twice as long as the slowest recent label took.
        delay = self._catalogue.value("SELECT max(delay) FROM coverage")
        return bool(delay is None or newest.window - own.window > 2 * (delay + 1))

    def _usual_share(self) -> float:
        share = "1.0 * sum(labelled) / sum(labelled + awaited)"
        return self._catalogue.value(f"SELECT {share} FROM coverage WHERE waiting = 0 AND labelled") or 1.0

    def _has_waited(self, own: LabelCoverage, newest: LabelCoverage) -> bool:
        wait, windows, seconds = self._settings.label_wait, newest.window - own.window, newest.time - own.time
        if isinstance(wait, timedelta):
            return seconds >= wait.total_seconds()
        if wait is not None:
            return windows >= wait
        long = windows >= WAIT_WINDOWS and seconds >= WAIT_SECONDS
        return long and windows >= 2 * (recent_delay(self._catalogue) or 0)

    def _end(self, own: LabelCoverage) -> None:
        self._catalogue.run("UPDATE coverage SET waiting = 0 WHERE window_number = ?", own.window)
        self._catalogue.run("DELETE FROM coverage WHERE window_number <= ?", own.window - TRACKED_WINDOWS)

    def _one(self, choice: str) -> LabelCoverage | None:
        columns = "window_number, end_time, row_count, labelled, awaited"
        rows = self._catalogue.run(f"SELECT {columns} FROM coverage {choice} LIMIT 1")
        return LabelCoverage(*rows[0]) if rows else None
