"""Missing ratio: the features with the fewest missing values."""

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
