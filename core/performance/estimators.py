"""Estimators of what each row's label will bring, fitted on the labelled windows before some point.

An outcome is rows by outputs: the class, one-hot, or a regression's absolute and squared error. Every
metric is a function of predictions and outcomes, whether those are real or expected.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from driftkeel.core.arrays import Codes, Floats, Ints, Mask
from driftkeel.core.performance.boosting import boost
from driftkeel.core.performance.inputs import Block, Inputs
from driftkeel.core.performance.samples import Table, as_outputs
from driftkeel.core.performance.task import Task

LONGEST_ODDS = 7.0  # in log odds, to start from


@dataclass(frozen=True)
class Estimator:
    name: str
    half_life: float  # of a labelled window's weight, in windows
    trees: int
    blocks: tuple[Block, ...]
    prediction: bool = True  # estimators that use it serve sound rows, and the others suspect ones
    prior: float = 1.0  # its weight before any backtest

    def codes(self, inputs: Inputs) -> Codes:
        return np.vstack([inputs.blocks[block] for block in self.blocks])

    def repeats(self, other: "Estimator", inputs: Inputs) -> bool:
        """Whether it would give the same, because the blocks that set them apart are empty."""
        alike = replace(other, name=self.name, blocks=self.blocks) == self
        return alike and not any(len(inputs.blocks[block]) for block in {*self.blocks} ^ {*other.blocks})


WITH_FEATURES = (
    Estimator("features and time", 24.0, 40, ("score", "features", "time")),
    Estimator("features", 24.0, 40, ("score", "features")),
    Estimator("features and level", 24.0, 40, ("score", "features", "level"), prior=3.0),
    Estimator("features in context", 24.0, 40, ("score", "features", "level", "context")),
)
ESTIMATORS = (
    Estimator("confidence", 6.0, 16, ("score",), prior=0.25),
    *WITH_FEATURES,
    *(replace(each, name=f"{each.name}, without the prediction", prediction=False) for each in WITH_FEATURES),
)
USE_PREDICTION = np.array([each.prediction for each in ESTIMATORS])


def outcomes(task: Task, prediction: Floats, target: Floats) -> Floats:
    if task.kind != "regression":
        return as_outputs(task, target)
    errors = np.abs(prediction[:, 0] - target)
    return np.column_stack([errors, errors**2])


def _weights(table: Table, estimator: Estimator, origin: int, end: int) -> Floats:
    ages = origin - table.windows[: table.starts[end]]
    return np.where(ages > 0, 0.5 ** (np.abs(ages) / estimator.half_life), 0.0)


def expected_outcomes(table: Table, inputs: Inputs, estimator: Estimator, origin: int, end: int) -> Floats:
    """For the windows from `origin` to `end`, by correcting the prediction with boosted trees."""
    rows, first = slice(table.starts[end]), table.starts[origin]
    prediction, weights = table.prediction[rows], _weights(table, estimator, origin, end)
    codes, known = estimator.codes(inputs), outcomes(table.task, prediction, table.target[rows])
    if table.task.kind == "regression":
        scale = np.maximum(known[:first].mean(axis=0), np.finfo(float).tiny)
        fitted = boost(codes[:, rows], known / scale, weights, estimator.trees)[0]
        return np.asarray(np.maximum(fitted[first:], 0) * scale)
    start = _log_odds(prediction, 0.1 if table.task.kind == "labels" else 1e-3)
    return _probabilities(boost(codes[:, rows], known, weights, estimator.trees, start)[0][first:])


def _log_odds(chances: Floats, least: float) -> Floats:
    return np.asarray(scipy.special.logit(np.clip(chances, least / chances.shape[-1], 1 - least)))


def _probabilities(fitted: Floats) -> Floats:
    return fitted if fitted.shape[1] == 1 else fitted / fitted.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class TargetForecast:
    """The target's distribution on each row, from its features alone."""

    mean: Floats  # rows by outputs
    scale: Floats | None = None  # in regression, the target is mean + scale * one of `shape`
    shape: Floats | None = None  # ascending

    def outcomes(self, prediction: Floats) -> Floats:
        if self.scale is None or self.shape is None:
            return self.mean
        gaps, count = (prediction[:, 0] - self.mean[:, 0]) / self.scale, len(self.shape)
        below, sums = np.searchsorted(self.shape, gaps), np.concatenate([[0.0], np.cumsum(self.shape)])
        absolute = (gaps * (2 * below - count) + sums[-1] - 2 * sums[below]) / count
        squared = (gaps - self.shape.mean()) ** 2 + self.shape.var()
        return np.column_stack([absolute * self.scale, squared * self.scale**2])

    def order(self, rows: Mask) -> Ints:
        """These rows, with those of like forecasts together."""
        order = np.lexsort((self.mean.max(axis=1), self.mean.argmax(axis=1)))
        return order[rows[order]]


def forecast_target(
    table: Table, inputs: Inputs, estimator: Estimator, origin: int, end: int
) -> TargetForecast:
    """For the windows from `origin` to `end`, with no regard to the prediction."""
    rows, first, trees = slice(table.starts[end]), table.starts[origin], estimator.trees
    codes, weights = estimator.codes(inputs)[:, rows], _weights(table, estimator, origin, end)
    target = as_outputs(table.task, table.target[rows])
    if table.task.kind != "regression":
        start = _log_odds(target[:first].mean(axis=0), 1e-3)
        if table.task.kind == "binary":
            start = inputs.score[rows, None].clip(-LONGEST_ODDS, LONGEST_ODDS)
        return TargetForecast(_probabilities(boost(codes, target, weights, trees, start)[0][first:]))
    # Residuals come from windows that the mean was not fitted on, or they would be too small.
    even = table.windows[rows] % 2 == 0
    halves = [boost(codes, target, weights * side, trees)[0] for side in (even, ~even)]
    residuals = target - np.where(even[:, None], halves[1], halves[0])
    scale = boost(codes, np.abs(residuals), weights, trees // 4)[0][:, 0]
    scale = np.maximum(scale, 0.1 * np.abs(residuals[:first]).mean() + 1e-12 * (1 + np.abs(target[0, 0])))
    shape = np.sort((residuals[:, 0] / scale)[:first])
    return TargetForecast((halves[0] + halves[1])[first:] / 2, scale[first:], shape)
