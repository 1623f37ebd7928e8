"""A lane's last few summaries, from which an incident's before and after are told."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.coding import MISSING
from driftkeel.core.detection.digest import Glimpse, Moment
from driftkeel.core.detection.statistic import Names, Sight

MOST_WINDOWS, FEWEST_WINDOWS, MOST_CELLS = 72, 24, 8_000_000
WILD = 50  # a window's mean square, as a multiple of the median


@dataclass
class Glimpses:
    kept: list[Glimpse] = field(default_factory=list)
    binned_from: dict[int, int] = field(default_factory=dict)  # by column: the window since its bins stand

    def __len__(self) -> int:
        return len(self.kept)

    def add(self, glimpse: Glimpse) -> None:
        self.kept.append(glimpse)
        del self.kept[: -min(max(MOST_CELLS // glimpse.summary.counts.size, FEWEST_WINDOWS), MOST_WINDOWS)]

    @property
    def windows(self) -> list[int]:
        return [glimpse.start.window for glimpse in self.kept]

    def moment(self, window: int) -> Moment:
        """The start of this window, or of the nearest that is kept. The reference has no moments."""
        starts = [glimpse.start for glimpse in self.kept]
        return next((start for start in starts if start.window >= max(window, 0)), starts[-1])

    def sight(self, column: int, windows: Collection[int], tamed: bool = False) -> Sight:
        """A column over those of `windows` that are kept. `tamed` leaves out any with wild values."""
        first = self.binned_from.get(column, self.kept[0].start.window)
        chosen = [g for g in self.kept if g.start.window >= first and g.start.window in windows]
        shape = self.kept[-1].summary.counts.shape[1:]
        tables = np.array([g.summary.counts[column] for g in chosen]).reshape(-1, *shape)
        moments = np.array([g.summary.moments[column] for g in chosen]).reshape(-1, shape[1], 2).sum(axis=1)
        if tamed and len(chosen) > 2:
            squares = moments[:, 1] / np.maximum(tables[:, :MISSING].sum(axis=(1, 2)), 1)
            ordinary = squares <= (WILD * np.median(squares) or np.inf)
            tables, moments = tables[ordinary], moments[ordinary]
        named = [glimpse.names[column] for glimpse in chosen if column in glimpse.names]
        names = Names(_commonest(each.new for each in named), _commonest(each.new_or_rare for each in named))
        return Sight(tables.sum(axis=0), moments.sum(axis=0), names)


def _commonest(lists: Iterable[list[str]]) -> list[str]:
    return [name for name, _ in Counter(name for names in lists for name in names).most_common(3)]
