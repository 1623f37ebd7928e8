"""The absolute correlation of each feature with the target: Pearson's on values, and Spearman's on ranks.

    |r| = |cov(x, y)| / (sd(x) sd(y))

Pearson (1895), "Note on regression and inheritance in the case of two parents"; Spearman (1904), "The proof
and measurement of association between two things".

>>> from driftkeel.core.dataset import Dataset
>>> x, y = np.array([[1.0, 2], [2, 1], [3, 1], [4, 2]]), np.array([1.0, 4, 9, 16])
>>> data = Dataset(("rising", "u_shaped"), x, np.zeros(2, bool), y, "numeric")
>>> PEARSON.weigh(data, 2, 0).round(3).tolist()
[0.984, 0.176]
>>> SPEARMAN.weigh(data, 2, 0).round(3).tolist()
[1.0, 0.0]
"""

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Task
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.moments import class_separation, explained, squared_correlation, total
from driftkeel.core.selectors.ranks import mid_ranks
from driftkeel.core.selectors.tables import for_categories, squared_cramers_v


def correlation(summary: Summary, categorical: Mask, task: Task) -> Floats:
    """|r|. Where one side has no order it is η, the largest |r| that numbering its groups could give.

    Where neither has, it is Cramér's V. With two groups, both equal |r|.
    """
    return np.sqrt(shared_variance(summary, categorical, task))


def shared_variance(summary: Summary, categorical: Mask, task: Task) -> Floats:
    if task == "numeric":
        return for_categories(squared_correlation(summary), summary, categorical, _target_separation)
    return for_categories(class_separation(summary), summary, categorical, squared_cramers_v)


def _target_separation(counts: Floats) -> Floats:
    """η² of a numeric target between categories. A summary knows only the rank of its quantile class."""
    table = counts[..., :-1, :-1]
    classes = np.einsum("...bc->...c", table)
    ranks = mid_ranks(classes)
    return explained(total(table), np.einsum("...bc,...c->...b", table, ranks), total(classes * ranks**2))


PEARSON = Filter("pearson", formula=correlation)
SPEARMAN = Filter("spearman", formula=correlation, ranked=True)
