"""The resampling profile as one would write it on the usual libraries. Runs in their own environment.

Like Driftkeel it ranks once for all budgets. Resamples run on every core, in forked single-thread workers.
It reads a request from each line of standard input, and answers with a line of JSON.
"""

import json
import multiprocessing
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.metadata import version
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import scale

RESAMPLES = HALVES = 50
LIBRARIES = {"mrmr": "mrmr", "relieff": "fast_select"}
PACKAGES = {"mrmr": "mrmr-selection", "relieff": "fast-select"}

table = {}  # filled before the workers are forked


def forest(seed):
    return ExtraTreesClassifier(200, max_depth=3, random_state=seed)


def etree(x, y, k, seed):
    return np.argsort(-forest(seed).fit(x, y).feature_importances_)


def mrmr(x, y, k, seed):
    classify = import_module("mrmr").mrmr_classif
    return classify(pd.DataFrame(x), pd.Series(y), k, n_jobs=1, show_progress=False)


def relieff(x, y, k, seed):
    model = import_module("fast_select").ReliefF(k, n_neighbors=10, backend="cpu", n_jobs=1)
    return model.fit(x, y).top_features_


def lasso_stability(x, y, k, seed):
    """At Driftkeel's default penalty: a quarter of the smallest that keeps every feature out of a half."""
    x, random, counts = scale(x), np.random.default_rng(seed), np.zeros(x.shape[1])
    model = LogisticRegression(C=8 / abs(x.T @ (y - y.mean())).max(), l1_ratio=1, solver="liblinear")
    for _ in range(HALVES):
        half = random.permutation(len(y))[: len(y) // 2]
        counts += model.fit(x[half], y[half]).coef_[0] != 0
    return np.argsort(-counts)


def run_resample(select, budgets, numbered):
    """The seconds spent selecting, and in all."""
    began, (seed, (train, test)), x, y = perf_counter(), numbered, table["x"], table["y"]
    ranking = list(select(x[train], y[train], max(budgets), seed))
    selecting = perf_counter() - began
    for k in budgets:
        part = x[:, ranking[:k]]
        roc_auc_score(y[test], forest(seed).fit(part[train], y[train]).predict_proba(part[test])[:, 1])
    return selecting, perf_counter() - began


def measure(select, path, budgets, cores, cap):
    began = perf_counter()
    frame = pd.read_parquet(path)
    table["y"] = np.unique(frame.pop("target"), return_inverse=True)[1]
    table["x"] = np.nan_to_num(frame.to_numpy(np.float64))
    splits = StratifiedShuffleSplit(RESAMPLES, test_size=0.2, random_state=0).split(table["x"], table["y"])
    finished = []
    with multiprocessing.get_context("fork").Pool(cores) as pool, suppress(multiprocessing.TimeoutError):
        started = perf_counter()
        results = pool.imap_unordered(partial(run_resample, select, budgets), enumerate(splits))
        while len(finished) < RESAMPLES:
            finished.append(results.next(max(started + cap - perf_counter(), 0)))
    return {"reading": started - began, "running": perf_counter() - started, "finished": finished}


def main(selector):
    import_module(LIBRARIES.get(selector, "sklearn"))
    package = PACKAGES.get(selector, "scikit-learn")
    print(json.dumps(f"{package} {version(package)}"), flush=True)
    select = globals()[selector]
    select(np.random.default_rng(0).random((40, 5)), np.arange(40) % 2, 2, 0)  # compiling is not timed
    print(json.dumps("ready"), flush=True)
    for line in sys.stdin:
        print(json.dumps(measure(select, **json.loads(line))), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
