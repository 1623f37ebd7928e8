"""Slow, obvious twins of the profile's selectors, and tables to try them on."""

import numpy as np

from driftkeel.core.dataset import Dataset


def dataset(x, y, task="binary", categorical=()):
    x = np.asfortranarray(x, np.float64)
    names = tuple(f"f{index}" for index in range(x.shape[1]))
    return Dataset(names, x, np.isin(np.arange(x.shape[1]), categorical), np.asarray(y, np.float64), task)


def table(seed, rows=120, width=12, task="binary", missing=0.0, discrete=0):
    """The first three features carry the signal. The last `discrete` have three values."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, width))
    signal = x[:, 0] * 2 + x[:, 1] * 1.5 - x[:, 2] * 1.5 + random.normal(size=rows)
    x[:, width - discrete :] = np.digitize(x[:, width - discrete :], [-0.5, 0.5])
    x[random.random(x.shape) < missing] = np.nan
    y = {"binary": signal > 0.5, "multiclass": np.digitize(signal, [-1.5, 1.5]), "numeric": signal}[task]
    return dataset(x, y, task)


def mrmr(x, relevance, k):
    redundancy = np.maximum(abs(np.corrcoef(x.T)), 0.001)
    picks = [int(np.argmax(relevance))]
    while len(picks) < k:
        scores = relevance / redundancy[picks].mean(axis=0)
        scores[picks] = -np.inf
        picks.append(int(np.argmax(scores)))
    return picks


def relieff(x, y, neighbours=10):
    """Kononenko's, for continuous features."""
    x = x / np.ptp(x, axis=0)
    weights = np.zeros(x.shape[1])
    for row in range(len(x)):
        differences = abs(x - x[row])
        for label in np.unique(y):
            others = [
                other for other in np.argsort(differences.sum(axis=1)) if y[other] == label and other != row
            ]
            worth = -1 if label == y[row] else np.mean(y == label) / np.mean(y != y[row])
            weights += worth * differences[others[:neighbours]].mean(axis=0)
    return weights / len(x)
