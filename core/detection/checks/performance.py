"""The model's loss, where the stream has predictions and their labels have come."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.coding import RARE, Coding
from driftkeel.core.detection.layout import Layout, Outcome
from driftkeel.core.detection.phrases import numbers
from driftkeel.core.detection.statistic import MEAN, Change, Check, Statistic, measure_means, shape_of
from driftkeel.core.summary import LARGEST
from driftkeel.core.values import Column, as_finite, as_numbers, as_text

FEWEST_OF_A_CLASS = 10
LOSS_NAMES = {
    "mean_absolute_error": "mean absolute error",
    "brier": "Brier score",
    "error_rate": "error rate",
}


def loss_name(target: Coding, prediction: Coding) -> str | None:
    """A number predicts a number, a probability one of two classes, and a class a class."""
    if not target.categorical:
        return "mean_absolute_error"
    if prediction.categorical:
        return "error_rate"
    return "brier" if len(target.levels) <= 2 else None


def predicts_commonest(target: Coding, labels: Column, probabilities: Column) -> bool:
    """Which of two classes a probability is that of: the one whose rows it is higher on."""
    classes, scores = target.read(labels), np.clip(as_finite(probabilities), 0, 1)
    own, others = (scores[side & ~np.isnan(scores)] for side in (classes == 0, classes > 0))
    if min(len(own), len(others)) >= FEWEST_OF_A_CLASS:
        return bool(own.mean() > others.mean())
    return bool(len(own) and own.mean() > 0.5)


def row_losses(name: str, target: Outcome, labels: Column, predictions: Column) -> Floats:
    if name == "mean_absolute_error":
        actual, predicted = (np.clip(as_finite(side), -LARGEST, LARGEST) for side in (labels, predictions))
        return np.abs(actual - predicted)
    classes = target.coding.read(labels)
    if name == "error_rate":
        guesses, spelt_apart = (
            target.coding.read(predictions),
            pc.not_equal(as_text(labels), as_text(predictions)),
        )
        wrong = np.where(classes >= RARE, as_numbers(spelt_apart), classes != guesses)
        return np.where(np.isnan(classes + guesses), np.nan, wrong)
    positive = np.abs(np.minimum(classes, 1) - target.commonest_is_positive)
    return np.asarray((positive - np.clip(as_finite(predictions), 0, 1)) ** 2)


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
