"""Gives an estimate a 95% prediction interval from its backtests, or withholds it.

The interval is Student's, with one degree of freedom for each backtest. A wide one still says something, so
an estimate is withheld only if its backtests were both far off and little better than a naive forecast.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from driftkeel.core.arrays import Floats
from driftkeel.core.performance.backtest import Trial
from driftkeel.core.performance.estimators import USE_PREDICTION
from driftkeel.core.performance.intervals import Figure
from driftkeel.core.performance.metrics import METRICS, measure
from driftkeel.core.performance.samples import Table, as_outputs, from_outputs
from driftkeel.core.performance.summary import summarise

FEWEST_BACKTESTS = 3
UNTESTED = 0.02  # of the distance from a perfect model
AUC_TOLERANCE = 0.15
TOLERANCE = 0.6  # of a constant prediction's loss
SKILL = 0.8  # of a naive forecast's error


def judge(
    name: str,
    table: Table,
    present: Trial,
    rivals: Sequence[Trial],
    weights: Floats,
    history: Sequence[Trial],
    pairs: Floats,
) -> Figure | str:
    """The metric, or why it is withheld.

    `pairs` are the backtests' estimated and realised values. The interval holds each of the `rivals`,
    which blame different columns.
    """
    mix = present.median_mix(weights)
    value, (least, most) = present.estimated(mix)[name], METRICS[name].bounds
    if len(pairs) < FEWEST_BACKTESTS or np.isnan(value):
        return "too few recent windows have both classes"
    errors = np.abs(pairs[:, 0] - pairs[:, 1])
    if np.median(errors) > _tolerance(name, table, pairs) and errors.mean() > SKILL * _naive_error(
        name, table, history
    ):
        return (
            f"on this stream's own past it was typically off by {np.median(errors):.2g}, "
            "which is little better than carrying earlier figures forward"
        )
    variance = _backtest_variance(name, value, present, history, pairs)
    alone = np.where(USE_PREDICTION[:, None] == USE_PREDICTION, np.eye(len(mix)), mix)
    variance += weights @ np.nan_to_num([present.estimated(one)[name] - value for one in alone]) ** 2
    # No backtest shows what a suspect prediction still knows of the label, beyond what our trees find.
    variance += (
        UNTESTED * (1 - present.sound.mean()) * (value if METRICS[name].worse > 0 else 1 - value)
    ) ** 2
    gaps = np.nan_to_num([rival.estimated(mix)[name] - value for rival in rivals])
    half = scipy.special.stdtrit(len(pairs), 0.975) * np.sqrt(variance)
    low, high = float(value - half + gaps.min()), float(value + half + gaps.max())
    return Figure(value, float(np.sqrt(variance + np.mean(gaps**2))), max(low, least), min(high, most))


def _backtest_variance(
    name: str, value: float, present: Trial, history: Sequence[Trial], pairs: Floats
) -> float:
    """The mean squared error, scaled up for fewer rows, a longer wait and a larger loss.

    A few backtests can be lucky, so it is never below the metric's sampling variance.
    """
    task, target = present.task, np.concatenate([trial.target for trial in history])
    prediction = from_outputs(task, np.concatenate([trial.prediction for trial in history]))
    sampling = float(measure(task, summarise(task, prediction, target), [name])[name].variance) * len(history)
    fewer = len(target) / len(history) / len(present.target)
    longer = (present.end - present.origin) / (history[0].end - history[0].origin)
    larger = value / pairs[:, 0].mean() if METRICS[name].worse > 0 and pairs[:, 0].any() else 1.0
    seen = np.mean((pairs[:, 0] - pairs[:, 1]) ** 2) * max(longer, 1.0) ** 0.5
    return float(max(seen + sampling * max(fewer - 1, 0), sampling * fewer) * max(larger, 1.0) ** 2)


def _naive_error(name: str, table: Table, history: Sequence[Trial]) -> float:
    """The backtests' mean error had the measured figure been carried forward: that of the stretch before, or
    of all before, whichever does better."""

    def measured(first: int, end: int) -> float:
        rows = slice(table.starts[max(first, 0)], table.starts[end])
        summary = summarise(table.task, from_outputs(table.task, table.prediction[rows]), table.target[rows])
        return float(measure(table.task, summary, [name])[name].value)

    errors = np.array(
        [
            [
                measured(first, trial.origin) - trial.realised[name]
                for first in (2 * trial.origin - trial.end, 0)
            ]
            for trial in history
        ]
    )
    return float(np.ma.masked_invalid(np.abs(errors)).mean(axis=0).filled(np.inf).min())


def _tolerance(name: str, table: Table, pairs: Floats) -> float:
    """A broken model's loss can be far above a constant prediction's, and then sets the scale itself."""
    if name == "auc":
        return AUC_TOLERANCE
    losses = pairs[:, 1] if METRICS[name].worse > 0 else 1 - pairs[:, 1]
    return TOLERANCE * max(_constant_loss(name, table), 0.75 * float(np.median(losses)))


def _constant_loss(name: str, table: Table) -> float:
    target = table.target[: table.labelled_rows]
    if table.task.kind == "regression":
        return float(target.std() if name == "rmse" else np.abs(target - np.median(target)).mean())
    if name == "brier":
        return float(as_outputs(table.task, target).var(axis=0).sum())
    return float(1 - np.bincount(target.astype(np.int64)).max() / len(target))
