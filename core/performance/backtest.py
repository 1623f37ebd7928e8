"""Runs the estimators on the unlabelled windows, and in the same way on stretches of the labelled past."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.performance.estimators import (
    ESTIMATORS,
    USE_PREDICTION,
    expected_outcomes,
    forecast_target,
    outcomes,
)
from driftkeel.core.performance.integrity import Integrity
from driftkeel.core.performance.metrics import placements
from driftkeel.core.performance.samples import Table
from driftkeel.core.performance.task import Task

Values = TypeVar("Values", Floats, Ints)

BACKTESTS = 6
FEWEST_TO_FIT = 4  # windows before the first backtest
SIMULATED_FROM = 0.03  # the share of rows from which a fault is played in the backtests too


@dataclass(frozen=True)
class Trial:
    """The rows of some windows, and what each estimator expects of them."""

    task: Task
    origin: int
    end: int
    starts: Ints  # of each window
    prediction: Floats
    target: Floats
    weights: Floats
    sound: Mask
    expected: Floats  # estimators by rows by outputs. An estimator has 0 on the rows that it does not serve

    def estimated(self, mix: Floats) -> dict[str, float]:
        """`mix` sums to 1 over the estimators that use the prediction, and over those that do not."""
        return self._metrics(np.tensordot(mix, self.expected, 1))

    def median_mix(self, weights: Floats) -> Floats:
        """The mix that gives the weighted median of the estimated losses, which no wild one sways."""
        losses = np.array([self.weights @ row_losses(self.task, self.prediction, q) for q in self.expected])
        mix = np.zeros(len(weights))
        for rivals in map(np.flatnonzero, (USE_PREDICTION, ~USE_PREDICTION)):
            order = rivals[np.argsort(losses[rivals], kind="stable")]
            centres = np.cumsum(weights[order]) - weights[order] / 2
            mix[order] = [np.interp(0.5, centres, one) for one in np.eye(len(order))]
        return mix

    @cached_property
    def realised(self) -> dict[str, float]:
        return self._metrics(outcomes(self.task, self.prediction, self.target))

    def only(self, rows: Mask) -> "Trial":
        return replace(self, weights=self.weights * rows)

    def errors(self) -> Floats:
        """Estimators by windows: each window's part in the loss's error, on the rows that are served."""
        real = row_losses(self.task, self.prediction, outcomes(self.task, self.prediction, self.target))
        gaps = np.array([row_losses(self.task, self.prediction, each) - real for each in self.expected])
        gaps *= (self.sound == USE_PREDICTION[:, None]) * self.weights / self.weights.sum()
        return np.add.reduceat(gaps, self.starts, axis=1)

    def _metrics(self, outcome: Floats) -> dict[str, float]:
        found = outcome_metrics(self.task, self.prediction, outcome, self.weights)
        if self.task.kind == "binary":
            found["auc"] = _auc(self._ranks, self.weights * outcome[:, 0], self.weights * (1 - outcome[:, 0]))
        return found

    @cached_property
    def _ranks(self) -> Ints:
        return np.unique(self.prediction[:, 0], return_inverse=True)[1]


def row_losses(task: Task, prediction: Floats, outcome: Floats) -> Floats:
    """Each row's expected loss. The Brier score of a probability p, if the truth is q, is p² + q(1 - 2p)."""
    if task.kind == "regression":
        return outcome[:, 0]
    if task.kind == "labels":
        return np.asarray(1 - _hits(task, prediction, outcome))
    if task.kind == "binary":
        return np.asarray(prediction**2 + outcome * (1 - 2 * prediction))[:, 0]
    return np.asarray(1 + (prediction * (prediction - 2 * outcome)).sum(axis=1))


def _hits(task: Task, prediction: Floats, outcome: Floats) -> Floats:
    if task.kind == "binary":
        return np.where(prediction >= task.threshold, outcome, 1 - outcome)[:, 0]
    return np.asarray(outcome[np.arange(len(outcome)), prediction.argmax(axis=1)])


def outcome_metrics(task: Task, prediction: Floats, outcome: Floats, weights: Floats) -> dict[str, float]:
    """The metrics that are means over rows."""
    shares = weights / weights.sum()
    found = {task.loss: float(shares @ row_losses(task, prediction, outcome))}
    if task.kind == "regression":
        return found | {"rmse": float(np.sqrt(shares @ outcome[:, 1]))}
    return found | {"accuracy": float(shares @ _hits(task, prediction, outcome))}


def _auc(ranks: Ints, positives: Floats, negatives: Floats) -> float:
    """A row counts for each class by its chance."""
    if not (positives.any() and negatives.any()):
        return np.nan
    return float(positives @ placements(np.bincount(ranks, negatives).astype(float))[ranks] / positives.sum())


class Trials:
    """A backtest plays today's faults in the past: its rows lose the same columns, and are given the
    predictions of today's rows with like forecasts.
    """

    def __init__(self, table: Table, integrity: Integrity) -> None:
        self._table, self._groups, self._inputs = table, integrity.groups, integrity.inputs
        self._faulty: dict[int, Floats] = {}  # today's predictions in each group, in order of forecast
        self.present = self._run(table.labelled_windows, len(table.starts) - 1, self._groups)

    def backtests(self) -> list[Trial]:
        """Oldest first. Each is as long as the unlabelled stretch, if the past has room for that."""
        last, later = self._table.labelled_windows, self.present.end - self.present.origin
        length = max(min(later, last // (BACKTESTS + 2)), 1)
        ends = range(last, FEWEST_TO_FIT + length - 1, -length)[:BACKTESTS]
        common = np.bincount(self._groups) >= SIMULATED_FROM * len(self._groups)
        groups = self._groups[common[self._groups]]
        return [self._run(end - length, end, groups) for end in reversed(ends)]

    def _run(self, origin: int, end: int, groups: Ints) -> Trial:
        table = self._table
        rows = slice(table.starts[origin], table.starts[end])
        prediction = table.prediction[rows].copy()
        groups = _stretched(groups, len(prediction))
        outputs = 2 if table.task.kind == "regression" else prediction.shape[1]
        expected = np.zeros((len(ESTIMATORS), len(prediction), outputs))
        for (group, inputs), (index, estimator) in product(self._inputs.items(), enumerate(ESTIMATORS)):
            if estimator.prediction != (group == 0) or not (own := groups == group).any():
                continue
            if index and estimator.repeats(ESTIMATORS[index - 1], inputs):
                expected[index, own] = expected[index - 1, own]
                continue
            if group == 0:
                expected[index, own] = expected_outcomes(table, inputs, estimator, origin, end)[own]
                continue
            forecast = forecast_target(table, inputs, estimator, origin, end)
            if index == np.argmin(USE_PREDICTION):  # the first, so that all see these predictions
                order = forecast.order(own)
                prediction[order] = _stretched(self._faulty.setdefault(group, prediction[order]), len(order))
            expected[index, own] = forecast.outcomes(prediction)[own]
        target, weights = table.target[rows], table.weights[rows]
        starts = table.starts[origin:end] - table.starts[origin]
        return Trial(table.task, origin, end, starts, prediction, target, weights, groups == 0, expected)


def _stretched(values: Values, length: int) -> Values:
    return values[np.arange(length) * len(values) // length]
