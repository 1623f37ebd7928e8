"""Low variance: the features that vary most, each in its own units."""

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
