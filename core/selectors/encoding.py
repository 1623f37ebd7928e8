"""Makes columns fit for selectors that need plain numbers, learning from the training rows alone."""

from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask, kernel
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
    x, categorical = np.array(data.x, order="F"), data.categorical.copy()
    folds, y = np.full(data.rows, FOLDS, np.uint8), data.y[train]
    # Stratified, because a fold's mean target would otherwise be set against that of the other folds.
    order = np.argsort(y.astype(np.uint8) if data.task == "binary" else y, kind="stable")  # bytes sort sooner
    folds[train[order]] = np.arange(len(train)) % FOLDS
    for feature in features:
        outcome = _class_scores(x[train, feature], y) if data.task == "multiclass" else y
        _replace_by_means(x[:, feature], folds, train, outcome - outcome.mean())
    categorical[features] = False
    return replace(data, x=x, categorical=categorical)


def _class_scores(codes: Floats, y: Floats) -> Floats:
    """The target as one number. Classes get the scores that these categories tell apart best."""
    labels = np.unique(y, return_inverse=True)[1]
    levels = np.unique(np.nan_to_num(codes + 1), return_inverse=True)[1]
    counts = np.zeros((levels.max() + 1, labels.max() + 1))
    np.add.at(counts, (levels, labels), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(y)
    residuals = (counts - expected) / np.sqrt(expected)
    scores = np.linalg.eigh(residuals.T @ residuals)[1][:, -1] / np.sqrt(counts.sum(axis=0))
    return np.asarray(scores[labels])


@kernel
def _replace_by_means(column: Floats, folds: Codes, train: Ints, outcome: Floats) -> None:
    codes, levels = np.empty(len(column), np.uint32), 0
    for row in range(len(column)):
        codes[row] = np.int32(column[row] + 1 if column[row] == column[row] else 0)
        levels = max(levels, codes[row] + 1)
    counts, sums = np.zeros((levels, FOLDS + 1)), np.zeros((levels, FOLDS + 1))
    for place in range(len(train)):
        row = train[place]
        counts[codes[row], folds[row]] += 1
        sums[codes[row], folds[row]] += outcome[place]
    for level in range(levels):
        count = total = 0.0
        for fold in range(FOLDS):
            count, total = count + counts[level, fold], total + sums[level, fold]
        for fold in range(FOLDS + 1):
            sums[level, fold] = (total - sums[level, fold]) / (count - counts[level, fold] + PRIOR_ROWS)
    for row in range(len(column)):
        column[row] = sums[codes[row], folds[row]]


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
