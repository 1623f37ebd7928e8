"""Tests whether statistics differ between a batch's windows and windows resampled from the reference.

With v a statistic's variance for one row, as the resampled windows show it, and n and r the rows behind the
two means, the deviate is their difference over sqrt(v (1 / n + 1 / r)). For a share it is the signed root of
the binomial deviance, over the root of the overdispersion, which stays near normal for a few rare events.
Blocks of an ordered reference also differ by more than sampling, and more rows do not lessen that part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftkeel.core.arrays import Floats, Mask, Records
from driftkeel.core.detection.series import normal_score

FEWEST_DRAWS = 4


@dataclass(frozen=True)
class Measures:
    """Windows by statistics. A value with no rows behind it is 0."""

    values: Floats
    rows: Floats

    @classmethod
    def of(cls, measured: list[Floats]) -> "Measures":
        values, rows = np.array(measured).transpose(1, 0, 2)
        usable = np.isfinite(values) & (rows > 0)
        return cls(np.where(usable, values, 0), np.where(usable, rows, 0))

    @cached_property
    def count(self) -> Floats:
        return np.asarray(np.count_nonzero(self.rows, axis=0), np.float64)

    @cached_property
    def total_rows(self) -> Floats:
        return np.asarray(self.rows.sum(axis=0))

    @cached_property
    def mean(self) -> Floats:
        return np.asarray((self.values * self.rows).sum(axis=0) / np.maximum(self.total_rows, 1e-300))

    @cached_property
    def usual_rows(self) -> Floats:
        return self.total_rows / np.maximum(self.count, 1)


@dataclass(frozen=True)
class Null:
    """The null distribution of the statistics, estimated from windows drawn from the reference."""

    draws: Measures
    independent: float  # how many of the draws the reference has room for without overlap
    in_blocks: bool = False

    @cached_property
    def row_variance(self) -> Floats:
        """Each statistic's variance for one row, with the finite population correction for overlapping
        draws."""
        draws = self.draws
        squares = (draws.rows * (draws.values - draws.mean) ** 2).sum(axis=0)
        return np.asarray(squares / np.maximum(draws.count, 1) / (1 - 1 / self.independent))

    def distances(self, batch: Measures) -> Floats:
        """Each difference in the standard errors that the draws show, or 0 where they do not vary."""
        rows = 1 / (1 / np.maximum(batch.total_rows, 1e-9) + 1 / np.maximum(self._rows, 1e-9))
        spread = np.where(self.row_variance > 0, self.row_variance, np.inf)
        return np.asarray(np.abs(batch.mean - self.draws.mean) * np.sqrt(rows / spread))

    def is_central(self, batch: Measures, groups: list[Mask]) -> bool:
        """Whether the batch is far nearer to the mean than any draw, in the median group of statistics."""
        values, draws = np.vstack([batch.mean, self.draws.values]), self.draws
        squares = (values - draws.mean) ** 2 * draws.usual_rows / np.maximum(self.row_variance, 1e-200)
        typical = np.median([squares[:, group].mean(axis=1) for group in groups], axis=0)
        return bool(typical[0] < typical[1:].min() / 4)

    @cached_property
    def _rows(self) -> Floats:
        """How many distinct rows are behind the draws' mean."""
        return np.asarray(self.draws.usual_rows * np.minimum(self.independent, self.draws.count))

    def scores(self, batch: Measures, specs: Records) -> Floats:
        """Each statistic's difference as a normal score, or 0 if either side has no value."""
        draws, windows = self.draws, 1 if self.in_blocks else batch.count
        with np.errstate(all="ignore"):
            sampling = np.where(specs["share"], draws.mean * (1 - draws.mean), specs["variance"])
            excess = np.where(sampling > 0, self.row_variance / sampling, 0)
            least, shown = (
                _deviates(specs, draws.mean, self._rows, batch.mean, own)
                for own in (batch.total_rows, batch.usual_rows * windows)
            )
            shown /= np.sqrt(excess)
        degrees = np.maximum(np.minimum(draws.count, self.independent if self.in_blocks else np.inf) - 1, 3)
        scores = np.fmin(np.abs(least), list(map(normal_score, np.abs(shown), degrees)))
        testable = (batch.count > 0) & (draws.count >= FEWEST_DRAWS)
        return np.where(testable, np.copysign(np.nan_to_num(scores), batch.mean - draws.mean), 0)


def _deviates(specs: Records, before: Floats, before_rows: Floats, after: Floats, rows: Floats) -> Floats:
    means = (after - before) / np.sqrt(specs["variance"] * (1 / rows + 1 / before_rows))
    return np.where(specs["share"], share_deviates(before, before_rows, after, rows), means)


def share_deviates(before: Floats, before_rows: Floats, after: Floats, rows: Floats) -> Floats:
    """The signed root of the G statistic for two binomial shares, which is about normal if they are equal.

        G = 2 Σ n KL(p, pooled), over the two samples, each of n rows with the share p

    >>> round(float(share_deviates(*np.array([0.5, 100, 0.7, 100]))), 2)
    2.9
    """
    pooled = (before * before_rows + after * rows) / (before_rows + rows)
    deviance = 2 * (before_rows * _divergence(before, pooled) + rows * _divergence(after, pooled))
    return np.asarray(np.copysign(np.sqrt(np.maximum(deviance, 0)), after - before))


def _divergence(share: Floats, other: Floats) -> Floats:
    share, other = np.clip(share, 1e-12, 1 - 1e-12), np.clip(other, 1e-12, 1 - 1e-12)
    return np.asarray(share * np.log(share / other) + (1 - share) * np.log((1 - share) / (1 - other)))
