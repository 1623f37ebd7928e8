"""What a model predicts, and so what its arrays of predictions and targets hold."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from driftkeel.core.arrays import Floats, Mask

Kind = Literal["binary", "multiclass", "labels", "regression"]

LARGEST = 1e60  # values are clipped here, so that fourth powers stay finite


@dataclass(frozen=True)
class Task:
    """A target holds a class's number, from 0, or a value. NaN is missing. A prediction depends on `kind`:

    - binary: the probability of class 1;
    - multiclass: rows by classes, a probability for each;
    - labels: a class's number;
    - regression: a value.
    """

    kind: Kind
    classes: int = 0
    threshold: float = 0.5  # binary: the probability from which class 1 is predicted
    cuts: tuple[float, ...] = ()  # binary: quantiles of the probability, which refine its histogram
    grid: int = 129  # binary: the histogram's further edges, which are even in log odds

    def coarse(self) -> "Task":
        """With a fifth of the bins, for summaries of which there are many."""
        return replace(self, cuts=self.cuts[2::5], grid=25)

    @property
    def two_classes(self) -> bool:
        return self.classes == 2

    @property
    def loss(self) -> str:
        """The metric that stands for the model's loss."""
        return {"labels": "error_rate", "regression": "mae"}.get(self.kind, "brier")

    @property
    def main_metric(self) -> str:
        return "auc" if self.kind == "binary" else self.loss


def present(values: Floats) -> Mask:
    """The rows that have a prediction, or a target."""
    return np.asarray(np.isfinite(values if values.ndim == 1 else values.sum(axis=1)))
