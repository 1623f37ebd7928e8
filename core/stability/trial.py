"""What every measurement of a table's stability is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.dataset import Dataset
from driftkeel.core.selectors.base import Selector
from driftkeel.core.selectors.filter import Filter
from driftkeel.core.selectors.ranks import Ranks
from driftkeel.core.selectors.sharing import labelled
from driftkeel.core.selectors.tally import Tally
from driftkeel.core.similarity import ABSENT, SetSimilarity, Similarity
from driftkeel.core.stability.chains import band


@dataclass(frozen=True)
class Score:
    """The similarity of each pair of tables compared, and their mean in each shuffled order."""

    steps: Floats
    shuffled: Floats
    selections: list[list[int]] = field(default_factory=list)  # of an increasing chain's tables

    @classmethod
    def of(cls, orders: Floats) -> "Score":
        """From orders by steps, the true order first."""
        return cls(orders[0], orders[1:].mean(axis=1) if orders.size else np.zeros(0))

    @classmethod
    def in_any_order(cls, steps: Floats, shuffles: int | None) -> "Score":
        """For tables that each have all the rows, so that shuffling them changes nothing."""
        return cls.of(np.array([steps] if shuffles == 0 else [steps, steps]))

    @property
    def value(self) -> float | None:
        """None if there was nothing to compare, as with one feature."""
        return float(self.steps.mean()) if len(self.steps) else None

    @property
    def band(self) -> tuple[float, float] | None:
        return band(self.shuffled) if len(self.shuffled) else None


@dataclass(frozen=True)
class StabilityTask:
    """`shuffles=None` draws the bands that are quick to draw. `spread` maps a function over tasks."""

    data: Dataset
    selector: Selector
    k: int
    similarity: Similarity
    seed: int = 0
    shuffles: int | None = None
    spread: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]] = map

    @cached_property
    def tally(self) -> Tally:
        assert isinstance(self.selector, Filter)
        return self.selector.tally(self.data)

    @cached_property
    def ranks(self) -> Ranks:
        return Ranks(self.tally)

    @cached_property
    def weights(self) -> Floats:
        """On the whole table."""
        if isinstance(self.selector, Filter):
            return self.selector.score_table(self.ranks if self.selector.ranked else self.tally)
        return self.weigh(self.data, 0)

    def weigh(self, data: Dataset, table: int) -> Floats:
        """Each table has a seed of its own: a shared one would make a random selector look steadier."""
        labels = data.y[~np.isnan(data.y)]
        if not data.rows or (self.selector.supervised and not (labels != labels[:1]).any()):
            return np.zeros(data.width)
        seed = int(np.random.SeedSequence([self.seed, table]).generate_state(1)[0] >> 1)
        usable = data if isinstance(self.selector, Filter) else labelled(data)
        # A chain starts with too few rows for a variance.
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.selector.weigh(usable, min(self.k, data.width), seed)

    def weigh_part(self, rows: Ints | slice, features: Ints, table: int) -> Floats:
        """The weights from some rows and features, with the other features marked absent."""
        weights = np.full(self.data.width, ABSENT)
        if len(features) <= self.k and isinstance(self.similarity, SetSimilarity):
            weights[features] = 0.0  # all are selected, whatever they weigh
        else:
            weights[features] = self.weigh(self.data.take_rows(rows).take_features(features), table)
        return weights

    def compare(self, pairs: Iterable[tuple[Floats, Floats]]) -> Floats:
        return np.array([self.similarity.between(first, second, self.k) for first, second in pairs])
