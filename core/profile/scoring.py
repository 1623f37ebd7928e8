"""How well a selection predicts the held-out rows."""

from collections.abc import Sequence

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset, Task
from driftkeel.core.performance.ranking import auc
from driftkeel.core.profile.splits import Resample
from driftkeel.core.selectors.encoding import encode
from driftkeel.core.selectors.etree import Forest

SCORE_NAMES: dict[Task, str] = {"binary": "auc", "multiclass": "macro_auc", "numeric": "r2", "none": "none"}


def held_out_scores(data: Dataset, resample: Resample, ranking: Ints, budgets: Sequence[int]) -> list[float]:
    """For each budget, the score of a forest on that many of `ranking`. NaN where it is undefined."""
    if data.task == "none":
        return [np.nan] * len(budgets)
    train, test = resample.train, resample.test
    forest = Forest.of(encode(data.take_features(ranking), train))
    measure = r_squared if data.task == "numeric" else macro_auc
    return [measure(data.y[test], forest.first(k).predict(train, test, resample.seed)) for k in budgets]


def r_squared(y: Floats, predictions: Floats) -> float:
    """The coefficient of determination, 1 - mean((y - prediction)²) / var(y). NaN if `y` is constant.

    >>> r_squared(np.array([0.0, 4.0]), np.array([[1.0], [3.0]]))
    0.75
    """
    return float(1 - np.mean((y - predictions[:, 0]) ** 2) / y.var()) if np.ptp(y) else np.nan


def macro_auc(y: Floats, probabilities: Floats) -> float:
    """The mean AUC of each class present against the rest, which for two classes is the plain AUC."""
    labels = np.unique(y)
    if len(labels) < 2:
        return np.nan
    judged = labels[1:] if probabilities.shape[1] == 2 else labels
    return float(np.mean([auc(y == label, probabilities[:, int(label)]) for label in judged]))
