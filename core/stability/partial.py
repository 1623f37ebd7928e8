"""The partial variant of the three stabilities on a table: the mean similarity of selections on its parts.

    record:    all pairs among 10 disjoint parts of the rows
    feature:   consecutive pairs of tables, where table i lacks feature i
    lyapunov:  all pairs of tables, where table i has part i of the rows and lacks part i of the features

Lazebnik and Rosenfeld (2024), "A new definition for feature selection stability analysis".

Here c is selected, unless it is the feature left out:

>>> from driftkeel.core.dataset import Dataset
>>> from driftkeel.core.selectors.variance import VARIANCE
>>> from driftkeel.core.similarity import get_similarity
>>> x = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 10, 100]
>>> data = Dataset(tuple("abc"), x, np.zeros(3, bool), np.full(1000, np.nan), "none")
>>> task = StabilityTask(data, VARIANCE, k=1, similarity=get_similarity("jaccard"))
>>> partial_score(task, "record").value, partial_score(task, "feature").value
(1.0, 0.5)
"""

from itertools import combinations, pairwise

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.report import Definition
from driftkeel.core.selectors.base import top
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.similarity import ABSENT
from driftkeel.core.stability.chains import RECORD_STEPS, SHUFFLES
from driftkeel.core.stability.trial import Score, StabilityTask

QUICK_VALUES = 1_000_000  # a filter gets a band unasked on a table up to this size


def partial_score(trial: StabilityTask, definition: Definition) -> Score:
    rows, width = trial.data.rows, trial.data.width
    if definition != "record" and width < 2:
        return Score.of(np.zeros((1, 0)))
    if definition == "feature":
        return Score.in_any_order(_leave_one_out(trial), trial.shuffles)
    quick = isinstance(trial.selector, Filter) and rows * width <= QUICK_VALUES
    shuffles = SHUFFLES * quick if trial.shuffles is None else trial.shuffles
    generator = np.random.default_rng(trial.seed)
    orders = (generator.permutation(rows) if shuffle else np.arange(rows) for shuffle in range(shuffles + 1))
    return Score.of(np.array([_parts(trial, order, definition == "lyapunov") for order in orders]))


def _parts(trial: StabilityTask, rows: Ints, leave_out: bool) -> Floats:
    """Every pair of tables, where table i has part i of the rows and may lack part i of the features."""
    features = np.arange(trial.data.width)
    parts = min(RECORD_STEPS, len(features)) if leave_out else RECORD_STEPS

    def weigh(part: int) -> Floats:
        kept = np.delete(features, _part(len(features), part, parts)) if leave_out else features
        return trial.weigh_part(rows[_part(len(rows), part, parts)], kept, part)

    return trial.compare(combinations(trial.spread(weigh, range(parts)), 2))


def _part(size: int, part: int, parts: int) -> slice:
    return slice(size * part // parts, size * (part + 1) // parts)


def _leave_one_out(trial: StabilityTask) -> Floats:
    """Consecutive tables, where table i lacks feature i, as in the paper's worked example."""
    features = np.arange(trial.data.width)
    if isinstance(trial.selector, Filter):
        return _leave_one_weight_out(trial, features)

    def weigh(feature: int) -> Floats:
        return trial.weigh_part(slice(None), np.delete(features, feature), feature)

    return trial.compare(pairwise(trial.spread(weigh, range(len(features)))))


def _leave_one_weight_out(trial: StabilityTask, features: Ints) -> Floats:
    """A filter's other weights stay as they are, so all steps that spare the selection are alike."""

    def tables(step: int) -> tuple[Floats, Floats]:
        first, second = (np.where(features == absent, ABSENT, trial.weights) for absent in (step, step + 1))
        return first, second

    selected = np.isin(features, top(trial.weights, trial.k))
    touching = selected[:-1] | selected[1:]
    steps = np.empty(len(touching))
    steps[touching] = trial.compare(map(tables, np.flatnonzero(touching).tolist()))
    steps[~touching] = trial.compare(map(tables, np.flatnonzero(~touching)[:1].tolist()))
    return steps
