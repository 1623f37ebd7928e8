"""The model's loss, where the stream has predictions and their labels have come."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.checks.check import (
    NEVER,
    Change,
    Check,
    Measured,
    Plan,
    Precedence,
    Rows,
    Scope,
    Sentence,
    Statistic,
    Tolerance,
)
from driftkeel.core.coding import RARE, Coding
from driftkeel.core.layout import Outcome
from driftkeel.core.phrases import numbers
from driftkeel.core.summary import BINS, LARGEST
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


def plan(scope: Scope) -> Iterator[Statistic]:
    layout = scope.layout
    if scope.labelled and layout.loss is not None:
        yield Statistic("loss", Tolerance((NEVER, 1), (NEVER, 0), variance=1.0), layout.loss)


def measure(plan: Plan, window: Rows) -> Measured:
    """The mean loss by bin, in standard deviations of the baseline."""
    coding, counts = plan.scope.layout.codings[plan.columns[0]], window.counts[plan.columns, :BINS]
    deviation = float(np.sqrt(coding.shares @ (coding.middles - coding.middles @ coding.shares) ** 2))
    rows = counts.sum(axis=1)
    return counts @ (coding.middles / deviation if deviation else coding.scores) / np.maximum(rows, 1), rows


def describe(change: Change) -> Sentence:
    figures = f"{LOSS_NAMES[change.name]} {numbers(change.was.mean, change.now.mean)}"
    return Sentence("performance", f"the model got worse ({figures})")


CHECK = Check("performance", "performance", ("loss",), plan, describe, measure, precedence=Precedence.MODEL)
