"""Each statistic's past values, in bounded space."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.detection.cycles import WEEK

MOST_WINDOWS, FEWEST_WINDOWS, MOST_CELLS = 640, 192, 3_000_000
UNTHINNED = 128
KEPT_SECONDS = 3.2 * WEEK


@dataclass
class Record:
    """Windows by statistics, oldest first. The arrays have spare room after the first `size` windows."""

    size: int = 0
    numbers: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    clocks: Floats = field(default_factory=lambda: np.zeros(0))
    values: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    rows: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # 0 where there was nothing to measure
    suspect: Mask = field(default_factory=lambda: np.zeros((0, 0), np.bool_))  # kept out of the baseline

    def append(self, number: int, clock: float, measured: Floats, timed: bool) -> None:
        if self.size == len(self.numbers):
            self._make_room(timed)
        at, self.size = self.size, self.size + 1
        self.numbers[at], self.clocks[at], self.suspect[at] = number, clock, False
        self.values[at], self.rows[at] = measured

    def last(self, windows: int) -> slice:
        return slice(max(self.size - windows, 0), self.size)

    def since(self, number: int) -> slice:
        return slice(int(np.searchsorted(self.numbers[: self.size], number)), self.size)

    def rearrange(self, sources: Ints) -> None:
        """Statistic i takes the past of `sources[i]`, or none where that is -1."""
        self.values, self.rows, self.suspect = (
            carried(array, sources, 0) for array in (self.values, self.rows, self.suspect)
        )

    def _make_room(self, timed: bool) -> None:
        most = min(max(MOST_CELLS // max(self.values.shape[1], 1), FEWEST_WINDOWS), MOST_WINDOWS)
        kept = np.arange(self.size) if self.size < most else self._worth_keeping(most * 7 // 8, timed)
        room = min(2 * len(kept) + 16, most)
        self.numbers, self.clocks = _resized(self.numbers, kept, room), _resized(self.clocks, kept, room)
        self.values, self.rows = _resized(self.values, kept, room), _resized(self.rows, kept, room)
        self.suspect, self.size = _resized(self.suspect, kept, room), len(kept)

    def _worth_keeping(self, count: int, timed: bool) -> Ints:
        """The newest windows. If those would not hold a weekly cycle, older ones are thinned instead."""
        newest = np.arange(self.size - count, self.size)
        horizon = self.clocks[self.size - 1] - KEPT_SECONDS
        if not timed or self.clocks[newest[0]] <= horizon:
            return newest
        older = np.flatnonzero(self.clocks[: self.size - UNTHINNED] > horizon)
        # A window's lot is fixed by its number, so those kept are an even sample of all that came.
        lots = self.numbers[older] * (5**0.5 - 1) / 2 % 1
        return np.append(np.sort(older[np.argsort(lots)[: count - UNTHINNED]]), newest[-UNTHINNED:])


def _resized(array: np.ndarray, kept: Ints, room: int) -> np.ndarray:
    resized = np.zeros((room, *array.shape[1:]), array.dtype)
    resized[: len(kept)] = array[kept]
    return resized


def carried(array: np.ndarray, sources: Ints, blank: float) -> np.ndarray:
    """`array` with its last axis taken from `sources`, and `blank` where that is -1."""
    moved = np.full((*array.shape[:-1], len(sources)), blank, array.dtype)
    moved[..., sources >= 0] = array[..., sources[sources >= 0]]
    return moved
