"""Repeated stratified splits. They are those of scikit-learn's StratifiedShuffleSplit, without its import."""

import math
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Ints
from driftkeel.core.dataset import Dataset

HELD_OUT = 0.2
FEWEST_ROWS = 10


@dataclass(frozen=True)
class Resample:
    train: Ints
    test: Ints
    seed: int  # for the selector and the scoring forest


def draw_resamples(data: Dataset, count: int, seed: int, fixed_seed: bool = False) -> list[Resample]:
    """Split `data`, whose rows are all labelled if it has a target, `count` times.

    With `fixed_seed` a randomised selector tries the same candidates on every resample, so that its
    stability depends on that one seed. By default each resample has a seed of its own.
    """
    labels = data.y if data.task in ("binary", "multiclass") else np.zeros(data.rows)
    strata = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    random = np.random.RandomState(seed % 2**32)
    seeds = np.full(count, seed % 2**32) if fixed_seed else np.random.SeedSequence(seed).generate_state(count)
    return [Resample(*_split(strata, random), seed=int(own)) for own in seeds]


def _split(strata: list[Ints], random: np.random.RandomState) -> tuple[Ints, Ints]:
    sizes = np.array([len(rows) for rows in strata])
    held_out = math.ceil(HELD_OUT * sizes.sum())
    trained = _apportion(sizes, sizes.sum() - held_out, random)
    tested = _apportion(sizes - trained, held_out, random)
    shuffled = [random.permutation(rows) for rows in strata]
    train = np.concatenate([rows[:count] for rows, count in zip(shuffled, trained, strict=True)])
    test = np.concatenate([rows[len(rows) - count :] for rows, count in zip(shuffled, tested, strict=True)])
    return random.permutation(train), random.permutation(test)


def _apportion(sizes: Ints, seats: int, random: np.random.RandomState) -> Ints:
    """Share `seats` in proportion to `sizes`, by largest remainder, with ties drawn by lot."""
    quotas = sizes / sizes.sum() * seats
    shares: Ints = quotas.astype(np.int64)
    remainders = quotas - shares
    for remainder in np.unique(remainders)[::-1]:
        if (spare := seats - shares.sum()) == 0:
            break
        shares[random.permutation(np.flatnonzero(remainders == remainder))[:spare]] += 1
    return shares
