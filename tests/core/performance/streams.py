"""A model that knows the true relation. Columns 0, 1 and the idle 4 go together, and 3 is a category."""

import numpy as np
from scipy.special import expit, softmax
from sklearn import metrics as sk

from driftkeel.core.performance.samples import WindowSample
from driftkeel.core.performance.task import Task

BINARY, MULTICLASS = Task("binary", 2), Task("multiclass", 5)
LABELS, REGRESSION = Task("labels", 5), Task("regression")
CATEGORICAL = np.array([False, False, False, True, False])


def signal(x):
    """The last column is an input that is not logged."""
    x = np.nan_to_num(x)
    return 1.5 * x[0] + 0.5 * x[1] + 0.8 * x[2] + np.array([0, 1, -1, 0.5, 0])[x[3].astype(int)] + x[5]


def output(task, signals):
    if task.kind == "regression":
        return 10 * signals
    return (
        expit(signals - 1) if task.kind == "binary" else softmax(np.outer(signals, np.arange(5) - 2), axis=1)
    )


def windows(task, count, seed, *, rows=400, fault=None, select=None, unlogged=0.0, relation=1.0, idle=0.7):
    rng, samples = np.random.default_rng(seed), []
    for _ in range(count):
        x = rng.standard_normal((6, 4 * rows))
        x[1], x[3], x[5] = 0.6 * x[0] + 0.8 * x[1], rng.integers(0, 4, 4 * rows), unlogged * x[5]
        x[4] += idle * (x[0] + x[1])
        x = x[:, select(x) if select else slice(None)][:, :rows]
        truth = output(task, relation * signal(x))
        if task.kind == "regression":
            target = truth + rng.standard_normal(x.shape[1]) * 4 * np.exp(x[2] / 2)
        elif task.kind == "binary":
            target = rng.random(x.shape[1]) < truth
        else:
            target = (truth.cumsum(axis=1) < rng.random((x.shape[1], 1))).sum(axis=1)
        if fault:
            column, change = fault
            x[column] = change(x[column])
        prediction = output(task, signal(x))
        prediction = prediction.argmax(axis=1).astype(float) if task.kind == "labels" else prediction
        samples.append(
            WindowSample(x[:5].copy(), prediction, target.astype(float), len(target)).thinned(1000)
        )
    return samples


def realised(task, samples):
    p, y = (np.concatenate([getattr(each, side) for each in samples]) for side in ("prediction", "target"))
    if task.kind == "regression":
        return {"mae": sk.mean_absolute_error(y, p), "rmse": sk.root_mean_squared_error(y, p)}
    if task.kind == "labels":
        return {"error_rate": (p != y).mean(), "accuracy": (p == y).mean()}
    if task.kind == "multiclass":
        return {"brier": sk.brier_score_loss(y, p), "accuracy": (p.argmax(axis=1) == y).mean()}
    return {
        "brier": sk.brier_score_loss(y, p),
        "auc": sk.roc_auc_score(y, p),
        "accuracy": ((p >= 0.5) == y).mean(),
    }


def every(step, value):
    return lambda column: np.where(np.arange(len(column)) % step == 0, value, column)


PERMUTED, ZERO, CENTS = (0, lambda v: v[::-1]), (0, lambda v: v * 0), (0, lambda v: v * 100)
