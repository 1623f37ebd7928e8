"""The noisy variant of the three stabilities: the mean similarity of a table's selection to those of 10
copies.

    record:    each value gets normal noise of `noise` standard deviations
    feature:   ceil(noise * m) shuffled copies of features are added to the m that there are
    lyapunov:  both

Lazebnik and Rosenfeld (2024), "A new definition for feature selection stability analysis".

>>> from driftkeel.core.dataset import Dataset
>>> from driftkeel.core.selectors.variance import VARIANCE
>>> from driftkeel.core.similarity import get_similarity
>>> x = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 10, 100]
>>> data = Dataset(tuple("abc"), x, np.zeros(3, bool), np.full(1000, np.nan), "none")
>>> task = StabilityTask(data, VARIANCE, k=1, similarity=get_similarity("jaccard"))
>>> noisy_score(task, "record").value
1.0
"""

from dataclasses import replace
from math import ceil

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.dataset import Dataset
from driftkeel.core.report import Definition
from driftkeel.core.selectors.variance import VARIANCE
from driftkeel.core.similarity import ABSENT
from driftkeel.core.stability.trial import Score, StabilityTask

COPIES = 10
NOISE = 0.1


def noisy_score(trial: StabilityTask, definition: Definition, noise: float = NOISE) -> Score:
    """The order of the rows plays no part, so there is no band."""
    data = trial.data
    added = 0 if definition == "record" else ceil(noise * data.width)
    deviations = np.sqrt(VARIANCE.weigh(data, data.width, 0))

    def weigh(copy: int) -> Floats:
        generator = np.random.default_rng([trial.seed, copy])
        noisy = data if definition == "feature" else _blur(data, deviations, noise, generator)
        return trial.weigh(_add_decoys(noisy, added, generator) if added else noisy, copy)

    original = np.append(trial.weights, np.full(added, ABSENT))
    return Score.of(
        trial.compare((original, copy) for copy in trial.spread(weigh, range(1, COPIES + 1)))[None]
    )


def _blur(data: Dataset, deviations: Floats, noise: float, generator: np.random.Generator) -> Dataset:
    """Add `noise` standard deviations of normal noise to numbers, and redraw that share of categories."""
    x = generator.standard_normal((data.width, data.rows)).T
    x *= noise * deviations
    x += data.x
    for feature in np.flatnonzero(data.categorical):
        column = data.x[:, feature]
        x[:, feature] = np.where(generator.random(data.rows) < noise, generator.permutation(column), column)
    return replace(data, x=x)


def _add_decoys(data: Dataset, count: int, generator: np.random.Generator) -> Dataset:
    """A decoy is a feature's values in random order: it has the same distribution, and tells nothing."""
    models = generator.choice(data.width, count, replace=False)
    x = np.concatenate([data.x.T, generator.permuted(data.x.T[models], axis=1)]).T
    names = (*data.names, *(f"{data.names[model]} (shuffled)" for model in models))
    return replace(data, names=names, x=x, categorical=np.append(data.categorical, data.categorical[models]))
