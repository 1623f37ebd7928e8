"""What a check is: statistics to measure on each window, and a way to say that one of them changed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftkeel.core.arrays import Codes, Floats, Hashes, Ints, Mask, Records
from driftkeel.core.columns.coding import Coding
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.sample import Sample
from driftkeel.core.columns.summary import Summary
from driftkeel.core.columns.window_summary import ColumnFigures, Period, WindowSummary
from driftkeel.core.incident import Kind
from driftkeel.core.performance.model import Scored

NEVER = math.inf
BUCKETS = 512
MEMORY_DELAY = 4  # windows, in which a break is found before its values would count as known
FEWEST_ROWS = 8  # behind a statistic that is no count

Measured = tuple[Floats, Floats]  # each statistic's value, and the rows behind it: 0 if it has no value


@dataclass(frozen=True)
class Tolerance:
    """Which changes of a statistic count. Each pair is a fall and a rise: Cohen's h for a share, or else in
    the statistic's own units."""

    least: tuple[float, float]  # the smallest that is reported, as a multiple of `min_effect`
    gross: tuple[float, float] = (NEVER, NEVER)  # the smallest that is a break. 0 makes every change one
    null: float = math.nan  # a collapse to this level is a break too
    variance: float = 0.0  # of one row's part in the statistic, or 0 if it is a share of the rows
    fitted: bool = False  # whether it is fitted to the first windows, which flatter it and so are no baseline
    lasting: float = 0.0  # in a stream that wanders, a smaller break may be the world's doing, and settles
    needs_confirmation: bool = False  # whether one window is never enough, since a few rows can make it
    learnable: bool = (
        True  # whether breaks that are brief, or that keep to a timetable, may be the stream's way
    )


def signature(least: float, variance: float = 0.0, learnable: bool = False) -> Tolerance:
    """For what nature does not do: any rise is a break, and a fall is no news."""
    return Tolerance((NEVER, least), (NEVER, 0.0), variance=variance, learnable=learnable)


@dataclass(frozen=True)
class Statistic:
    aspect: str  # which of its check's measures it is
    tolerance: Tolerance
    column: int = -1  # -1 for the rows as such
    partner: int = -1  # a second column
    level: int = -1  # a bin of the column
    contrast: int = -1  # a class of the outcome
    segment: int = -1
    model: int = -1  # its number, so that each model has a baseline of its own


@dataclass(frozen=True)
class Scope:
    """What a check is asked to watch."""

    layout: Layout
    labelled: bool  # whether the statistics wait for labels
    has_ids: bool = False
    timed: bool = False


@dataclass(frozen=True)
class Plan:
    """One check's statistics, with their fields as arrays."""

    scope: Scope
    statistics: list[Statistic]
    aspects: tuple[str, ...]
    _constants: list[NDArray[Any]] = field(default_factory=list)

    def cached(self, make: Callable[[], ArrayLike]) -> NDArray[Any]:
        """The one array that the check derives from its statistics, made on first use."""
        if not self._constants:
            self._constants.append(np.array(make()))
        return self._constants[0]

    @cached_property
    def fields(self) -> Ints:
        """By statistic: the aspect's place in `aspects`, the column, partner, level, contrast and segment."""
        return np.array(
            [
                (self.aspects.index(s.aspect), s.column, s.partner, s.level, s.contrast, s.segment)
                for s in self.statistics
            ],
            np.int64,
        ).reshape(-1, 6)

    @cached_property
    def columns(self) -> Ints:
        return self.fields[:, 1].copy()

    def pick(self, by_column: NDArray[Any]) -> NDArray[Any]:
        """Each statistic's entry in a table of columns by aspects."""
        return by_column.take(self._cells)

    @cached_property
    def _cells(self) -> Ints:
        return self.columns * len(self.aspects) + self.fields[:, 0]


@dataclass(frozen=True)
class Rows:
    """A window while its rows are at hand. Arrays are columns by rows."""

    values: Floats
    codes: Codes
    counts: Floats  # by column and bin
    table: Summary
    numbers: Records  # by column: sketches.NUMBERS
    hashes: Hashes  # of each row's features
    distinct: Hashes  # the same, sorted and without repeats
    distinct_ids: tuple[int, int]  # how many ids differ, and how many there are
    sampled: Ints  # which rows are in the sample
    sample: Sample
    masked: Floats  # by column: the rows that were blanked, being of another version of the model
    scored: Scored | None


@dataclass
class KnownValues:
    """What the stream has held so far. Windows join it a little late, and a column's never while it is
    broken."""

    value_shares: Floats = field(
        default_factory=lambda: np.zeros((0, BUCKETS))
    )  # by column, hashed into buckets
    windows: Floats = field(default_factory=lambda: np.zeros(0))  # by column: how many have joined
    extremes: Floats = field(default_factory=lambda: np.zeros((0, 2)))  # by column: the lowest and highest
    categories: dict[int, Hashes] = field(default_factory=dict)  # by column, sorted
    arrivals: dict[int, Ints] = field(default_factory=dict)  # the window in which each of those came first

    def widen(self, width: int) -> None:
        """Make room for this many columns."""
        more = width - len(self.windows)
        self.value_shares = np.vstack([self.value_shares, np.zeros((more, BUCKETS))])
        self.windows = np.append(self.windows, np.zeros(more))
        self.extremes = np.vstack([self.extremes, np.full((more, 2), np.nan)])

    def forget(self, columns: list[int]) -> None:
        self.windows[columns], self.extremes[columns] = 0, np.nan


@dataclass(frozen=True)
class Past:
    memory: KnownValues
    windows: list[WindowSummary]  # the last few, oldest first


@dataclass(frozen=True)
class Change:
    """A statistic that has changed, with the rows on either side."""

    scope: Scope
    statistic: Statistic
    index: int  # of the statistic, in a window's `measured`
    rose: bool
    before: Period
    after: Period
    memory: KnownValues

    @property
    def coding(self) -> Coding:
        return self.scope.layout.codings[self.statistic.column]

    @property
    def name(self) -> str:
        return self.coding.name

    @cached_property
    def was(self) -> ColumnFigures:
        return self.before.column(self.statistic.column, self.coding)

    @cached_property
    def now(self) -> ColumnFigures:
        return self.after.column(self.statistic.column, self.coding)

    @cached_property
    def pooled(self) -> tuple[float, float]:
        """The statistic over all rows before, and after."""
        return self.before.pooled(self.index), self.after.pooled(self.index)


class Precedence(IntEnum):
    """Which change explains which. Of those that begin together, the highest is taken for the cause."""

    MODEL = 0
    LINKS = 1
    VOLUME = 2
    DUPLICATES = 3
    VALUES = 4
    MIX = 5


class Specificity(IntEnum):
    """How much a sentence says about the cause. Of an incident's sentences, the most specific leads."""

    VAGUE = 0
    SYMPTOM = 1
    SIGNATURE = 2
    CAUSE = 3


@dataclass(frozen=True)
class Sentence:
    kind: Kind
    claim: str
    specificity: Specificity = Specificity.SYMPTOM
    figures: str = ""  # that are kept apart, so that a segment can be named before them

    @property
    def text(self) -> str:
        return f"{self.claim} ({self.figures})" if self.figures else self.claim


@dataclass(frozen=True)
class Check:
    name: str
    kind: Kind
    aspects: tuple[str, ...]
    plan: Callable[[Scope], Iterator[Statistic]]
    describe: Callable[[Change], Sentence]
    # One of the next two. The first may run on any thread or worker; the second runs in the windows' order.
    measure: Callable[[Plan, Rows], Measured] | None = None
    compare: Callable[[Plan, WindowSummary, Past], Measured] | None = None
    exempt: Callable[[Plan, WindowSummary, Past], Mask] | None = None  # values that cannot be faults
    remember: Callable[[KnownValues, WindowSummary, Ints], None] | None = (
        None  # these columns of a past window
    )
    # The classes of sampled rows in whose shares the change shows, to find its segment by. By default,
    # values.
    classify: Callable[[Change, Floats], Ints] | None = None
    precedence: Precedence = Precedence.VALUES
    budget: float = 1.0  # its weight in the false-alarm budget
