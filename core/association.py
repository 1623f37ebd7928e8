"""How much a feature says about the target, on one scale for every kind of feature and target."""

import numpy as np

from driftkeel.core.arrays import Floats


def association(tables: Floats, caution: float = 0.0) -> Floats:
    """From 0 to 1, for tables of bins by classes whose last class is the unlabelled; NaN without labels.

    This is Linfoot's coefficient on bias-corrected mutual information, which equals |r| for normal data.
    A rare class carries little information, so the information is scaled up to that of an even split.
    `caution` is how many standard errors of noise are taken off as well.
    """
    joint = tables[..., :-1]
    bins, classes = joint.sum(axis=-1), joint.sum(axis=-2)
    rows = bins.sum(axis=-1)
    total = np.maximum(rows, 1)
    entropy = np.log(total) - _weighted_logs(classes).sum(axis=-1) / total
    left = (_weighted_logs(bins).sum(axis=-1) - _weighted_logs(joint).sum(axis=(-1, -2))) / total
    degrees = (np.count_nonzero(bins, axis=-1) - 1) * (np.count_nonzero(classes, axis=-1) - 1)
    noise = degrees + caution * np.sqrt(2 * np.abs(degrees))
    information = np.maximum(entropy - left - noise / (2 * total), 0)
    information *= np.log(2) / np.clip(entropy, 0.02, np.log(2))
    return np.where(rows > 0, np.sqrt(-np.expm1(-2 * information)), np.nan)


def _weighted_logs(counts: Floats) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))
