"""What a selector is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset


@dataclass(frozen=True)
class Selector:
    """`weigh(data, k, seed)` gives each feature a finite weight; the `k` heaviest are selected.

    The weights must also order the top `k`, so that one call serves every smaller budget.
    """

    name: str
    weigh: Callable[[Dataset, int, int], Floats]
    supervised: bool = True


def top(weights: Floats, k: int) -> Ints:
    """The `k` heaviest features along the last axis, heaviest first. Ties go to the earlier column."""
    return np.argsort(-weights, axis=-1, kind="stable")[..., :k]
