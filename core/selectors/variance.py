"""The low-variance filter, which keeps the features that vary most in their own units. It needs no target.

    weight = Σ (x - mean)² / n

>>> from driftkeel.core.dataset import Dataset
>>> x, y = np.array([[1.0, 7], [2, 7], [3, 7], [4, 7]]), np.array([np.nan] * 4)
>>> data = Dataset(("varied", "constant"), x, np.zeros(2, bool), y, "none")
>>> VARIANCE.weigh(data, 2, 0).round(3).tolist()
[1.25, 0.0]
"""

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Task
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.moments import ratio, scatter, total


def variance(summary: Summary, categorical: Mask, task: Task) -> Floats:
    """The population variance. Any two categories count as 1 apart, which gives p(1 - p) for a boolean."""
    rows = np.einsum("...bc->...", summary.counts[..., :-1, :])
    weights = ratio(scatter(rows, total(summary.moments[..., 0]), total(summary.moments[..., 1])), rows)
    if categorical.any():
        shares = ratio(total(summary.counts[..., categorical, :-1, :]), rows[..., categorical, None])
        weights[..., categorical] = total(shares * (1 - shares)) / 2
    return weights


VARIANCE = Filter("variance", formula=variance, supervised=False)
