"""How one column of a stream is binned. The bins freeze on the baseline, so that summaries merge."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats
from driftkeel.core.report import ColumnKind
from driftkeel.core.summary import BINS, LARGEST, bin_columns
from driftkeel.core.values import Column, as_finite, as_numbers, as_text, is_text

MISSING = BINS

# Categories: the commonest have a bin each, other known ones share one, and so do those never seen.
RARE, NEW = BINS - 2, BINS - 1
KNOWN_LEVELS = 1000  # with more than these, no level can be called new

# Numbers: two bins at each end take values one and eight whole ranges beyond the baseline's.
FAR, VERY_FAR = (0, 1, BINS - 2, BINS - 1), (0, BINS - 1)
INNER_EDGES = BINS - 5
NORMAL = NormalDist()
QUANTILES = np.array([NORMAL.cdf(z) for z in np.linspace(-2.75, 2.75, 23)])
EXTREME = NORMAL.cdf(-3.0)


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
    def _vocabulary(self) -> pa.Array:
        return pa.array(self.levels, pa.string())

    @cached_property
    def _numbered(self) -> tuple[Floats, Floats]:
        """The levels that spell a number, as ascending numbers, and their positions. NaN ends both."""
        numbers = as_finite(self._vocabulary)
        plain = np.flatnonzero(as_numbers(pc.equal(as_text(pa.array(numbers)), self._vocabulary)) == 1)
        plain = plain[np.argsort(numbers[plain])]
        return np.append(numbers[plain], np.nan), np.append(plain, np.nan)

    @cached_property
    def has_only_words(self) -> bool:
        """Whether no level has another spelling, as numbers and truth values do."""
        return bool(np.isnan(as_numbers(self._vocabulary)).all())

    def read(self, column: Column) -> Floats:
        """Each row's value. That of a category is its bin."""
        if not self.categorical:
            return as_numbers(column)
        if column.type in (pa.int64(), pa.float64()):
            values, (numbers, positions) = as_numbers(column), self._numbered
            at = np.searchsorted(numbers, values)
            if (numbers[at] == values).all():
                return np.minimum(positions[at], RARE)
        text = column if self.has_only_words and is_text(column.type) else as_text(column)
        found = pc.index_in(text, self._vocabulary)
        positions = np.minimum(as_numbers(found), RARE)
        if found.null_count > text.null_count:
            positions[np.isnan(positions) & (as_numbers(text.is_valid()) > 0)] = (
                NEW if len(self.levels) < KNOWN_LEVELS else RARE
            )
        return positions

    def count(self, column: Column) -> Floats:
        """The rows in each bin, the missing ones last."""
        codes = bin_columns(np.array([self.read(column)]), self.edges[None])[0]
        return np.bincount(codes, minlength=BINS + 1).astype(np.float64)

    def level_name(self, code: int) -> str:
        return {RARE: "other", NEW: "new", MISSING: "missing"}.get(code) or self.levels[code]


def learn_coding(name: str, kind: ColumnKind, column: Column) -> Coding:
    nothing = np.empty(0)
    if kind == "categorical":
        coding = Coding(
            name,
            kind,
            np.linspace(0.5, BINS - 1.5, BINS - 1),
            commonest(column, KNOWN_LEVELS),
            0.0,
            nothing,
            nothing,
        )
    else:
        numbers = as_finite(column)
        ordered = np.sort(np.clip(numbers[~np.isnan(numbers)], -LARGEST, LARGEST))
        ordered = ordered if len(ordered) else np.zeros(1)
        coding = Coding(name, kind, _edges(ordered), [], float(ordered[len(ordered) // 2]), nothing, nothing)
    values, counts = coding.read(column), coding.count(column)
    codes = bin_columns(np.array([values]), coding.edges[None])[0]
    bulk = values if coding.categorical else np.clip(values, coding.edges[1], coding.edges[-2])
    filled = np.flatnonzero(counts[:BINS])
    means = np.bincount(codes, bulk, BINS + 1)[filled] / counts[filled]
    middles = np.interp(np.arange(BINS), filled, means) if len(filled) else np.zeros(BINS)
    discrete = len(np.unique(values[codes != MISSING])) == len(filled)
    return replace(coding, counts=counts, middles=middles, discrete=discrete)


def commonest(column: Column, most: int) -> list[str]:
    tally = as_text(column).drop_null().value_counts()
    table = pa.table({"level": tally.field(0), "count": tally.field(1)})
    levels: list[str] = table.sort_by([("count", "descending"), ("level", "ascending")])[0][:most].to_pylist()
    return levels


def _edges(ordered: Floats) -> Floats:
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(distinct) < INNER_EDGES:
        inner = _edges_between(distinct)
        low, high = inner[0], inner[-1]
    else:
        inner = _edges_at_quantiles(ordered)
        spared = 1 + len(ordered) // 1000
        low, high = min(ordered[spared], inner[0]), max(ordered[-1 - spared], inner[-1])
    reach = high - low
    padding = np.full(INNER_EDGES - len(inner) + 1, high + reach)
    return np.concatenate([[low - 8 * reach, low - reach], inner, padding, [high + 8 * reach]])


def _edges_between(distinct: Floats) -> Floats:
    """A bin for each value, and one on either side."""
    if len(distinct) == 1:
        rounding = max(abs(float(distinct[0])) * 1e-7, 1e-12)
        return np.asarray(distinct + np.array([-rounding, rounding]))
    halves = np.diff(distinct) / 2
    return np.append(distinct[0] - halves[0], distinct + np.append(halves, halves[-1]))


def _edges_at_quantiles(ordered: Floats) -> Floats:
    """Equal steps of normal score. A value that spans several steps gets a bin to itself."""
    edges, repeats = np.unique(ordered[(QUANTILES * len(ordered)).astype(np.int64)], return_counts=True)
    return np.sort(np.concatenate([edges, np.nextafter(edges[repeats > 1], -np.inf)]))
