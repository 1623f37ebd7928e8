"""The paper's synthetic data sets (Section 5), and a control in which nothing drifts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.stats import ttest_ind

from driftkeel.core.arrays import Floats
from driftkeel.core.dataset import Dataset, Task

ROWS, FEATURES = (50, 5000), (10, 50)

NOTE = (
    "Each data set has 50 to 5,000 rows and 10 to 50 normal features, with means from -10 to 10 and standard "
    "deviations from 0 to 4. The paper names no target for its drift and missing-value experiments, so one "
    "more column from the same generator is the target. Shifted drift draws new means and deviations at the "
    "middle row, and moving drift goes from one draw to the other in a straight line. The two draws must "
    "differ by a t-test on all their values, at p < 0.01."
)


def generate(experiment: str, seed: int, index: int) -> Dataset:
    """Data sets with the same seed and index have the same shape in every experiment."""
    generator = np.random.default_rng([seed, index])
    rows, width = (int(generator.integers(*bounds, endpoint=True)) for bounds in (ROWS, FEATURES))
    return EXPERIMENTS[experiment](generator, rows, width)


def _parameters(generator: Generator, width: int) -> Floats:
    return np.array([generator.uniform(-10, 10, width), generator.uniform(0, 4, width)])


def _draw(generator: Generator, rows: int, parameters: Floats) -> Floats:
    means, deviations = parameters
    values: Floats = generator.normal(means, deviations, (rows, means.shape[-1]))
    return values


def _dataset(x: Floats, y: Floats, task: Task) -> Dataset:
    names = tuple(f"f{feature}" for feature in range(x.shape[1]))
    return Dataset(names, np.asfortranarray(x), np.zeros(len(names), bool), y, task)


def _no_drift(generator: Generator, rows: int, width: int) -> Dataset:
    values = _draw(generator, rows, _parameters(generator, width + 1))
    return _dataset(values[:, :-1], values[:, -1], "numeric")


def _drift(generator: Generator, width: int, progress: Floats) -> Dataset:
    """`progress` is how far each row has come from the first distribution to the second."""
    while True:
        ends = _parameters(generator, width + 1), _parameters(generator, width + 1)
        if ttest_ind(*(_draw(generator, len(progress) // 2, end).ravel() for end in ends)).pvalue < 0.01:
            break
    first, second = (end[:, None] for end in ends)
    values = _draw(generator, len(progress), first + (second - first) * progress[:, None])
    return _dataset(values[:, :-1], values[:, -1], "numeric")


def _shifted(generator: Generator, rows: int, width: int) -> Dataset:
    return _drift(generator, width, (np.arange(rows) >= rows // 2).astype(float))


def _moving(generator: Generator, rows: int, width: int) -> Dataset:
    return _drift(generator, width, np.arange(1, rows + 1) / rows)


def _missing(generator: Generator, rows: int, width: int) -> Dataset:
    """Each row lacks 2% to 10% of its values: with at most 50 features, from one to a tenth."""
    data = _no_drift(generator, rows, width)
    lacking = generator.integers(1, width // 10, (rows, 1), endpoint=True)
    return replace(data, x=np.where(generator.permuted(np.arange(width) < lacking, axis=1), np.nan, data.x))


def _supervised(generator: Generator, rows: int, width: int) -> Dataset:
    """Classes are equal slices of a linear score, which a logistic model gets all right before the noise."""
    x = _draw(generator, rows, _parameters(generator, width - 1))
    classes = generator.integers(2, 20, endpoint=True)
    y = np.argsort(np.argsort(x @ generator.uniform(-10, 10, width - 1))) * classes // rows
    return _dataset(
        x + generator.normal(1, 3, x.shape), y.astype(float), "multiclass" if classes > 2 else "binary"
    )


EXPERIMENTS: dict[str, Callable[[Generator, int, int], Dataset]] = {
    "shifted drift": _shifted,
    "moving drift": _moving,
    "missing values": _missing,
    "supervised": _supervised,
    "no drift": _no_drift,
}
