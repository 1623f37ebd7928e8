"""Pearson's chi-square of a feature's bins by the target's classes, and the contingency coefficient.

    χ² = Σ (observed - expected)² / expected, over the r by c table of n rows
    φ² = max(0, χ² / n - (r - 1)(c - 1) / (n - 1))
    contingency = sqrt(φ² / (1 + φ²))

The statistic is from Pearson (1900), and the bias correction of φ² from Bergsma (2013), "A bias-correction
for Cramér's V and Tschuprow's T".

>>> from driftkeel.core.dataset import Dataset
>>> x, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 0, 1, 1])
>>> data = Dataset(("copy", "unrelated"), x, np.zeros(2, bool), y, "binary")
>>> CHI_SQUARE.weigh(data, 2, 0).round(3).tolist()
[4.0, 0.0]
>>> CONTINGENCY.weigh(data, 2, 0).round(3).tolist()
[0.632, 0.0]
"""

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Task
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.moments import RESIDUE, ratio
from driftkeel.core.selectors.tables import chi_square


def statistic(summary: Summary, categorical: Mask, task: Task) -> Floats:
    return chi_square(summary.counts, with_missing=False)[0]


def contingency(summary: Summary, categorical: Mask, task: Task) -> Floats:
    """sqrt(φ² / (1 + φ²)), where φ² is chi-square per row less its mean under independence.

    That mean grows with the number of bins, so taking it off puts columns of few and of many values on
    one scale, from 0 to 1. For a normal pair the result nears |r|. A missing value is a value of its own.
    """
    observed, rows, bins, classes = chi_square(summary.counts, with_missing=True)
    excess = ratio(observed, rows) - ratio((bins - 1) * (classes - 1), rows - 1)
    excess[excess < RESIDUE] = 0.0
    return np.sqrt(excess / (1 + excess))


CHI_SQUARE = Filter("chi_square", formula=statistic, binned=True)
CONTINGENCY = Filter("contingency", formula=contingency, binned=True)
