"""Bounded, seeded samples of a stream's rows: of all its history, its recent windows and its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary, side_by_side
from driftkeel.core.dataset import Dataset
from driftkeel.core.incident import RowRange
from driftkeel.core.stability.horizon import FEWEST_BASELINE, HORIZON, MOST_BASELINE, STRIDE, Horizon
from driftkeel.core.window import Moment, row_range

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 2000, 256, 500_000
WHOLE = 3  # the newest windows, which keep more rows than a profile takes


@dataclass(frozen=True)
class ProfileSample:
    data: Dataset
    covers: RowRange  # the rows that it is drawn from


@dataclass(frozen=True)
class ProfileInput:
    """What a stream's profile is computed from. It is picklable."""

    history: ProfileSample | None = None
    recent: ProfileSample | None = None
    baseline: list[ProfileSample] = field(default_factory=list)  # one for each window
    moved: list[str] = field(default_factory=list)  # the features whose recent weights have departed


@dataclass
class WindowRows:
    start: Moment
    end: Moment
    values: Floats  # columns by rows


@dataclass
class Samples:
    """Each row of the stream draws a lot, and the history's sample is the rows with the lowest."""

    parts: list[Floats] = field(default_factory=list)  # columns by rows
    lots: list[Floats] = field(default_factory=list)
    highest: float = 1.0
    start: Moment = field(default_factory=lambda: Moment(0, 0, None))
    windows: list[WindowRows] = field(default_factory=list)  # the newest, and those of the baseline

    def add(self, summary: WindowSummary, horizon: Horizon) -> None:
        sample, most = summary.sample, _most_rows(len(summary.sample))
        self.start = self.start if self.parts else summary.start
        self.windows.append(WindowRows(summary.start, summary.end, sample))
        if len(self.windows) > WHOLE:
            self.windows[-WHOLE - 1].values = self.windows[-WHOLE - 1].values[:, : most // HORIZON]
        if len(self.windows) > MOST_BASELINE + HORIZON and summary.end.window % STRIDE == 0:
            needed = {each.start.window for each in horizon.blocks + self.windows[-HORIZON:]}
            self.windows = [window for window in self.windows if window.start.window in needed]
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
        return side_by_side(self.parts, width)[:, kept], lots[kept]

    def column(self, column: int) -> tuple[Floats, Floats]:
        """A column's sampled values: over the history, and in the newest windows."""
        history, recent = (
            np.concatenate([np.empty(0), *(part[column] for part in parts if column < len(part))])
            for parts in (self.parts, [window.values for window in self.windows[-WHOLE:]])
        )
        return history, recent

    def forget(self, column: int) -> None:
        for window in self.windows:
            window.values = window.values.copy()  # it was a view of the window's summary
        for part in self.parts + [window.values for window in self.windows]:
            part[column : column + 1] = np.nan

    def for_profile(self, layout: Layout, features: Ints, horizon: Horizon, moved: list[str]) -> ProfileInput:
        if not self.windows or not len(features):
            return ProfileInput()

        width = len(layout.codings)

        def sample(
            parts: Sequence[WindowRows], each: int | None = _most_rows(width) // HORIZON
        ) -> ProfileSample:
            values = side_by_side([part.values[:, :each] for part in parts], width)
            return ProfileSample(_dataset(values, layout, features), row_range(parts[0].start, parts[-1].end))

        history = WindowRows(self.start, self.windows[-1].end, self._lowest(width)[0])
        columns = set(features.tolist())
        whole = {block.start.window for block in horizon.baseline if columns.isdisjoint(block.unobserved)}
        baseline = [sample([window]) for window in self.windows if window.start.window in whole]
        enough = len(baseline) >= FEWEST_BASELINE
        return ProfileInput(
            sample([history], None), sample(self.windows[-HORIZON:]), baseline * enough, moved
        )


def _most_rows(width: int) -> int:
    return min(max(MOST_CELLS // width, FEWEST_ROWS), MOST_ROWS)


def _dataset(sample: Floats, layout: Layout, features: Ints) -> Dataset:
    outcome = layout.outcome(labelled=True)
    codings = [layout.codings[index] for index in features]
    names, categorical = tuple(c.name for c in codings), np.array([c.categorical for c in codings])
    if outcome is None:
        return Dataset(names, sample[features].T, categorical, np.full(sample.shape[1], np.nan), "none")
    y = sample[outcome.index]
    if outcome.coding.categorical:
        y = np.minimum(y, 1 if outcome.task == "binary" else outcome.class_count - 1)
    return Dataset(names, sample[features].T, categorical, y, outcome.task)
