"""Measures how long windows have waited for labels, by a clock that wrong timestamps cannot move."""

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

RECENT_WINDOWS = 5
DAY = 86_400
FAR_SECONDS = 366 * DAY


@dataclass
class LabelClock:
    """Adds up the event time that passes from one window's end to the next.

    A jump counts once most of the recent windows agree on it. A jump back, or of over a year, never does.
    """

    elapsed: float = 0.0
    latest: float | None = None  # the last time that was believed
    ends: list[float] = field(default_factory=list)

    def advance(self, end: float | None) -> float:
        if end is None:
            return self.elapsed
        self.ends = ends = [*self.ends, end][-RECENT_WINDOWS:]
        step = median_low([abs(b - a) for a, b in pairwise(ends)] or [0])
        middle = median_low(ends)
        believed = min(max(end, middle - 3 * step), middle + 3 * step)
        if self.latest is None or not -max(DAY, 10 * step) < believed - self.latest < FAR_SECONDS:
            self.latest = believed
        elif believed > self.latest:
            self.elapsed, self.latest = self.elapsed + believed - self.latest, believed
        return self.elapsed
