"""Information gain and symmetrical uncertainty, between a feature's bins X and the target's classes Y.

    gain = H(X) + H(Y) - H(X, Y), where H is the entropy in nats
    symmetrical uncertainty = 2 gain / (H(X) + H(Y))

Quinlan (1986), "Induction of decision trees"; Yu and Liu (2003), "Feature selection for high-dimensional
data: a fast correlation-based filter solution".

>>> from driftkeel.core.dataset import Dataset
>>> x, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 0, 1, 1])
>>> data = Dataset(("copy", "unrelated"), x, np.zeros(2, bool), y, "binary")
>>> INFORMATION_GAIN.weigh(data, 2, 0).round(3).tolist()
[0.693, 0.0]
>>> SYMMETRICAL_UNCERTAINTY.weigh(data, 2, 0).round(3).tolist()
[1.0, 0.0]
"""

import numpy as np

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Task
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.moments import RESIDUE, ratio, total


def information_gain(summary: Summary, categorical: Mask, task: Task) -> Floats:
    """The mutual information, in nats."""
    return _information(summary)[0]


def symmetrical_uncertainty(summary: Summary, categorical: Mask, task: Task) -> Floats:
    """The mutual information over the mean of the two entropies, from 0 to 1."""
    shared, entropies = _information(summary)
    return ratio(2 * shared, entropies)


def _information(summary: Summary) -> tuple[Floats, Floats]:
    table = summary.counts[..., :-1, :-1]
    classes = np.einsum("...bc->...c", table)
    rows = total(classes)
    entropies = _entropy(total(table), rows) + _entropy(classes, rows)
    shared = entropies - _entropy(table.reshape(*table.shape[:-2], -1), rows)
    return np.where(shared > RESIDUE, shared, 0.0), entropies


def _entropy(sizes: Floats, rows: Floats) -> Floats:
    logs = np.log(np.maximum(sizes, 1.0))
    return np.log(np.maximum(rows, 1.0)) - ratio(np.einsum("...i,...i->...", sizes, logs), rows)


INFORMATION_GAIN = Filter("information_gain", formula=information_gain, binned=True)
SYMMETRICAL_UNCERTAINTY = Filter("symmetrical_uncertainty", formula=symmetrical_uncertainty, binned=True)
