"""What is learnt of a stream's model, and what is kept of it from each window."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftkeel.core.arrays import Ints
from driftkeel.core.performance.metrics import Measurement, measure
from driftkeel.core.performance.relation import Relation
from driftkeel.core.performance.summary import PerformanceSummary
from driftkeel.core.performance.task import Task

SEGMENT_CELLS = 16_384  # of the counts of all segments in one window


@dataclass(frozen=True)
class Model:
    number: int  # summaries merge only under one number
    relation: Relation
    baseline: PerformanceSummary  # of the first labelled rows, on the coarse task

    @property
    def task(self) -> Task:
        return self.relation.task

    @cached_property
    def coarse(self) -> Task:
        return self.task.coarse()

    @property
    def most_segments(self) -> int:
        return SEGMENT_CELLS // max(self.baseline.counts.size, 1)

    @cached_property
    def usual(self) -> dict[str, Measurement]:
        return measure(self.coarse, self.baseline)


@dataclass(frozen=True)
class SampledRows:
    """Some of a window's rows, in order. The model's columns are kept as they came, since how to read them
    may be learnt only later."""

    columns: Ints  # the features' places in the layout
    features: NDArray[np.float32]  # those by rows
    predictions: pa.Table
    target: pa.Table  # of one column


@dataclass(frozen=True)
class Scored:
    """A window's rows that have both a prediction and a label."""

    model: int
    whole: PerformanceSummary
    # On the coarse task: the baseline version's rows, those of them that segments are taken from, and each
    # segment's.
    parts: PerformanceSummary
    segments: Ints  # by segment: its column and code
    versions: dict[str, PerformanceSummary] = field(default_factory=dict)  # on the coarse task

    def is_like(self, model: Model, segments: Ints | None = None) -> bool:
        """Whether it merges with summaries that are made now, and if `segments` are given, by those too."""
        return self.model == model.number and (
            segments is None or np.array_equal(self.segments, segments[: model.most_segments])
        )

    @property
    def by_segment(self) -> tuple[PerformanceSummary, PerformanceSummary]:
        """Each segment's rows, and the others."""
        return self.parts[2:], self.parts[1:2] - self.parts[2:]


@dataclass(frozen=True)
class ModelWindow:
    labels: int  # how many rows have one
    versions: dict[str, int]  # the rows of the commonest versions, the commonest first
    sample: SampledRows | None
    scored: Scored | None
