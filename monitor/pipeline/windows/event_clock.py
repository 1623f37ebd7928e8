"""Gives each row its time window, by a clock that a few wrong timestamps cannot move.

A slot is a time window's number, counted from the epoch. A row is ordinary if its slot is open or
is the one after the newest. Any other row is a stray, and is held back. The next ordinary row puts
the held rows in the newest window. If none comes, the strays are the new normal and the clock moves.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel

FIRST_ROWS = 3  # their median starts the clock
GAP_ROWS = 20  # strays in a row that prove a gap in the stream
RESET_ROWS = 100  # the fewest strays in a row that move the clock back, or far ahead
RESET_WINDOWS = 3  # and as many as this many windows hold on average
FAR_SECONDS, FAR_WINDOWS = 30 * 86_400, 100  # a longer gap than both is far

# Places in the kernel's state.
OLDEST, NEWEST, PROVEN, HELD, FILLED = range(5)
UNSET = 2**62


@dataclass
class EventClock:
    """Callers pass the times of the held rows, followed by those of new ones, in seconds."""

    width: float
    lateness: float
    most_rows: int
    state: Ints = field(default_factory=lambda: np.array([UNSET, -UNSET, -UNSET, 0, 0]))

    @property
    def oldest(self) -> int:
        """Every slot before this one is closed."""
        return int(self.state[OLDEST])

    @property
    def newest(self) -> int:
        return int(self.state[NEWEST])

    @property
    def held(self) -> int:
        return int(self.state[HELD])

    def place(self, times: Floats, slots: Ints) -> int:
        """Fill `slots` until a window closes or a decision is due. Returns how many rows were placed."""
        step = FIRST_ROWS if self.oldest == UNSET else GAP_ROWS
        return _place(times, slots, self.state, self.width, self.lateness, self.most_rows, step)

    def decide(self, times: Floats, typical_rows: float) -> bool:
        """Move the clock if the held rows call for it. True if every open window must be sealed first."""
        if self.state[FILLED] >= self.most_rows:
            self.state[FILLED] = 0
            return True
        if self.oldest == UNSET:
            return self.held >= FIRST_ROWS and self._reset(times)
        if not self.held or self.held % GAP_ROWS or self._cross_gap(times):
            return False
        patience = min(max(RESET_ROWS, RESET_WINDOWS * typical_rows), self.most_rows)
        return self.held >= patience and self._reset(times)

    def decide_finally(self, times: Floats) -> bool:
        """Like `decide` when no more rows are coming. If rows are still held after it, it did nothing."""
        if self.oldest != UNSET and self._cross_gap(times):
            return False
        ahead = self.held >= GAP_ROWS and self._median(times[: self.held]) > self.newest
        return (self.oldest == UNSET or ahead) and self._reset(times)

    def close(self) -> None:
        """All is sealed, with the held rows in the newest. That one may get a second part."""
        if self.oldest != UNSET:
            self.state[[OLDEST, HELD, FILLED]] = self.newest, 0, 0

    def _cross_gap(self, times: Floats) -> bool:
        slot = self._median(times[max(self.held - GAP_ROWS, 0) : self.held])
        if near := self.newest < slot <= self.newest + self._far:
            self.state[[PROVEN, HELD]] = slot, 0
        return near

    def _reset(self, times: Floats) -> bool:
        slots = np.floor(times[: self.held] / self.width)
        median = self._median(times[: self.held])
        first = slots[slots >= median - self._far].min()
        self.state[:] = first, first, median, 0, 0
        return True

    def _median(self, times: Floats) -> int:
        return math.floor(float(np.sort(times)[(len(times) - 1) // 2]) / self.width)

    @property
    def _far(self) -> float:
        return max(FAR_WINDOWS, FAR_SECONDS / self.width)


@kernel
def _place(
    times: Floats, slots: Ints, state: Ints, width: float, lateness: float, most_rows: int, step: int
) -> int:
    placed = 0
    for row in range(state[HELD], len(times)):
        slot = math.floor(times[row] / width)
        if slot < state[OLDEST] or slot > max(state[NEWEST] + 1, state[PROVEN]):
            state[HELD] += 1
            if state[HELD] % step == 0:
                break
            continue
        state[NEWEST] = max(state[NEWEST], slot)
        for stray in range(placed, row):
            slots[stray] = state[NEWEST]
        state[FILLED] += state[HELD]
        state[HELD] = 0
        oldest = math.floor((times[row] - lateness) / width)
        if oldest > state[OLDEST]:
            # Stopping short of this row lets an ordered table be cut without a copy.
            state[OLDEST], state[FILLED] = oldest, 0
            return row
        slots[row] = slot
        placed = row + 1
        state[FILLED] += 1
        if state[FILLED] >= most_rows:
            break
    return placed
