"""Makes columns fit for selectors that need plain numbers, learning from the training rows alone."""

from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, kernel
from driftkeel.core.dataset import Dataset

FOLDS = 5
PRIOR_ROWS = 5.0  # a rare category is pulled towards the overall mean by this many rows


def needs_encoding(data: Dataset) -> Mask:
    """Categorical features with more than two values. Two codes are numbers as good as any others."""
    needs = data.categorical.copy()
    needs[needs] = (data.x[:, needs] > 1).any(axis=0)
    return needs


def encode(data: Dataset, train: Ints) -> Dataset:
    """Replace each category by its mean target among the `train` rows. Missing is a category.

    A training row's mean leaves out its own fold, so that a column of many rare values cannot carry the
    row's label back to it.
    """
    features = np.flatnonzero(needs_encoding(data))
    if not len(features):
        return data
    x, categorical = data.x.copy(order="F"), data.categorical.copy()
    folds = np.full(data.rows, FOLDS)
    # Stratified, because a fold's mean target would otherwise be set against that of the other folds.
    folds[train[np.argsort(data.y[train], kind="stable")]] = np.arange(len(train)) % FOLDS
    for feature in features:
        codes = np.nan_to_num(x[:, feature] + 1).astype(np.int64)
        x[:, feature] = _category_means(codes, folds, train, _outcome(data, codes[train], train))
    categorical[features] = False
    return replace(data, x=x, categorical=categorical)


def _outcome(data: Dataset, codes: Ints, train: Ints) -> Floats:
    """The target as one number. Classes get the scores that these categories tell apart best."""
    y = data.y[train]
    if data.task != "multiclass":
        return y
    labels = np.unique(y, return_inverse=True)[1]
    levels = np.unique(codes, return_inverse=True)[1]
    counts = np.zeros((levels.max() + 1, labels.max() + 1))
    np.add.at(counts, (levels, labels), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(y)
    residuals = (counts - expected) / np.sqrt(expected)
    scores = np.linalg.eigh(residuals.T @ residuals)[1][:, -1] / np.sqrt(counts.sum(axis=0))
    return np.asarray(scores[labels])


def _category_means(codes: Ints, folds: Ints, train: Ints, outcome: Floats) -> Floats:
    shape = (FOLDS + 1, codes.max() + 1)
    cells = np.ravel_multi_index((folds[train], codes[train]), shape)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    sums = np.bincount(cells, outcome - outcome.mean(), counts.size).reshape(shape)
    means = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts + PRIOR_ROWS)
    return np.asarray(means[folds, codes])


def standardise(data: Dataset, rows: Ints) -> tuple[Floats, Floats]:
    """The features of `rows` as z-scores, features by rows, and their standard deviations.

    A missing value becomes the mean, and a constant feature all zeros.
    """
    scores, deviations = np.empty((data.width, len(rows))), np.empty(data.width)
    _standardise(np.ascontiguousarray(data.x.T), rows.astype(np.uint64), scores, deviations)
    return scores, deviations


@kernel
def _standardise(columns: Floats, rows: np.ndarray, scores: Floats, deviations: Floats) -> None:
    for feature in range(len(columns)):
        column, out, origin = columns[feature], scores[feature], 0.0
        for row in rows:  # about a value of its own, a constant column is exactly zero
            origin = column[row]
            if origin == origin:
                break
        for slot in range(len(out)):
            out[slot] = column[rows[slot]] - origin
        present = total = squares = 0.0
        for slot in range(len(out)):
            present += 1.0 if out[slot] == out[slot] else 0.0
            total += out[slot] if out[slot] == out[slot] else 0.0
        mean = total / max(present, 1.0)
        for slot in range(len(out)):
            out[slot] = out[slot] - mean if out[slot] == out[slot] else 0.0
            squares += out[slot] * out[slot]
        deviations[feature] = np.sqrt(squares / max(present, 1.0))
        scale = np.sqrt(len(out) / squares) if squares > 0 else 0.0
        for slot in range(len(out)):
            out[slot] *= scale
