"""A bounded record of the model: its measured series, and sampled rows to estimate from."""

from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Mask
from driftkeel.core.checks.model_reader import ModelReader
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.model_report import Interval, PerformancePoint
from driftkeel.core.performance.intervals import Figure, figures
from driftkeel.core.performance.model import Model, SampledRows
from driftkeel.core.performance.relation import Relation
from driftkeel.core.performance.samples import KEPT_WINDOWS, WindowSample
from driftkeel.core.performance.summary import PerformanceSummary, summarise
from driftkeel.core.performance.task import Task, present
from driftkeel.core.window import Moment, Window, row_range

MOST_POINTS, FEWEST_POINTS, SERIES_CELLS = 400, 32, 400_000
COMPLETE = 0.9  # of the usual share of rows with a label, from which a window awaits no more


def intervals(found: dict[str, Figure]) -> dict[str, Interval]:
    return {name: Interval(float(f.value), float(f.low), float(f.high)) for name, f in found.items()}


@dataclass(frozen=True)
class Stretch:
    """Consecutive labelled windows."""

    start: Moment
    end: Moment
    summary: PerformanceSummary

    def point(self, task: Task) -> PerformancePoint:
        start, end, metrics = self.start, self.end, intervals(figures(task, self.summary))
        return PerformancePoint(
            start.window, end.window, row_range(start, end), int(self.summary.rows), metrics
        )


@dataclass(frozen=True)
class SampledWindow:
    start: Moment
    end: Moment
    labelled: float  # the share of its rows
    rows: SampledRows

    def read(self, relation: Relation, inputs: list[int]) -> WindowSample:
        own, size = self.rows, self.rows.predictions.num_rows
        places = {column: at for at, column in enumerate(own.columns.tolist())}
        padded = np.vstack([own.features, np.full((1, size), np.nan)])
        outputs = dict(zip(own.predictions.column_names, own.predictions.columns, strict=True))
        features = padded[[places.get(column, -1) for column in inputs]]
        return WindowSample(features, *relation.read(outputs, own.target[0]), self.end.row - self.start.row)


@dataclass(frozen=True)
class Evidence:
    """Samples of the labelled windows and of the rows that await labels, each beside its window."""

    labelled: list[tuple[SampledWindow, WindowSample]]
    unlabelled: list[tuple[SampledWindow, WindowSample]]
    inputs: list[int]
    categorical: Mask


@dataclass
class ModelHistory:
    series: list[Stretch] = field(default_factory=list)  # under the layout's model
    earlier: list[PerformancePoint] = field(default_factory=list)  # under those before it
    labelled: list[SampledWindow] = field(default_factory=list)
    unlabelled: list[SampledWindow] = field(default_factory=list)  # those after the last of `labelled`

    def add(self, window: WindowSummary) -> None:
        if window.model is None:
            return
        if window.model.scored:
            self.extend(Stretch(window.start, window.end, window.model.scored.whole))
        if window.model.sample is None:
            return
        sampled = SampledWindow(
            window.start, window.end, window.model.labels / window.rows, window.model.sample
        )
        if self.labelled and window.start.window <= self.labelled[-1].start.window:
            return
        if sampled.labelled:
            self.labelled = [*self.labelled, sampled][-KEPT_WINDOWS:]
            self.unlabelled = [each for each in self.unlabelled if each.start.window > window.start.window]
        elif not self.unlabelled or window.start.window > self.unlabelled[-1].start.window:
            self.unlabelled = [*self.unlabelled, sampled][-KEPT_WINDOWS:]

    def extend(self, stretch: Stretch) -> None:
        """When there are too many, the two shortest neighbours in the older half become one."""
        series = self.series
        if stretch.start.window < 0 or not stretch.summary.rows:
            return
        series.append(stretch)
        most = min(max(SERIES_CELLS // (stretch.summary.counts.size + 1), FEWEST_POINTS), MOST_POINTS)
        if len(series) > most:
            at = min(range(most // 2), key=lambda at: series[at + 1].end.window - series[at].start.window)
            first, second = series[at : at + 2]
            series[at : at + 2] = [Stretch(first.start, second.end, first.summary + second.summary)]

    def extend_with(self, windows: list[Window], reader: ModelReader, model: Model) -> None:
        """Take the windows that the model was learnt from."""
        for window in windows:
            if (target := reader.column(window.table, reader.target)) is not None:
                start = Moment(window.number, window.first_row, window.start)
                end = Moment(window.number + 1, window.first_row + len(target), window.end)
                rows = model.relation.read(reader.outputs(window.table), target)
                self.extend(Stretch(start, end, summarise(model.task, *rows)))

    def retire(self, model: Model) -> None:
        """Keep only the figures of the series, whose summaries will not merge with the next model's."""
        self.earlier += [stretch.point(model.task) for stretch in self.series]
        self.earlier, self.series = self.earlier[-MOST_POINTS // 2 :], []

    def forget(self, columns: list[int]) -> None:
        """These have new bins, and so their categories new numbers."""
        for window in self.labelled + self.unlabelled:
            window.rows.features[np.isin(window.rows.columns, columns)] = np.nan

    @property
    def awaiting(self) -> list[SampledWindow]:
        """The newest windows, as far back as they lack labels that windows usually have."""
        usual = np.median([each.labelled for each in self.labelled]) if self.labelled else 0.0
        first = len(self.labelled)
        while first and self.labelled[first - 1].labelled < COMPLETE * usual:
            first -= 1
        return (self.labelled[first:] + self.unlabelled)[-KEPT_WINDOWS:]

    def evidence(self, layout: Layout, relation: Relation) -> Evidence:
        def read(windows: list[SampledWindow], labelled: bool) -> list[tuple[SampledWindow, WindowSample]]:
            samples = (window.read(relation, layout.model_inputs) for window in windows)
            kept = (s.where(present(s.prediction) & (present(s.target) == labelled)) for s in samples)
            return [(window, sample) for window, sample in zip(windows, kept, strict=True) if len(sample)]

        inputs = layout.model_inputs
        return Evidence(
            read(self.labelled, True), read(self.awaiting, False), inputs, layout.is_categorical[inputs]
        )
