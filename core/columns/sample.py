"""A random sample of a window's rows, in the forms that checks share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask, kernel
from driftkeel.core.columns.coding import MISSING
from driftkeel.core.columns.layout import Layout

SAMPLED_ROWS = 1024
CLIP = 3.0  # standard deviations
FINE_FROM = 400  # rows, from which a number is cut into eight groups instead of four


@dataclass(frozen=True)
class Sample:
    """All arrays are columns by rows, with NaN for what is missing. A category's value is its bin."""

    layout: Layout
    values: Floats

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.values, axis=1)

    @cached_property
    def present(self) -> Ints:
        return _count_present(self.values)

    @cached_property
    def compressed(self) -> Floats:
        return compress(self.layout, self.values)

    @cached_property
    def means(self) -> Floats:
        """Of the compressed values."""
        return self._standardised[1]

    @property
    def deviations(self) -> Floats:
        """Of the compressed values."""
        return self._standardised[2]

    @cached_property
    def _standardised(self) -> tuple[Floats, Floats, Floats]:
        return _standardise(self.compressed)

    @property
    def scores(self) -> Floats:
        """Standardised within this window, so that a column's wander does not show in them. Missing is
        NaN."""
        return self._standardised[0]

    @cached_property
    def groups(self) -> Codes:
        """A category's bin, or a number's quantile group within this window."""
        return _group(
            self.values, self.ordered, self.present, self.layout.is_categorical, _groups(self.layout)
        )


def groups_of(layout: Layout, values: Floats, columns: list[int]) -> Codes:
    """These rows of a sample's `groups`, without the cost of the others."""
    own = np.ascontiguousarray(values[columns])
    return _group(
        own, np.sort(own, axis=1), _count_present(own), layout.is_categorical[columns], _groups(layout)
    )


def _groups(layout: Layout) -> int:
    return 8 if layout.window_rows >= FINE_FROM else 4


@kernel
def _count_present(values: Floats) -> Ints:
    present = np.zeros(len(values), np.int64)
    for column in range(len(values)):
        own, count = values[column], 0
        for row in range(len(own)):
            count += own[row] == own[row]
        present[column] = count
    return present


def compress(layout: Layout, values: Floats) -> Floats:
    """asinh(x / scale), in standard deviations of the baseline. It tames heavy tails, turns a new unit into a
    shift, and unlike bins does not saturate when a column wanders out of its first range."""
    scales, units = layout.compression[:, :1], layout.compression[:, 1:]
    compressed = np.arcsinh(values / scales)
    compressed -= np.arcsinh(layout.origins[:, None] / scales)
    compressed /= units
    return np.asarray(compressed)


@kernel
def _standardise(values: Floats) -> tuple[Floats, Floats, Floats]:
    scores, means, deviations = np.empty_like(values), np.empty(len(values)), np.empty(len(values))
    for column in range(len(values)):
        own, out = values[column], scores[column]
        mean, deviation = moments(own)
        means[column], deviations[column] = mean, deviation
        factor = 1 / deviation if deviation > 1e-9 else 0.0
        for row in range(len(own)):
            score = (own[row] - mean) * factor
            out[row] = CLIP if score > CLIP else -CLIP if score < -CLIP else score
    return scores, means, deviations


@kernel
def moments(values: Floats) -> tuple[float, float]:
    """The mean and standard deviation of what is not NaN."""
    count, total, squares = 0, 0.0, 0.0
    for row in range(len(values)):
        count += values[row] == values[row]
        total += values[row] if values[row] == values[row] else 0.0
    mean = total / max(count, 1)
    for row in range(len(values)):
        squares += (values[row] - mean) ** 2 if values[row] == values[row] else 0.0
    return mean, math.sqrt(squares / max(count, 1))


@kernel
def _group(values: Floats, ordered: Floats, present: Ints, categorical: Mask, count: int) -> Codes:
    groups = np.zeros(values.shape, np.uint8)
    for column in range(len(values)):
        own, out = values[column], groups[column]
        if categorical[column]:
            for row in range(len(own)):
                out[row] = np.uint8(own[row]) if own[row] == own[row] else MISSING
            continue
        for cut in range(1, count):
            edge = ordered[column, present[column] * cut // count]
            highest = edge == ordered[column, max(present[column] - 1, 0)]  # a tie there is a group too
            for row in range(len(own)):
                out[row] += (own[row] > edge) | (highest & (own[row] == edge))
        for row in range(len(own)):
            out[row] = out[row] if own[row] == own[row] else MISSING
    return groups
