"""Pearson's correlation with the target, and Spearman's, which is the same on ranks."""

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
