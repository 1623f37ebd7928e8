"""Metrics and their sampling variances, from summaries. Every function works on all segments at once.

Variances take rows as independent. Each includes one imagined bad row, so that a small window that
happens to hold no mistake does not seem certain.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.performance.summary import (
    ABSOLUTE,
    BERNOULLI,
    BRIER,
    LOG_LOSS,
    RESIDUAL,
    SQUARED,
    PerformanceSummary,
    score_edges,
)
from driftkeel.core.performance.task import Task


@dataclass(frozen=True)
class Measurement:
    """The value is NaN where the metric is undefined, as AUC is without both classes."""

    value: Floats
    variance: Floats
    count: Floats  # what the variance falls with: rows, or positives for recall


def _mean(sums: Floats, bad_row: float | Floats = 0.0) -> Measurement:
    """From the sums of a term's powers 0, 1 and 2. `bad_row` is the imagined row's term."""
    rows, total, squares = sums[..., 0], sums[..., 1], sums[..., 2]
    scatter = np.maximum(squares - total**2 / rows, 0.0) + bad_row**2
    return Measurement(total / rows, scatter / (rows * (rows if np.any(bad_row) else rows - 1)), rows)


def _share(hits: Floats, trials: Floats) -> Measurement:
    """With the variance p(1 - p) / trials, at p = (hits + 1) / (trials + 2)."""
    smoothed = (hits + 1) / (trials + 2)
    return Measurement(hits / trials, smoothed * (1 - smoothed) / trials, trials)


def placements(counts: Floats) -> Floats:
    """For each score bin, the share of these rows that lie below it. Ties count half."""
    return np.asarray((np.cumsum(counts, axis=-1) - counts / 2) / counts.sum(axis=-1, keepdims=True))


def _auc(_: Task, summary: PerformanceSummary) -> Measurement:
    """P(a positive's score > a negative's) + P(they share a bin) / 2.

    The variance is that of each class's placements among the other, over its count (DeLong, DeLong and
    Clarke-Pearson, Biometrics 1988).
    """
    sizes, below = summary.counts.sum(axis=-1), placements(summary.counts)
    wins = np.stack([1 - below[..., 1, :], below[..., 0, :]], axis=-2)
    auc = (summary.counts[..., 1, :] * wins[..., 1, :]).sum(axis=-1) / sizes[..., 1]
    scatter = (summary.counts * (wins - auc[..., None, None]) ** 2).sum(axis=-1) + 0.25
    return Measurement(auc, (scatter / sizes**2).sum(axis=-1), 1 / (1 / sizes).sum(axis=-1))


def _average_precision(_: Task, summary: PerformanceSummary) -> Measurement:
    """The mean, over positives, of the precision at their bin, with the delta method's variance."""
    negatives, positives = summary.counts[..., 0, :], summary.counts[..., 1, :]
    false, true = (np.cumsum(side[..., ::-1], axis=-1)[..., ::-1] for side in (negatives, positives))
    flagged, total = np.maximum(false + true, 1), positives.sum(axis=-1)
    value = (positives * true / flagged).sum(axis=-1) / total
    up = true / flagged - value[..., None] + np.cumsum(positives * false / flagged**2, axis=-1)
    down = np.cumsum(positives * true / flagged**2, axis=-1)
    return Measurement(
        value, ((positives * up**2 + negatives * down**2).sum(axis=-1) + 0.25) / total**2, total
    )


def _confusion(task: Task, summary: PerformanceSummary) -> Floats:
    if task.kind != "binary":
        return summary.counts
    first_flagged = int(np.searchsorted(score_edges(task), task.threshold)) + 1
    return np.add.reduceat(summary.counts, [0, first_flagged], axis=-1)


def _precision(task: Task, summary: PerformanceSummary) -> Measurement:
    flagged = _confusion(task, summary)[..., :, 1]
    return _share(flagged[..., 1], flagged.sum(axis=-1))


def _recall(task: Task, summary: PerformanceSummary) -> Measurement:
    positives = _confusion(task, summary)[..., 1, :]
    return _share(positives[..., 1], positives.sum(axis=-1))


def _accuracy(task: Task, summary: PerformanceSummary) -> Measurement:
    return _share(np.trace(_confusion(task, summary), axis1=-2, axis2=-1), summary.rows)


def _error_rate(task: Task, summary: PerformanceSummary) -> Measurement:
    accuracy = _accuracy(task, summary)
    return replace(accuracy, value=1 - accuracy.value)


def _macro_f1(task: Task, summary: PerformanceSummary) -> Measurement:
    """The mean of 2TP / (2TP + FP + FN) over the classes that occur or are predicted, with the delta method's
    variance."""
    confusion = _confusion(task, summary)
    hits, sizes = np.diagonal(confusion, axis1=-2, axis2=-1), confusion.sum(axis=-1) + confusion.sum(axis=-2)
    classes, inverse = np.count_nonzero(sizes, axis=-1), (sizes > 0) / np.maximum(sizes, 1)
    f1 = 2 * hits * inverse
    slopes = 2 * inverse[..., None] * np.eye(hits.shape[-1]) - (f1 * inverse)[..., None]
    slopes -= (f1 * inverse)[..., None, :]
    scatter = (confusion * slopes**2).sum(axis=(-2, -1)) + ((2 * inverse) ** 2).sum(axis=-1)
    return Measurement(f1.sum(axis=-1) / classes, scatter / classes**2, summary.rows)


def _calibration(_: Task, summary: PerformanceSummary) -> Measurement:
    """The share that came true less the mean probability. It varies at least as a calibrated model's."""
    gap = _mean(summary.moments[..., RESIDUAL, :], 1.0)
    return replace(gap, variance=np.maximum(gap.variance, summary.moments[..., BERNOULLI, 1] / gap.count**2))


def _ece(task: Task, summary: PerformanceSummary) -> Measurement:
    """The sum over ten equal bins of |hits - probabilities|, over the rows (Naeini et al., AAAI 2015)."""
    gaps = np.abs(summary.reliability[..., 1]).sum(axis=-1)
    return replace(_calibration(task, summary), value=gaps / summary.rows)


def _rmse(_: Task, summary: PerformanceSummary) -> Measurement:
    """By the delta method, its variance is var(MSE) / (4 MSE)."""
    squared = _mean(summary.moments[..., SQUARED, :])
    variance = squared.variance / np.maximum(4 * squared.value, np.finfo(float).tiny)
    return Measurement(np.sqrt(squared.value), variance, squared.count)


@dataclass(frozen=True)
class Metric:
    label: str
    worse: int  # 1 if a rise is bad, -1 if a fall is, 0 if the best value is 0
    bounds: tuple[float, float]
    measure: Callable[[Task, PerformanceSummary], Measurement]


SHARE, POSITIVE, SIGNED = (0.0, 1.0), (0.0, np.inf), (-np.inf, np.inf)
METRICS = {
    "auc": Metric("ROC AUC", -1, SHARE, _auc),
    "average_precision": Metric("average precision", -1, SHARE, _average_precision),
    "brier": Metric("Brier score", 1, POSITIVE, lambda _, s: _mean(s.moments[..., BRIER, :], 1.0)),
    "log_loss": Metric(
        "log loss", 1, POSITIVE, lambda _, s: _mean(s.moments[..., LOG_LOSS, :], np.log(s.rows + 2))
    ),
    "calibration": Metric("calibration gap", 0, SIGNED, _calibration),
    "ece": Metric("expected calibration error", 1, POSITIVE, _ece),
    "precision": Metric("precision", -1, SHARE, _precision),
    "recall": Metric("recall", -1, SHARE, _recall),
    "accuracy": Metric("accuracy", -1, SHARE, _accuracy),
    "error_rate": Metric("error rate", 1, SHARE, _error_rate),
    "macro_f1": Metric("macro F1", -1, SHARE, _macro_f1),
    "mae": Metric("mean absolute error", 1, POSITIVE, lambda _, s: _mean(s.moments[..., ABSOLUTE, :])),
    "rmse": Metric("root mean squared error", 1, POSITIVE, _rmse),
    "bias": Metric("bias", 0, SIGNED, lambda _, s: _mean(s.moments[..., RESIDUAL, :])),
}


def metric_names(task: Task) -> list[str]:
    if task.kind == "regression":
        return ["mae", "rmse", "bias"]
    ranking = ["auc", "average_precision"] if task.kind == "binary" else []
    losses = ["error_rate"] if task.kind == "labels" else ["brier", "log_loss", "calibration", "ece"]
    return ranking + losses + (["precision", "recall"] if task.two_classes else []) + ["accuracy", "macro_f1"]


def measure(
    task: Task,
    summary: PerformanceSummary,
    names: Iterable[str] | None = None,
    baseline: PerformanceSummary | None = None,
) -> dict[str, Measurement]:
    """The named metrics, or all of the task's.

    To test for a change, give the `baseline`. The variance is then that of this many rows drawn from
    both summaries, and so does not rise and fall with the window's own luck.
    """
    found, pooled = {}, None if baseline is None else summary + baseline
    with np.errstate(divide="ignore", invalid="ignore"):
        for name in metric_names(task) if names is None else names:
            own = METRICS[name].measure(task, summary)
            spread = own if pooled is None else METRICS[name].measure(task, pooled)
            variance = spread.variance * spread.count / own.count
            found[name] = replace(own, variance=np.where(np.isnan(variance + own.value), np.inf, variance))
    return found
