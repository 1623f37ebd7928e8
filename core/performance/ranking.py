"""The exact ROC AUC of rows that are at hand."""

import numpy as np

from driftkeel.core.arrays import Floats, Mask


def auc(positive: Mask, scores: Floats) -> float:
    """The share of (positive, negative) pairs that are in the right order. Ties count half."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / 2 / len(negatives))
