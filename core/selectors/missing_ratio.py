"""The missing-ratio filter, which keeps the features with the fewest missing values. It needs no target.

    weight = rows with a value / all rows

>>> from driftkeel.core.dataset import Dataset
>>> x, y = np.array([[1, np.nan], [2, 5], [3, 6], [4, 7]]), np.array([np.nan] * 4)
>>> data = Dataset(("whole", "gappy"), x, np.zeros(2, bool), y, "none")
>>> MISSING_RATIO.weigh(data, 2, 0).round(3).tolist()
[1.0, 0.75]
"""

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Task
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.moments import ratio, total


def share_present(summary: Summary, categorical: Mask, task: Task) -> Floats:
    rows = np.einsum("...bc->...", summary.counts)
    return ratio(rows - total(summary.counts[..., -1, :]), rows)


MISSING_RATIO = Filter("missing_ratio", formula=share_present, supervised=False)
