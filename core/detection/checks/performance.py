"""The model's loss, where the stream has predictions and their labels have come."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.coding import Coding
from driftkeel.core.columns import sort_levels
from driftkeel.core.detection.layout import Layout
from driftkeel.core.detection.phrases import numbers
from driftkeel.core.detection.statistic import MEAN, Change, Check, Statistic, measure_means, shape_of
from driftkeel.core.summary import LARGEST
from driftkeel.core.values import Column, as_finite, as_numbers, as_text

LOSS_NAMES = {
    "mean_absolute_error": "mean absolute error",
    "brier": "Brier score",
    "error_rate": "error rate",
}


def loss_name(target: Coding, prediction: Coding) -> str | None:
    """A number predicts a number, a probability the greater of two classes, and a class a class."""
    if not target.categorical:
        return "mean_absolute_error"
    if prediction.categorical:
        return "error_rate"
    return "brier" if len(target.levels) <= 2 else None


def row_losses(name: str, target: Coding, labels: Column, predictions: Column) -> Floats:
    if name == "mean_absolute_error":
        actual, predicted = (
            np.clip(as_finite(column), -LARGEST, LARGEST) for column in (labels, predictions)
        )
        return np.abs(actual - predicted)
    if name == "error_rate":
        return as_numbers(pc.not_equal(as_text(labels), as_text(predictions)))
    greatest = sort_levels(target.levels)[-1]
    positive = as_numbers(pc.equal(as_text(labels), greatest))
    if len(target.levels) == 1 and greatest not in ("1", "true"):
        positive = 1 - positive
    return (positive - np.clip(as_finite(predictions), 0, 1)) ** 2


def plan(layout: Layout, labelled: bool) -> Iterator[Statistic]:
    if labelled and layout.loss is not None:
        coding = layout.codings[layout.loss]
        losses = coding.middles
        scale = float(np.sqrt(coding.shares @ (losses - losses @ coding.shares) ** 2))
        weights = losses / scale if scale else coding.scores
        variance, jump = shape_of(weights, coding.shares)
        yield Statistic("loss", MEAN, layout.loss, weights, 1.0, variance, min(jump, 30.0), rises_only=True)


def adwin_confirms(losses: Floats) -> bool:
    """Whether river's ADWIN, run over these losses in order, cuts its window at a rise."""
    from river.drift import ADWIN  # slow to import, and needed only once the loss looks changed

    adwin = ADWIN(clock=8)
    for loss in (losses / (np.std(losses) or 1.0)).tolist():
        was = adwin.estimation
        adwin.update(loss)
        if adwin.drift_detected and adwin.estimation > was:
            return True
    return False


def describe(change: Change) -> str:
    was, now = (sight.mean(change.coding.origin) for sight in (change.before, change.after))
    return f"the model got worse ({LOSS_NAMES[change.coding.name]} {numbers(was, now)})"


CHECK = Check("performance", 0.05, plan, measure_means, describe)
