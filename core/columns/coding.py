"""How one column of a stream is binned. The bins freeze on the baseline, so that summaries merge."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Codes, Floats
from driftkeel.core.columns.binning import find_edges
from driftkeel.core.columns.hashing import HashTable, hash_texts
from driftkeel.core.columns.summary import BINS, LARGEST, bin_columns
from driftkeel.core.columns.values import Column, as_finite, as_numbers, as_text, is_text, one_array
from driftkeel.core.report import ColumnKind

MISSING = BINS

# Categories: the commonest have a bin each, other known ones share one, and so do those never seen.
RARE, NEW = BINS - 2, BINS - 1
KNOWN_LEVELS = 1000  # with more than these, no level can be called new
TRUTH_SPELLINGS = {"0": "false", "1": "true", "false": "0", "true": "1"}

# Numbers: two bins at each end take values one and eight whole ranges beyond the baseline's.
FAR = (0, 1, BINS - 2, BINS - 1)
FEW_VALUES = 8  # up to which the share of each says more than a spread or a shape
NORMAL = NormalDist()
EXTREME = NORMAL.cdf(-3.0)
MOST_DIGITS, ON_GRID, GRID_TOLERANCE = 7, 0.97, 1e-7


@dataclass(frozen=True)
class Coding:
    name: str
    kind: ColumnKind
    edges: Floats  # a value above i edges is in bin i
    levels: list[str]  # categories: commonest first
    origin: float
    counts: Floats  # the baseline's rows in each bin, the missing ones last
    middles: Floats  # the mean of the baseline's values in each bin, or in the nearest that has any
    discrete: bool = False  # numbers: each of the baseline's values has a bin to itself
    design_effect: float = 1.0  # how many rows in a run carry the news of one
    bare: bool = True  # numbers: the baseline's have no unit or currency, so one that appears is a change
    step: float = 0.0  # numbers: of the grid that the baseline's values lie on, or 0 if there is none
    source: str = ""  # of a derived column: the column that it is a part of
    part: int = 0  # its place among the parts. The first stands for the source, if that is missing or dropped

    @property
    def column(self) -> str:
        """The name that the stream has for it."""
        return self.source or self.name

    @property
    def categorical(self) -> bool:
        return self.kind == "categorical"

    @cached_property
    def shares(self) -> Floats:
        """Each bin's share of the baseline's values."""
        return self.counts[:BINS] / max(float(self.counts[:BINS].sum()), 1.0)

    @cached_property
    def scores(self) -> Floats:
        """Each bin's normal score. These are bounded, so no single value has much leverage."""
        middles = np.clip(np.cumsum(self.shares) - self.shares / 2, EXTREME, 1 - EXTREME)
        return np.array([NORMAL.inv_cdf(middle) for middle in middles.tolist()])

    @cached_property
    def constant(self) -> bool:
        return int(np.count_nonzero(self.shares)) <= 1

    @cached_property
    def few_valued(self) -> bool:
        return int(np.count_nonzero(self.shares)) <= FEW_VALUES

    @cached_property
    def scale(self) -> float:
        """The usual size of a value that is not 0. `compress` is linear below it, and logarithmic above."""
        sizes, shares = np.abs(self.middles), self.shares * (self.middles != 0)
        order = np.argsort(sizes)
        passed = np.cumsum(shares[order])
        return float(sizes[order][np.searchsorted(passed, passed[-1] / 2)]) if passed[-1] else 1.0

    @cached_property
    def unit(self) -> float:
        """The baseline's standard deviation on the scale of asinh(x / scale)."""
        compressed = np.arcsinh(self.middles / self.scale)
        deviation = float(np.sqrt(self.shares @ (compressed - self.shares @ compressed) ** 2))
        quartiles = compressed[np.searchsorted(np.cumsum(self.shares), [0.25, 0.75]).clip(max=BINS - 1)]
        # One wild window among the first must not make every later change look small.
        deviation = min(deviation, float(2 * np.ptp(quartiles)) or np.inf)
        return 0.01 if self.constant or not deviation else deviation

    @cached_property
    def _vocabulary(self) -> tuple[pa.Array, Floats]:
        """Every spelling of a level, and its bin. 1 is spelt true too."""
        spellings = list(enumerate(self.levels))
        if len(self.levels) <= 2:
            spellings += [(at, TRUTH_SPELLINGS[level]) for at, level in spellings if level in TRUTH_SPELLINGS]
        bins = np.minimum([float(at) for at, _ in spellings], RARE)
        return pa.array([level for _, level in spellings], pa.string()), bins

    @cached_property
    def _bins_by_text(self) -> HashTable:
        spellings, bins = self._vocabulary
        return HashTable.of(hash_texts(spellings), bins)

    @cached_property
    def _bins_by_number(self) -> HashTable:
        """For the spellings that are numbers, by their bits."""
        spellings, bins = self._vocabulary
        numbers = as_finite(spellings)
        plain = (as_numbers(pc.equal(as_text(pa.array(numbers)), spellings)) == 1) & (abs(numbers) < 2.0**53)
        return HashTable.of(numbers[plain].view(np.uint64), bins[plain])

    @cached_property
    def has_only_words(self) -> bool:
        """Whether no level has another spelling, as numbers and truth values do."""
        return bool(np.isnan(as_numbers(self._vocabulary[0], bare=True)).all())

    def read(self, column: Column) -> Floats:
        """Each row's value. That of a category is its bin."""
        if not self.categorical:
            return as_numbers(column, bare=self.bare)
        if pa.types.is_integer(column.type) or column.type == pa.float64():
            values = self._bins_by_number.find((as_numbers(column) + 0.0).view(np.uint64), np.nan)
            if np.count_nonzero(np.isnan(values)) == column.null_count:
                return values
        return self._read_text(
            one_array(column) if self.has_only_words and is_text(column.type) else as_text(column)
        )

    def _read_text(self, text: pa.Array) -> Floats:
        unknown = NEW if len(self.levels) < KNOWN_LEVELS else RARE
        values = self._bins_by_text.find(hash_texts(text), float(unknown))
        if text.null_count:
            values[text.is_null().to_numpy(zero_copy_only=False)] = np.nan
        return values

    def bins(self, column: Column) -> Codes:
        return self.bin_values(self.read(column))

    def bin_values(self, values: Floats) -> Codes:
        codes: Codes = bin_columns(np.array([values]), self.edges[None])[0]
        return codes

    def level_name(self, code: int) -> str:
        return {RARE: "other", NEW: "new", MISSING: "missing"}.get(code) or self.levels[code]


def learn_coding(name: str, kind: ColumnKind, column: Column) -> Coding:
    coding = _unmeasured(name, kind, column)
    codes = coding.bin_values(values := coding.read(column))
    counts = np.bincount(codes, minlength=BINS + 1).astype(np.float64)
    bulk = values if coding.categorical else np.clip(values, coding.edges[1], coding.edges[-2])
    filled = np.flatnonzero(counts[:BINS])
    means = np.bincount(codes, bulk, BINS + 1)[filled] / counts[filled]
    middles = np.interp(np.arange(BINS), filled, means) if len(filled) else np.zeros(BINS)
    discrete = len(np.unique(values[codes != MISSING])) == len(filled)
    step = 0.0 if coding.categorical else grid_step(values[codes != MISSING])
    return replace(
        coding,
        counts=counts,
        middles=middles,
        discrete=discrete,
        step=step,
        design_effect=_design_effect(codes[codes != MISSING]),
    )


def _unmeasured(name: str, kind: ColumnKind, column: Column) -> Coding:
    nothing = np.empty(0)
    if kind == "categorical":
        edges = np.linspace(0.5, BINS - 1.5, BINS - 1)
        return Coding(name, kind, edges, _commonest(column, KNOWN_LEVELS), 0.0, nothing, nothing)
    numbers = as_finite(column)
    ordered = np.sort(np.clip(numbers[~np.isnan(numbers)], -LARGEST, LARGEST))
    ordered = ordered if len(ordered) else np.zeros(1)
    bare = np.array_equal(as_numbers(column), as_numbers(column, bare=True), equal_nan=True)
    return Coding(
        name,
        kind,
        find_edges(ordered[None])[0],
        [],
        float(ordered[len(ordered) // 2]),
        nothing,
        nothing,
        bare=bare,
    )


def _design_effect(codes: Codes) -> float:
    """From how much more seldom neighbouring rows differ than rows at random, as within a user's session."""
    shares = np.bincount(codes, minlength=1) / max(len(codes), 1)
    expected, seen = len(codes) * (1 - shares @ shares), np.count_nonzero(codes[1:] != codes[:-1])
    return max(2 * float(expected + 1) / (int(seen) + 1) - 1, 1.0)


def grid_step(values: Floats, divisor_from: int = 8) -> float:
    """The largest decimal number of which nearly all the values are multiples, or 0 if they have too many
    digits to tell. The tolerance allows for values that were stored in single precision."""
    distinct = np.unique(np.clip(np.abs(values[values != 0]), 1 / LARGEST, LARGEST))
    if not len(distinct):
        return 0.0
    top = math.floor(math.log10(np.quantile(distinct, 0.9, method="lower")))
    for power in range(top, top - MOST_DIGITS, -1):
        multiples = distinct / 10.0**power
        whole = np.abs(multiples - np.round(multiples)) <= np.minimum(GRID_TOLERANCE * multiples, 0.05)
        if whole.mean() >= ON_GRID:
            divisor = np.gcd.reduce(np.round(np.minimum(multiples[whole], 2.0**53)).astype(np.int64))
            return float(10.0**power * (divisor if len(distinct) >= divisor_from else 1))
    return 0.0


def _commonest(column: Column, most: int) -> list[str]:
    tally = as_text(column).drop_null().value_counts()
    table = pa.table({"level": tally.field(0), "count": tally.field(1)})
    levels: list[str] = table.sort_by([("count", "descending"), ("level", "ascending")])[0][:most].to_pylist()
    return levels
