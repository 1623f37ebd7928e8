"""A window's labelled predictions as sums, which merge by addition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.performance.task import LARGEST, Task

# Each row gives up to four terms, and `moments` has the sums of their powers 0, 1 and 2.
BRIER, LOG_LOSS, RESIDUAL, BERNOULLI = 0, 1, 2, 3  # with probabilities. The last is p(1 - p)
SQUARED, ABSOLUTE = 0, 1  # in regression, where RESIDUAL is the prediction less the target
TERMS = 4
RELIABILITY_BINS = 10
EPSILON = float(np.finfo(np.float64).eps)  # probabilities are clipped as scikit-learn's log loss does


@dataclass(frozen=True)
class PerformanceSummary:
    """With segments, every array has a first axis for them."""

    moments: Floats  # terms by powers
    counts: Floats  # classes by score bins for two classes, true by predicted class for more
    reliability: Floats  # for each tenth of the probability: rows, and the sum and squares of residuals

    def __add__(self, other: "PerformanceSummary") -> "PerformanceSummary":
        return PerformanceSummary(
            self.moments + other.moments, self.counts + other.counts, self.reliability + other.reliability
        )

    def __sub__(self, other: "PerformanceSummary") -> "PerformanceSummary":
        return PerformanceSummary(
            self.moments - other.moments, self.counts - other.counts, self.reliability - other.reliability
        )

    @staticmethod
    def joined(parts: Sequence["PerformanceSummary"]) -> "PerformanceSummary":
        """The segments of all the parts, one after another."""
        arrays = zip(*((part.moments, part.counts, part.reliability) for part in parts), strict=True)
        return PerformanceSummary(*map(np.concatenate, arrays))

    def __getitem__(self, segment: int | slice) -> "PerformanceSummary":
        return PerformanceSummary(self.moments[segment], self.counts[segment], self.reliability[segment])

    @property
    def rows(self) -> Floats:
        """Those with both a prediction and a label."""
        return self.moments[..., 0, 0]


def total(summaries: Iterable[PerformanceSummary]) -> PerformanceSummary:
    return reduce(add, summaries)


@lru_cache(maxsize=256)
def score_edges(task: Task) -> Floats:
    """The lower edges of all bins but the first: even in log odds, and finer where the scores were."""
    return np.unique(
        np.concatenate([1 / (1 + np.exp(np.linspace(-12, 12, task.grid))), task.cuts, [task.threshold]])
    )


def summarise(task: Task, prediction: Floats, target: Floats) -> PerformanceSummary:
    return summarise_segments(task, prediction, target, np.zeros(len(target), np.int64), 1)[0]


def summarise_segments(
    task: Task, prediction: Floats, target: Floats, segments: Ints, count: int
) -> PerformanceSummary:
    """A summary for each of `count` segments. Rows of any other segment, or class, are left out."""
    shape = (len(target), task.classes) if task.kind == "multiclass" else (len(target),)
    if prediction.shape != shape or len(segments) != len(target):
        raise ValueError(f"Expected predictions of shape {shape} and a segment for each row.")
    edges = score_edges(task)
    cells = (2, len(edges) + 1) if task.kind == "binary" else (task.classes, task.classes)
    bins = RELIABILITY_BINS if task.kind in ("binary", "multiclass") else 0
    sums = np.zeros((count, TERMS, 3)), np.zeros((count, *cells)), np.zeros((count, bins, 3))
    # One layout, so that each kernel is compiled once.
    prediction, target = (np.require(side, np.float64, ["C", "W"]) for side in (prediction, target))
    rows = prediction, target, np.require(segments, np.int64, ["C", "W"])
    if task.kind == "binary":
        _binary(*rows, edges, *sums)
    elif task.kind == "multiclass":
        _multiclass(*rows, *sums)
    elif task.kind == "labels":
        _labels(*rows, *sums[:2])
    else:
        _regression(*rows, sums[0])
    return PerformanceSummary(*sums)


@kernel
def _add(sums: Floats, segment: int, cell: int, value: float) -> None:
    sums[segment, cell, 0] += 1.0
    sums[segment, cell, 1] += value
    sums[segment, cell, 2] += value * value


@kernel
def _tenth(probability: float) -> int:
    """Bins are closed above, as those of scikit-learn's calibration curve are."""
    return min(max(int(np.ceil(probability * RELIABILITY_BINS)) - 1, 0), RELIABILITY_BINS - 1)


@kernel
def _binary(
    prediction: Floats,
    target: Floats,
    segments: Ints,
    edges: Floats,
    moments: Floats,
    counts: Floats,
    reliability: Floats,
) -> None:
    for row in range(len(target)):
        p, y, segment = prediction[row], target[row], segments[row]
        if not (0 <= p <= 1 and (y == 0 or y == 1) and 0 <= segment < len(moments)):
            continue
        _add(moments, segment, BRIER, (y - p) ** 2)
        _add(moments, segment, LOG_LOSS, -np.log(max(p if y else 1 - p, EPSILON)))
        _add(moments, segment, RESIDUAL, y - p)
        _add(moments, segment, BERNOULLI, p * (1 - p))
        _add(reliability, segment, _tenth(p), y - p)
        below, span = 0, len(edges)
        while span > 1:  # a binary search with no branch to mispredict
            below += span // 2 * (edges[below + span // 2] <= p)
            span -= span // 2
        counts[segment, int(y), below + (edges[below] <= p)] += 1.0


@kernel
def _multiclass(
    prediction: Floats, target: Floats, segments: Ints, moments: Floats, counts: Floats, reliability: Floats
) -> None:
    for row in range(len(target)):
        p, segment = prediction[row], segments[row]
        squares = 0.0
        for each in p:
            squares += each * each
        if not (np.isfinite(squares) and 0 <= target[row] < len(p) and 0 <= segment < len(moments)):
            continue
        y, top = int(target[row]), np.argmax(p)
        _add(moments, segment, BRIER, squares + 1 - 2 * p[y])
        _add(moments, segment, LOG_LOSS, -np.log(max(p[y], EPSILON)))
        _add(moments, segment, RESIDUAL, (y == top) - p[top])
        _add(moments, segment, BERNOULLI, p[top] * (1 - p[top]))
        _add(reliability, segment, _tenth(p[top]), (y == top) - p[top])
        counts[segment, y, top] += 1.0


@kernel
def _labels(prediction: Floats, target: Floats, segments: Ints, moments: Floats, counts: Floats) -> None:
    for row in range(len(target)):
        guess, y, segment, classes = prediction[row], target[row], segments[row], counts.shape[1]
        if 0 <= guess < classes and 0 <= y < classes and 0 <= segment < len(moments):
            _add(moments, segment, 0, 1.0 * (guess != y))
            counts[segment, int(y), int(guess)] += 1.0


@kernel
def _regression(prediction: Floats, target: Floats, segments: Ints, moments: Floats) -> None:
    for row in range(len(target)):
        segment = segments[row]
        if np.isfinite(prediction[row]) and np.isfinite(target[row]) and 0 <= segment < len(moments):
            error = min(max(prediction[row] - target[row], -LARGEST), LARGEST)
            _add(moments, segment, SQUARED, error * error)
            _add(moments, segment, ABSOLUTE, abs(error))
            _add(moments, segment, RESIDUAL, error)
