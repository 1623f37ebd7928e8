"""Samples of windows' rows, and the one binned table that the estimators work on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy

from driftkeel.core.arrays import Codes, Floats, Ints, Mask
from driftkeel.core.performance.boosting import BINS
from driftkeel.core.performance.task import LARGEST, Task, present

SAMPLE_ROWS = 1000  # to keep of each window
KEPT_WINDOWS = 64  # labelled ones, and as many unlabelled
MOST_ROWS = 32_000  # of either, and down to an eighth of that with many classes
MOST_COLUMNS = 24
EDGE_ROWS = 4000  # that bin edges are taken from
SCREEN_ROWS = 2000  # that columns are chosen on


@dataclass(frozen=True)
class WindowSample:
    """Some rows of one window, in their order. `features` is columns by rows, with NaN for missing."""

    features: Floats
    prediction: Floats
    target: Floats
    rows: float  # that the sample stands for

    def __len__(self) -> int:
        return len(self.target)

    def where(self, kept: Mask) -> "WindowSample":
        if kept.all():
            return self
        rows = self.rows * float(kept.mean())
        return WindowSample(self.features[:, kept], self.prediction[kept], self.target[kept], rows)

    def thinned(self, most: int) -> "WindowSample":
        if len(self) <= most:
            return self
        kept = sampled_rows(len(self), most)
        return WindowSample(self.features[:, kept], self.prediction[kept], self.target[kept], self.rows)


@lru_cache(maxsize=16)
def sampled_rows(rows: int, most: int = SAMPLE_ROWS) -> Ints:
    """Which rows to keep: always the same for the same count, so that late labels find their rows."""
    kept = np.arange(min(rows, most))
    if rows > most:
        kept = np.sort(np.random.default_rng(rows).choice(rows, most, replace=False, shuffle=False))
    kept.flags.writeable = False
    return kept


def usable(samples: Sequence[WindowSample], *, labelled: bool) -> list[WindowSample]:
    """The rows that have a prediction, and a label if `labelled`, in the newest windows that have any."""
    kept = (s.where(present(s.prediction) & (present(s.target) | (not labelled))) for s in samples if len(s))
    return [sample for sample in kept if len(sample)][-KEPT_WINDOWS:]


@dataclass(frozen=True)
class Table:
    """The labelled windows' rows, then the unlabelled ones'."""

    task: Task
    columns: Ints  # each kept column's place in the samples
    categorical: Mask
    values: Floats  # columns by rows. A category is its rank by mean score, and infinite if never seen
    prediction: Floats  # rows by outputs: one for two classes or a value, else one for each class
    target: Floats
    score: Floats  # the prediction as one number
    weights: Floats  # the rows that each row stands for
    starts: Ints  # of each window, and the end
    labelled_windows: int

    @property
    def labelled_rows(self) -> int:
        return int(self.starts[self.labelled_windows])

    @cached_property
    def windows(self) -> Ints:
        """Each row's window."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def codes(self) -> Codes:
        return self.binned(self.values)

    @cached_property
    def prediction_codes(self) -> Codes:
        columns = [self.score]
        if self.prediction.shape[1] > 1:
            columns += [self.prediction.max(axis=1), self.prediction.argmax(axis=1)]
        return self.binned(np.array(columns, np.float64))

    def binned(self, values: Floats) -> Codes:
        return binned(values, self.labelled_rows)

    def window_sums(self, values: Floats | Mask) -> Floats:
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)


def binned(values: Floats, reference_rows: int) -> Codes:
    """Each column's quantile bins on the first rows. Missing is 0."""
    codes, reference = np.zeros(values.shape, np.uint8), sampled_rows(reference_rows, EDGE_ROWS)
    for column, out in zip(values, codes, strict=True):
        known = np.sort(column[reference])
        known = known[~np.isnan(known)]
        edges = np.unique(known)
        if len(edges) > BINS - 2:
            edges = np.unique(known[np.arange(1, BINS - 1) * len(known) // (BINS - 1)])
        out[:] = np.where(np.isnan(column), 0, np.searchsorted(edges, column) + 1)
    return codes


def tabulate(
    task: Task, labelled: Sequence[WindowSample], later: Sequence[WindowSample], categorical: Mask
) -> Table:
    most = int(MOST_ROWS * np.clip(2 / max(task.classes, 2), 1 / 8, 1))
    samples = _within(labelled, most) + _within(later, most)
    sizes = np.array([len(sample) for sample in samples])
    known = int(sizes[: len(labelled)].sum())
    prediction = as_outputs(task, np.concatenate([sample.prediction for sample in samples]))
    prediction = prediction.clip(-LARGEST, LARGEST)
    score = _score(task, prediction, known)
    columns = _screen(samples[: len(labelled)], score[:known])
    values = np.concatenate([sample.features[columns] for sample in samples], axis=1, dtype=np.float64)
    values = np.where(np.isinf(values), values, values.clip(-LARGEST, LARGEST))
    for column in np.flatnonzero(categorical[columns]):
        values[column] = _ranked_categories(values[column], score[:known])
    return Table(
        task,
        columns,
        categorical[columns],
        values,
        prediction,
        np.concatenate([sample.target for sample in samples], dtype=np.float64).clip(-LARGEST, LARGEST),
        score,
        np.repeat([sample.rows / len(sample) for sample in samples], sizes),
        np.concatenate([[0], np.cumsum(sizes)]),
        len(labelled),
    )


def as_outputs(task: Task, values: Floats) -> Floats:
    """Predictions or targets as rows by outputs. Among several classes, a class's number is one-hot."""
    if values.ndim == 2:
        return values.astype(np.float64)
    if task.kind in ("binary", "regression"):
        return values[:, None].astype(np.float64)
    return np.asarray(values[:, None] == np.arange(task.classes), np.float64)


def from_outputs(task: Task, prediction: Floats) -> Floats:
    if task.kind == "multiclass":
        return prediction
    return prediction.argmax(axis=1).astype(np.float64) if task.kind == "labels" else prediction[:, 0]


def _within(samples: Sequence[WindowSample], rows: int) -> list[WindowSample]:
    return [sample.thinned(max(rows // len(samples), 1)) for sample in samples]


def _score(task: Task, prediction: Floats, known: int) -> Floats:
    """Log odds, the value, or with several classes the first principal component."""
    if task.kind == "binary":
        return np.asarray(scipy.special.logit(np.clip(prediction[:, 0], 1e-4, 1 - 1e-4)))
    if prediction.shape[1] == 1:
        return prediction[:, 0]
    centred = prediction[sampled_rows(known, SCREEN_ROWS)]
    centred = centred - centred.mean(axis=0)
    return np.asarray(prediction @ np.linalg.eigh(centred.T @ centred)[1][:, -1])


def _screen(labelled: Sequence[WindowSample], score: Floats) -> Ints:
    """The MOST_COLUMNS columns whose bins explain most of the score's variance, beyond chance."""
    width = len(labelled[0].features)
    if width <= MOST_COLUMNS:
        return np.arange(width)
    step = max(len(score) // SCREEN_ROWS, 1)
    values = np.concatenate([sample.features[:, ::step] for sample in labelled], axis=1)
    scores = np.split(score, np.cumsum([len(sample) for sample in labelled])[:-1])
    centred = np.concatenate([each[::step] for each in scores]) - score.mean()
    explained = []
    for codes in binned(values, len(centred)):
        counts, sums = np.bincount(codes), np.bincount(codes, centred)
        explained.append((sums**2 / np.maximum(counts, 1)).sum() - np.count_nonzero(counts) * centred.var())
    return np.sort(np.argsort(explained, kind="stable")[-MOST_COLUMNS:])


def _ranked_categories(column: Floats, score: Floats) -> Floats:
    """Ordered by the score, categories can be split like numbers, and no label leaks into a backtest."""
    levels, codes = np.unique(column, return_inverse=True)
    counts = np.bincount(codes[: len(score)], minlength=len(levels))
    means = np.bincount(codes[: len(score)], score - score.mean(), len(levels)) / (counts + 5)
    ranks = np.where(counts > 0, np.argsort(np.argsort(means, kind="stable")), np.inf)
    return np.where(np.isnan(column), np.nan, ranks[codes])
