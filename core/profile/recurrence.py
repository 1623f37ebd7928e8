"""Selection frequencies alone, for callers that need no score."""

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.dataset import Dataset
from driftkeel.core.profile.splits import FEWEST_ROWS, draw_resamples
from driftkeel.core.selectors.base import Selector, top
from driftkeel.core.selectors.sharing import labelled, prepare


def recurrence(data: Dataset, selector: Selector, k: int, seed: int, resamples: int = 20) -> Floats:
    """The share of resamples whose top `k` holds each feature. With too few labelled rows, all are 0."""
    data = labelled(data)
    if data.rows < FEWEST_ROWS or data.width == 0:
        return np.zeros(data.width)
    drawn = draw_resamples(data, resamples, seed)
    rank = prepare(selector, data, [resample.train for resample in drawn])
    chosen = [top(rank(resample.train, k, resample.seed), k) for resample in drawn]
    return np.bincount(np.concatenate(chosen), minlength=data.width) / resamples
