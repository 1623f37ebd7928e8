"""What a stream's report says of its model. Metrics go by their names in `core.performance.metrics`."""

from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from driftkeel.core.incident import RowRange


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class PerformancePoint:
    """The metrics of one window or, further back, of several. They are placed at the rows' event time."""

    from_window: int
    to_window: int
    span: RowRange
    rows: int  # with both a prediction and a label
    metrics: dict[str, Interval]


@dataclass(frozen=True)
class PastEstimate:
    """An estimate made without the labels of these windows, beside what their labels then showed."""

    from_window: int
    to_window: int
    span: RowRange
    estimated: dict[str, float]
    realised: dict[str, float]


@dataclass(frozen=True)
class PerformanceEstimate:
    """For the newest rows that have no label. A metric is None if it is withheld or not of this task."""

    rows: int
    from_window: int
    to_window: int
    span: RowRange
    brier: float | None = None
    auc: float | None = None
    accuracy: float | None = None
    error_rate: float | None = None
    mae: float | None = None
    rmse: float | None = None
    metrics: dict[str, Interval] = field(default_factory=dict)  # the same figures, with their intervals
    withheld: dict[str, str] = field(default_factory=dict)  # the other metrics, each with the reason
    suspect_share: float = 0.0  # of the rows, whose prediction was not relied on
    suspect_columns: list[str] = field(default_factory=list)
    past: list[PastEstimate] = field(default_factory=list)  # oldest first

    def after(self, windows: int) -> "PerformanceEstimate":
        """The same in a stream that had this many windows before."""
        return replace(_later(self, windows), past=[_later(each, windows) for each in self.past])


@dataclass(frozen=True)
class SegmentPerformance:
    """The recent labelled rows in which a column has one value."""

    column: str
    value: str
    rows: int
    share: float  # of the labelled rows
    metrics: dict[str, Interval]
    weak: bool = False  # whether the main metric is clearly worse here than in the other rows


@dataclass(frozen=True)
class VersionPerformance:
    """One version of the model in the recent windows. Versions that run together are measured together."""

    version: str
    first_window: int
    share: float  # of the newest rows
    rows: int  # labelled
    metrics: dict[str, Interval]


@dataclass(frozen=True)
class ModelReport:
    reading: str  # how the prediction is read against the target
    main_metric: str  # auc for a score of two classes, and otherwise the loss
    current: bool = True  # False if labels have stopped, so that the newest measured figures are old
    series: list[PerformancePoint] = field(default_factory=list)  # oldest first
    segments: list[SegmentPerformance] = field(default_factory=list)  # the weakest first
    versions: list[VersionPerformance] = field(default_factory=list)  # the oldest first

    def after(self, windows: int) -> Self:
        """The same in a stream that had this many windows before."""
        versions = [replace(each, first_window=each.first_window + windows) for each in self.versions]
        return replace(self, series=[_later(point, windows) for point in self.series], versions=versions)


Spanned = TypeVar("Spanned", PerformancePoint, PastEstimate, PerformanceEstimate)


def _later(item: Spanned, windows: int) -> Spanned:
    return replace(item, from_window=item.from_window + windows, to_window=item.to_window + windows)


def long_name(metric: str) -> str:
    """As a report's `performance` and the exported metrics have it."""
    return "mean_absolute_error" if metric == "mae" else metric
