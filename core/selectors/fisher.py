"""The Fisher score: a feature's variance between classes over its variance within them.

    F = Σ n_c (mean_c - mean)² / Σ n_c var_c, over classes c of n_c rows

Gu, Li and Han (2011), "Generalized Fisher score for feature selection", give this form.

>>> from driftkeel.core.dataset import Dataset
>>> x, y = np.array([[0.0, 0], [2, 1], [4, 0], [6, 1]]), np.array([0.0, 0, 1, 1])
>>> data = Dataset(("separating", "unrelated"), x, np.zeros(2, bool), y, "binary")
>>> FISHER.weigh(data, 2, 0).round(3).tolist()
[4.0, 0.0]
"""

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Task
from driftkeel.core.selectors.correlation import shared_variance
from driftkeel.core.selectors.filter import Filter

# Features that separate the classes perfectly all tie at the inverse of this.
LEAST_WITHIN = 1e-12


def fisher(summary: Summary, categorical: Mask, task: Task) -> Floats:
    """η² / (1 - η²), with Cramér's V in place of η for a categorical feature, and r for a numeric target.

    Classes cut from a numeric target would make the score depend on the rows that they were learnt from.
    """
    between = shared_variance(summary, categorical, task)
    within = 1 - between
    return np.where(within > LEAST_WITHIN, between / np.maximum(within, LEAST_WITHIN), 1 / LEAST_WITHIN)


FISHER = Filter("fisher", formula=fisher)
