"""A bounded number that is measured on every window, and what it takes to add a kind of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints
from driftkeel.core.coding import MISSING, Coding
from driftkeel.core.detection.layout import Layout
from driftkeel.core.incident import Kind
from driftkeel.core.summary import BINS, Summary

MEAN, SHARE, CORRELATION = range(3)


@dataclass(frozen=True)
class Statistic:
    """The mean of a score that each bin of `column` has, or its correlation with a score of `partner`."""

    aspect: str
    form: int
    column: int
    weights: Floats
    floor: float  # the least change that matters, as a multiple of `min_effect`
    variance: float = 1.0  # of one row; for shares and correlations it follows from their level
    jump: float = 0.0  # how far one rare row can move the sum, which fattens the tail
    partner: int = -1
    partner_weights: Floats | None = None
    level: int = -1  # the category that it is about
    contrast: int = -1
    fitted: bool = False  # its weights were fitted to the first windows, which so cannot be its baseline
    rises_only: bool = False
    clumps: bool = False  # it follows its column's ordinary values, and so shares their autocorrelation
    clump: float = 1.0  # how many rows come at once, as far as their order shows
    control: Floats | None = None  # a score whose part in `weights` is taken out, window by window

    @property
    def columns(self) -> list[int]:
        return [self.column] if self.partner < 0 else [self.column, self.partner]


@dataclass(frozen=True)
class Plan:
    """A check's statistics, as arrays for a kernel."""

    columns: Ints
    weights: Floats
    partners: Ints
    partner_weights: Floats
    controls: Floats

    @classmethod
    def of(cls, statistics: list[Statistic]) -> "Plan":
        scores = np.zeros((3, len(statistics), BINS + 1))
        for row, statistic in enumerate(statistics):
            for part, given in enumerate((statistic.weights, statistic.partner_weights, statistic.control)):
                if given is not None:
                    scores[part, row, : len(given)] = given
        columns = np.array([statistic.column for statistic in statistics], np.int64)
        partners = np.array([statistic.partner for statistic in statistics], np.int64)
        return cls(columns, scores[0], partners, scores[1], scores[2])


@dataclass(frozen=True)
class Names:
    """The commonest of the values that have no bin of their own."""

    new: list[str] = field(default_factory=list)
    new_or_rare: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tail:
    """The values of a categorical column that have no bin of their own, among a sample of a window's rows."""

    rows: int
    counts: Floats  # of each value
    names: Names


@dataclass(frozen=True)
class Binned:
    """One window, ready to be measured."""

    codes: Codes  # columns by rows
    counts: Floats  # columns by bins
    summary: Summary
    tails: dict[int, Tail]  # by column


@dataclass(frozen=True)
class Sight:
    """One column over some windows."""

    table: Floats  # bins by classes
    moments: Floats  # the sums of x and x² about the origin
    names: Names = field(default_factory=Names)

    @classmethod
    def at_founding(cls, coding: Coding, classes: int) -> "Sight":
        """The windows that a column's bins were learnt from, as far as the bins tell."""
        table, offsets = np.zeros((BINS + 1, classes)), coding.middles - coding.origin
        table[:, -1] = coding.counts
        return cls(table, np.array([offsets, offsets**2]) @ coding.counts[:BINS])

    @property
    def counts(self) -> Floats:
        return np.asarray(self.table.sum(axis=1))

    @property
    def present(self) -> float:
        return float(self.table[:MISSING].sum())

    @property
    def shares(self) -> Floats:
        return self.counts[:MISSING] / max(self.present, 1.0)

    @property
    def offset(self) -> float:
        """The mean, less the origin."""
        return float(self.moments[0]) / max(self.present, 1.0)

    def mean(self, origin: float) -> float:
        """Without the rounding error of adding the origin back."""
        mean = origin + self.offset
        return 0.0 if abs(mean) < 1e-12 * abs(origin) else mean

    @property
    def constant(self) -> bool:
        return self.deviation <= 1e-6 * abs(self.offset)

    @property
    def deviation(self) -> float:
        return float(np.sqrt(max(self.moments[1] / max(self.present, 1.0) - self.offset**2, 0.0)))


@dataclass(frozen=True)
class Change:
    """What a check needs to put a departure into words."""

    statistic: Statistic
    layout: Layout
    labelled: bool
    was: float
    now: float
    before: Sight
    after: Sight

    @property
    def coding(self) -> Coding:
        return self.layout.codings[self.statistic.column]


@dataclass(frozen=True)
class Check:
    """`plan(layout, labelled)` lists the statistics that need labels, or those that do not.
    `measure` returns each one's value on a window, and the number of rows behind it."""

    kind: Kind
    budget: float  # its share of the stream's false alarms
    plan: Callable[[Layout, bool], Iterable[Statistic]]
    measure: Callable[[Plan, Binned], tuple[Floats, Floats]]
    describe: Callable[[Change], str]


def indicator(*bins: int) -> Floats:
    weights = np.zeros(BINS)
    weights[list(bins)] = 1.0
    return weights


def shape_of(weights: Floats, shares: Floats) -> tuple[float, float]:
    """A score's variance, and the size of its rare values in standard deviations (0 if it is normal)."""
    centred = weights - weights @ shares
    squares = centred * centred * shares
    variance = max(float(squares.sum()), 1e-4)
    skewness, kurtosis = float(squares @ centred) / variance**1.5, float(squares @ centred**2) / variance**2
    # With no spread in the baseline, any other value is a rare one.
    rare = 100.0 if variance == 1e-4 else 0.0
    return variance, max(abs(skewness), max(kurtosis - 3, 0.0) ** 0.5, rare)


def hermite(scores: Floats, order: int) -> Floats:
    """Scores for location, spread, skew and tails: uncorrelated and of unit variance on normal data."""
    z = scores if order < 3 else np.clip(scores, -2.5, 2.5)
    square = z * z
    if order <= 2:
        return z if order == 1 else (square - 1) / 2**0.5
    return z * (square - 3) / 6**0.5 if order == 3 else (square * (square - 6) + 3) / 24**0.5


def measure_means(plan: Plan, window: Binned) -> tuple[Floats, Floats]:
    counts = window.counts[plan.columns]
    rows = len(window.codes[0]) - counts[:, MISSING]
    return np.einsum("ij,ij->i", counts, plan.weights) / np.maximum(rows, 1.0), rows
