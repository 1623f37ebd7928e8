"""The periods in which a stream, or one of its columns, is not judged.

A period is kept as a range of rows. So the wall clock is read once, as rows arrive, and analysing the same
rows again mutes the same windows.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from driftkeel.core.errors import InputError
from driftkeel.core.incident import KINDS
from driftkeel.core.names import require
from driftkeel.core.report import MutedPeriod, StreamReport
from driftkeel.core.window import Window
from driftkeel.monitor.holidays import Holidays
from driftkeel.monitor.pipeline.baselines import StreamProgress
from driftkeel.monitor.pipeline.time_arguments import Moment, Period, to_epoch, to_seconds
from driftkeel.monitor.settings import StreamSettings


@dataclass(frozen=True)
class Mute:
    """A period, and the clocks that end it on reaching its `until`."""

    period: MutedPeriod
    wall_clock: bool = False
    event_time: bool = False


class Mutes:
    """A stream's muted periods. Not thread-safe. `entries` is replaced at each change, and is all that is
    stored."""

    def __init__(self, settings: StreamSettings, entries: Sequence[Mute] = ()) -> None:
        self.entries = list(entries)
        self._settings, self._holidays = settings, Holidays(settings.holidays, settings.timezone)

    def add(
        self,
        column: str | None,
        until: Moment | None,
        duration: Period | None,
        now: StreamProgress,
        columns: Collection[str],
    ) -> MutedPeriod:
        """Mute the rows after `now`, ending any earlier mute of that column. A zero duration only ends it."""
        if (until is None) == (duration is None):
            raise InputError("Say when the mute ends: give either `until` or a duration (`for`).")
        if column is not None and columns:
            column = require(column, columns, "column")
        if until is None:
            mute = Mute(MutedPeriod(column, now.row, until=time.time() + to_seconds(duration, "for")), True)
        else:
            mute = self._until(
                MutedPeriod(column, now.row, until=to_epoch(until, self._settings, "until")), now
            )
        self.entries = [
            _ended(each, now.row) if _running(each) and each.period.column == column else each
            for each in self.entries
        ]
        if _overdue(mute):
            return _ended(mute, now.row).period
        self.entries = [*self.entries, mute]
        return mute.period

    def expire(self, row: int) -> bool:
        """End, after `row` rows, the mutes that the wall clock has passed. True if there were any."""
        if due := any(map(_overdue, self.entries)):
            self.entries = [_ended(each, row) if _overdue(each) else each for each in self.entries]
        return due

    def apply(self, window: Window) -> Window:
        """The window with its muted columns set. The periods that it falls in are extended to it."""
        if not (self.entries or self._settings.holidays):
            return window
        entries, columns = list(self.entries), []
        for index, mute in enumerate(entries):
            if _covers(mute.period, window) and not mute.period.holiday:
                if mute.event_time and (window.start or 0) >= (mute.period.until or 0):
                    entries[index] = _ended(mute, window.first_row) if _running(mute) else mute
                else:
                    entries[index] = replace(mute, period=_reaching(mute.period, window))
                    columns.append(mute.period.column)
        if holiday := self._holidays.of(window):
            entries = _with_holiday(entries, holiday, window)
        self.entries = entries
        named = tuple(column for column in columns if column is not None)
        return replace(window, muted=bool(holiday) or None in columns, muted_columns=named)

    def apply_to_reference(self, windows: Sequence[Window]) -> list[Window]:
        return [replace(window, muted=self._holidays.of(window) is not None) for window in windows]

    def add_to(self, report: StreamReport) -> StreamReport:
        """`report` with the muted periods listed, and the current ones given as reasons in `cannot_judge`."""
        periods, reasons = [mute.period for mute in self.entries], dict(report.cannot_judge)
        for period in periods:
            if period.holiday and period.to_window == report.windows:
                reasons |= dict.fromkeys(KINDS, f"it is a holiday ({period.holiday})")
            elif period.to_row is None:
                end = f"{datetime.fromtimestamp(period.until or 0, UTC):%Y-%m-%d %H:%M} UTC"
                if period.column is None:
                    reasons |= dict.fromkeys(KINDS, f"the stream is muted until {end}")
                else:
                    muted = f"{period.column} is muted until {end}"
                    reasons["distribution"] = "; ".join(filter(None, [reasons.get("distribution"), muted]))
        return replace(report, mutes=periods, cannot_judge=reasons)

    def _until(self, period: MutedPeriod, now: StreamProgress) -> Mute:
        """A mute that ends by the wall clock or by event time, whichever has yet to reach its end."""
        until = period.until or 0
        ahead = bool(self._settings.time) and (now.time is None or now.time < until)
        if until <= time.time() and not ahead:
            raise InputError("until: that time has passed. A mute holds from now on.")
        return Mute(period, wall_clock=until > time.time(), event_time=ahead)


def without_windows(mutes: Sequence[Mute]) -> list[Mute]:
    """The mutes without their window numbers, for a rebuild that cuts the rows into new windows."""
    return [
        replace(mute, period=replace(mute.period, from_window=None, to_window=None))
        for mute in mutes
        if not mute.period.holiday
    ]


def _running(mute: Mute) -> bool:
    return mute.period.to_row is None


def _overdue(mute: Mute) -> bool:
    return mute.wall_clock and _running(mute) and (mute.period.until or 0) <= time.time()


def _ended(mute: Mute, row: int) -> Mute:
    return replace(mute, period=replace(mute.period, to_row=max(row, mute.period.from_row)))


def _covers(period: MutedPeriod, window: Window) -> bool:
    end = window.first_row + len(window.table)
    return max(period.from_row, window.first_row) < (
        end if period.to_row is None else min(period.to_row, end)
    )


def _reaching(period: MutedPeriod, window: Window) -> MutedPeriod:
    first = window.number if period.from_window is None else min(period.from_window, window.number)
    return replace(period, from_window=first, to_window=max(period.to_window or 0, window.number + 1))


def _with_holiday(entries: list[Mute], holiday: str, window: Window) -> list[Mute]:
    known = next(
        (index for index, mute in enumerate(entries) if mute.period.holiday == holiday), len(entries)
    )
    period = (
        entries[known].period if entries[known:] else MutedPeriod(None, window.first_row, holiday=holiday)
    )
    period = replace(period, to_row=max(period.to_row or 0, window.first_row + len(window.table)))
    return [*entries[:known], Mute(_reaching(period, window)), *entries[known + 1 :]]
