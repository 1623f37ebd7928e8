"""Selections alone, for callers that need no score."""

import numpy as np

from driftkeel.core.arrays import Mask
from driftkeel.core.dataset import Dataset
from driftkeel.core.profile.splits import draw_resamples
from driftkeel.core.selectors.base import Selector, top
from driftkeel.core.selectors.sharing import prepare


def selections(data: Dataset, selector: Selector, k: int, seed: int, resamples: int = 20) -> Mask:
    """Resamples by features, True for the top `k`. `data` comes from `labelled`."""
    drawn = draw_resamples(data, resamples, seed)
    rank = prepare(selector, data, [resample.train for resample in drawn])
    chosen = np.zeros((resamples, data.width), bool)
    for row, resample in zip(chosen, drawn, strict=True):
        row[top(rank(resample.train, k, resample.seed), k)] = True
    return chosen
