"""Seeded tables, and histories of them."""

import numpy as np

from driftkeel.core.columns.summary import Summary
from driftkeel.core.dataset import Dataset
from driftkeel.core.history import History
from driftkeel.core.selectors.tally import Tally

TASKS = ("binary", "multiclass", "numeric")


def dataset(x, y=None, task="binary", categorical=()):
    x = np.asarray(x, float)
    mask = np.isin(np.arange(x.shape[1]), categorical)
    y, task = (np.full(len(x), np.nan), "none") if y is None else (np.asarray(y, float), task)
    return Dataset(tuple(f"f{j}" for j in range(x.shape[1])), x, mask, y, task)


def awkward(task, rows=120, seed=0):
    """Ties, a huge offset, gaps, categories, a boolean, a constant, copies, and rows with no label."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)

    def noisy(scale):
        return signal + scale * rng.normal(size=rows)

    whole = np.round(noisy(1) * 3)
    gaps = np.where(rng.random(rows) < 0.3, np.nan, noisy(0.7))
    levels = np.where(rng.random(rows) < 0.1, np.nan, np.digitize(noisy(1), [-1, 0, 1]) * 3 % 4)
    flag, pair = noisy(2) > 0.5, noisy(1) > 0
    x = [noisy(3), whole, gaps, levels, np.full(rows, 0.1), noisy(2) + 1e12, flag, 7 - whole, pair, gaps]
    y = {
        "binary": noisy(1) > 0,
        "multiclass": np.digitize(noisy(1), [-1, 1]),
        "numeric": noisy(1).round(1) + 1e9,
    }
    return dataset(np.transpose(x), np.where(rng.random(rows) < 0.05, np.nan, y[task]), task, [3, 8])


def windows(data, size):
    stack = Tally(data, binned=True, labelled=True).blocks(np.arange(0, data.rows + 1, size), slice(None))
    return [Summary(*parts) for parts in zip(stack.counts, stack.moments, stack.cross, strict=True)]


def history(summaries):
    found = History()
    for summary in summaries:
        found.add(summary)
    return found
