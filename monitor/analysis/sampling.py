"""Bounded, seeded samples of a stream's rows: of all its history, and of its recent windows."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset
from driftkeel.core.layout import Layout
from driftkeel.core.window_summary import WindowSummary

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 2000, 256, 500_000
SampleName = Literal["history", "recent"]


@dataclass
class Samples:
    """Each row of the stream draws a lot, and the history's sample is the rows with the lowest."""

    parts: list[Floats] = field(default_factory=list)  # columns by rows
    lots: list[Floats] = field(default_factory=list)
    highest: float = 1.0
    recent: list[Floats] = field(default_factory=list)
    recent_rows: int = 0

    def add(self, summary: WindowSummary) -> None:
        sample, most = summary.sample, _most_rows(len(summary.sample))
        self.recent.append(sample)
        self.recent_rows += sample.shape[1]
        while self.recent_rows - self.recent[0].shape[1] >= most:
            self.recent_rows -= self.recent.pop(0).shape[1]
        # The lowest of n uniform lots are about 1/n apart, and the window's rows come in random order.
        offset = summary.start.window * (5**0.5 - 1) / 2 % 1
        lots = (np.arange(sample.shape[1]) + offset) / (summary.end.row - summary.start.row)
        if drawn := int(np.searchsorted(lots, self.highest)):
            self.parts.append(sample[:, :drawn].copy())
            self.lots.append(lots[:drawn])
            if len(self.parts) > 64 or sum(map(len, self.lots)) > 2 * most:
                self.parts, self.lots = ([part] for part in self._lowest(len(sample)))
                self.highest = float(self.lots[0][-1]) if len(self.lots[0]) == most else self.highest

    def _lowest(self, width: int) -> tuple[Floats, Floats]:
        lots = np.concatenate(self.lots)
        kept = np.argsort(lots, kind="stable")[: _most_rows(width)]
        return _side_by_side(self.parts, width)[:, kept], lots[kept]

    def column(self, column: int) -> tuple[Floats, Floats]:
        """A column's sampled values: over the history, and in the last three windows."""
        history, recent = (
            np.concatenate([np.empty(0), *(part[column] for part in parts if column < len(part))])
            for parts in (self.parts, self.recent[-3:])
        )
        return history, recent

    def forget(self, column: int) -> None:
        self.recent = [part.copy() for part in self.recent]  # the windows' summaries hold them too
        for part in self.parts + self.recent:
            part[column : column + 1] = np.nan

    def datasets(self, layout: Layout, features: Ints, labelled: bool) -> dict[SampleName, Dataset]:
        if not self.parts or not len(features):
            return {}
        width = len(layout.codings)
        samples: dict[SampleName, Floats] = {
            "history": self._lowest(width)[0],
            "recent": _side_by_side(self.recent, width),
        }
        return {name: _dataset(sample, layout, features, labelled) for name, sample in samples.items()}


def _most_rows(width: int) -> int:
    return min(max(MOST_CELLS // width, FEWEST_ROWS), MOST_ROWS)


def _side_by_side(parts: list[Floats], width: int) -> Floats:
    """Columns that came later are missing in the earlier parts."""
    padded = (np.vstack([part, np.full((width - len(part), part.shape[1]), np.nan)]) for part in parts)
    return np.hstack(list(padded))


def _dataset(sample: Floats, layout: Layout, features: Ints, labelled: bool) -> Dataset:
    outcome = layout.outcome(labelled)
    codings = [layout.codings[index] for index in features]
    names, categorical = tuple(c.name for c in codings), np.array([c.categorical for c in codings])
    if outcome is None:
        return Dataset(names, sample[features].T, categorical, np.full(sample.shape[1], np.nan), "none")
    y = sample[outcome.index]
    if outcome.coding.categorical:
        y = np.minimum(y, 1 if outcome.task == "binary" else outcome.class_count - 1)
    return Dataset(names, sample[features].T, categorical, y, outcome.task)
