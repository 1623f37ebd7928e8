"""Cuts a stream's rows into windows. The windows depend on the rows' order, and never on their batches."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.source import Reject
from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.columns.values import as_numbers
from driftkeel.core.errors import InputError
from driftkeel.core.window import Window
from driftkeel.monitor.pipeline.windows.event_clock import HELD, UNSET, EventClock
from driftkeel.monitor.pipeline.windows.row_queue import RowQueue, window_table
from driftkeel.monitor.pipeline.windows.row_times import RowTimes
from driftkeel.monitor.settings import StreamSettings

DAY = 86_400
WEEK = 7 * DAY
FIRST_MONDAY = 4 * DAY
EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class _Calendar:
    """Time windows start at multiples of their width: whole days at local midnight, and weeks on Monday."""

    width: float
    timezone: str

    def local(self, times: Floats) -> Floats:
        if self._follows_zone:
            stamps = pa.array((times * 1e3).astype(np.int64), pa.timestamp("ms", self.timezone))
            times = as_numbers(pc.local_timestamp(stamps).cast(pa.int64())) / 1e3
        return times - self._origin

    def start(self, slot: int) -> float:
        local = slot * self.width + self._origin
        if not self._follows_zone:
            return local
        known = min(max(local, -60e9), 250e9)  # within the years that datetime has
        offset = ZoneInfo(self.timezone).utcoffset(EPOCH + timedelta(seconds=known))
        return local - (offset or timedelta(0)).total_seconds()

    @property
    def _follows_zone(self) -> bool:
        return self.width % DAY == 0 and self.timezone != str(UTC)

    @property
    def _origin(self) -> int:
        return FIRST_MONDAY if self.width % WEEK == 0 else 0


@dataclass(frozen=True)
class WindowerState:
    """With the open rows, all that a Windower knows. It is plain JSON."""

    windows: int
    sealed_rows: int
    proven: dict[str, Any]
    clock: list[int]
    held_times: list[float]
    open_slots: list[tuple[int, int]]  # each with its count of rows
    misplaced_rows: int = 0


class Windower:
    """docs/storage.md states the rule for late, early and out-of-order rows."""

    def __init__(self, settings: StreamSettings) -> None:
        self.windows = 0
        self.sealed_rows = 0
        self.misplaced_rows = 0  # put in another time window than their own
        self._settings = settings
        self._times = RowTimes(settings)
        self._size = settings.window if isinstance(settings.window, int) else 0
        width = settings.window.total_seconds() if isinstance(settings.window, timedelta) else 1.0
        self._calendar = _Calendar(width, settings.timezone)
        self._clock = EventClock(width, settings.lateness.total_seconds(), settings.max_window_rows)
        self._open: defaultdict[int, RowQueue] = defaultdict(RowQueue)
        self._queue = RowQueue()  # rows that have no window yet
        self._queue_times: Floats = np.empty(0)

    @property
    def open_rows(self) -> int:
        return self._queue.count + sum(rows.count for rows in self._open.values())

    def open_time(self) -> float | None:
        """The event time of the latest row that waits for its window to be sealed."""
        rows = self._open[max(self._open)] if self._open else self._queue
        return (
            RowTimes(self._settings, self._times.proven).bounds([rows.pieces[-1]])[0][1]
            if rows.count
            else None
        )

    def add(self, table: pa.Table) -> tuple[list[Window], list[Reject]]:
        """The windows that these rows complete, and the rows that a time window cannot take.

        Raises InputError, and takes no row, if time windows cannot tell how the dates are spelt.
        """
        if not table.num_rows:
            return [], []
        if self._size:
            self._queue.append(table)
            return self._cut(self._queue.count // self._size, self._size), []
        table, times, rejects = self._times.screen(table)
        return self._add_timed(table, self._calendar.local(times)), rejects

    def add_stored(self, table: pa.Table) -> list[Window]:
        """Like `add`, for rows that may have been accepted under other settings, and must all be kept.

        One without a usable time stays with the row before it.
        """
        if self._size or not table.num_rows:
            return self.add(table)[0]
        try:
            times = self._times.read(table)
        except InputError:
            times = np.full(len(table), np.nan)
        usable = np.isfinite(times)
        known = self._calendar.local(times[usable])
        if len(known) < len(times):
            self.misplaced_rows += len(times) - len(known)
            known = np.concatenate([[self._last_time(known)], known])[np.cumsum(usable)]
        return self._add_timed(table, known)

    def open_tables(self) -> list[pa.Table]:
        queues = [rows for _, rows in sorted(self._open.items())]
        return [piece for rows in [*queues, self._queue] for piece in rows.pieces]

    def flush(self) -> list[Window]:
        """Seal every open row. More may be added afterwards."""
        if self._size:
            return self._cut(1, self._queue.count) if self._queue.count else []
        windows: list[Window] = []
        while self._queue.count:
            if self._clock.decide_finally(self._queue_times):
                windows += self._seal_open()
            if self._clock.held:
                self._distribute(np.full(self._queue.count, self._clock.newest))
            windows += self._place()
        self._clock.close()
        return windows + self._seal_open()

    def remove(self, chosen: Callable[[pa.Table], Mask]) -> int:
        """Drop the open rows that `chosen` picks, and return how many they were."""
        before, gone = self.open_rows, self._queue.remove(chosen)
        if not self._size:
            self._queue_times = self._queue_times[~gone]
            self._clock.state[HELD] -= gone[: self._clock.held].sum()
        for slot, rows in list(self._open.items()):
            rows.remove(chosen)
            if not rows.count:
                del self._open[slot]
        return before - self.open_rows

    def dump(self) -> tuple[WindowerState, list[pa.Table]]:
        open_slots = sorted(self._open.items())
        state = WindowerState(
            self.windows,
            self.sealed_rows,
            self._times.proven,
            self._clock.state.tolist(),
            self._queue_times.tolist(),
            [(slot, rows.count) for slot, rows in open_slots],
            self.misplaced_rows,
        )
        return state, self.open_tables()

    def restore(self, state: WindowerState, open_rows: list[pa.Table]) -> None:
        """Carry on from a `dump` that was made under the same settings."""
        self.windows, self.sealed_rows = state.windows, state.sealed_rows
        self.misplaced_rows = state.misplaced_rows
        self._times = RowTimes(self._settings, state.proven)
        self._clock.state[:] = state.clock
        self._queue_times = np.array(state.held_times, np.float64)
        for piece in open_rows:
            self._queue.append(piece)
        for slot, count in state.open_slots:
            for piece in self._queue.take(count):
                self._open[slot].append(piece)

    def _add_timed(self, table: pa.Table, times: Floats) -> list[Window]:
        if table.num_rows:
            self._queue.append(table)
            self._queue_times = np.concatenate([self._queue_times, times])
        return list(self._place())

    def _last_time(self, following: Floats) -> float:
        """That of the latest row or window. At the very start, it is the first of the `following` times."""
        if len(self._queue_times):
            return float(self._queue_times[-1])
        if self._clock.oldest != UNSET:
            return max(self._clock.newest, self._clock.oldest) * self._clock.width
        return float(following[0]) if len(following) else 0.0

    def _cut(self, windows: int, rows: int) -> list[Window]:
        tables = [window_table(self._queue.take(rows)) for _ in range(windows)]
        return [
            self._seal(table, *ends) for table, ends in zip(tables, self._times.bounds(tables), strict=True)
        ]

    def _seal(self, table: pa.Table, start: float | None, end: float | None) -> Window:
        window = Window(self.windows, self.sealed_rows, table, start, end)
        self.windows += 1
        self.sealed_rows += table.num_rows
        return window

    def _place(self) -> Iterator[Window]:
        slots = np.empty(self._queue.count, np.int64)
        while self._queue.count > self._clock.held:
            self._distribute(slots[: self._clock.place(self._queue_times, slots)])
            yield from self._seal_open(before=self._clock.oldest)
            if self._clock.decide(self._queue_times, self.sealed_rows / max(self.windows, 1)):
                yield from self._seal_open()

    def _distribute(self, slots: Ints) -> None:
        """Move rows from the head of the queue to the windows that `slots` names."""
        times, self._queue_times = self._queue_times[: len(slots)], self._queue_times[len(slots) :]
        self.misplaced_rows += int(np.count_nonzero(np.floor(times / self._clock.width) != slots))
        for piece in self._queue.take(len(slots)):
            own, slots = slots[: piece.num_rows], slots[piece.num_rows :]
            if (own == own[0]).all():
                self._open[int(own[0])].append(piece)
                continue
            for slot in np.unique(own).tolist():
                self._open[slot].append(piece.filter(own == slot))

    def _seal_open(self, before: float = np.inf) -> list[Window]:
        start = self._calendar.start
        due = sorted(slot for slot in self._open if slot < before)
        return [
            self._seal(window_table(self._open.pop(slot).pieces), start(slot), start(slot + 1))
            for slot in due
        ]
