"""Learns what is normal for each statistic from its variation between windows."""

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.detection import scan
from driftkeel.core.detection.panel import Panel
from driftkeel.core.detection.statistic import CORRELATION, SHARE
from driftkeel.core.summary import LARGEST

FEWEST_WINDOWS = 8
LAGS = 4
# Real wobble has heavy tails, so it is judged by a t of at most these degrees, in short and long spans.
HEAVY_TAILS, LIGHTER_TAILS = 10, 40
# How many windows' worth of trust the sampling variance gets, in a stream where it explains everything.
PRIOR_WINDOWS = 40


def without_wild(values: Floats, rows: Floats, one_in: int) -> Floats:
    """`rows`, with 0 for the few windows that lie far beyond all the others: at most 1 + 1 in `one_in`."""
    count = np.count_nonzero(rows, axis=0)
    middle = _ranked(np.where(rows > 0, values, np.inf), count // 2)
    squares = np.where(rows > 0, (values - middle) ** 2 * rows, np.inf)
    kept = np.maximum(count - 1 - count // one_in, 1)
    cutoff = _ranked(squares, kept - 1)
    usual = np.where(squares <= cutoff, squares, 0).sum(axis=0) / kept
    return np.where((squares > cutoff) & (squares > 25 * usual), 0, rows)


def _ranked(values: Floats, ranks: Ints) -> Floats:
    return np.sort(np.ascontiguousarray(values.T), axis=1)[np.arange(len(ranks)), ranks]


class Spread:
    """How some statistics vary over the baseline's windows, beside what sampling alone would give."""

    def __init__(self, panel: Panel, chosen: Ints, values: Floats, rows: Floats) -> None:
        self.count, self.total = np.count_nonzero(rows, axis=0), rows.sum(axis=0)
        self.level = (values * rows).sum(axis=0) / self.total
        self.typical = self.total / self.count
        forms = panel.forms[chosen]
        share = np.clip((np.clip(self.level, 0, 1) * self.total + 1) / (self.total + 2), 0, 1)
        by_form = [share * (1 - share), np.maximum(1 - self.level**2, 0.02)]
        self.row_variance = np.select(
            [forms == SHARE, forms == CORRELATION], by_form, panel.variances[chosen]
        )
        self.jump = np.where(forms == SHARE, np.abs(1 - 2 * share), panel.jumps[chosen])
        self.deviates = (values - self.level) * np.sqrt(rows / self.row_variance)
        self.ratio = (self.deviates**2).sum(axis=0) / (self.count - 1)
        self.kurtosis = self.jump**2 / (self.row_variance * self.typical)
        # Wilson and Hilferty's cube root makes the ratio normal, if sampling explains it.
        noise = (2 + self.kurtosis) / (9 * (self.count - 1))
        self.surprise = (np.cbrt(self.ratio) - 1 + noise) / np.sqrt(noise)

    def erratic(self) -> Mask:
        """Whether a few windows carry much more of the variance than sampling would give them."""
        squares = self.deviates**2
        kurtosis = (squares**2).sum(axis=0) * self.count / np.maximum(squares.sum(axis=0) ** 2, 1e-300)
        return np.asarray(kurtosis > (3 + 3 * self.kurtosis) * (1 + 8 / np.sqrt(self.count)))

    def memory(self, numbers: Ints, used: Mask) -> tuple[Floats, Floats]:
        """The autocorrelation between neighbouring windows, and its mean over the first few lags."""
        sums, pairs = np.zeros((2, LAGS, len(self.ratio)))
        for lag in range(1, min(LAGS, len(numbers) - 1) + 1):
            near = (numbers[lag:] - numbers[:-lag] == lag)[:, None]
            sums[lag - 1] = np.einsum("ij,ij->j", self.deviates[lag:] * near, self.deviates[:-lag])
            pairs[lag - 1] = np.count_nonzero(used[lag:] & used[:-lag] & near, axis=0)
        scaled = sums / np.maximum(self.ratio, 1e-12)
        return scaled[0] / np.maximum(pairs[0], 1), scaled.sum(axis=0) / np.maximum(pairs.sum(axis=0), 1)


def fit_baseline(panel: Panel, chosen: Ints, values: Floats, rows: Floats, numbers: Ints) -> Floats:
    """The columns of a baseline for the `chosen` statistics. `rows` is 0 where a window does not count."""
    rows = without_wild(values, rows, one_in=50)
    spread = Spread(panel, chosen, values, rows)
    count, ratio = spread.count, np.maximum(spread.ratio, 1.0)
    neighbours, nearby = spread.memory(numbers, rows > 0)
    restless = np.mean(spread.surprise > 4) > 0.01
    drifts = (spread.ratio > 1) & (nearby * np.sqrt(LAGS * count) > 3.5)
    wobbles = drifts | (spread.surprise > (1.5 if restless else 3.0))

    # The sample autocorrelation is biased low and noisy, and an error on that side would page someone.
    # A link between neighbours alone mostly averages out over a span, so it counts for its square or half.
    memory = np.maximum.reduce([neighbours / 2, neighbours * np.abs(neighbours), nearby])
    memory = np.clip(memory + (1 + 3 * np.maximum(memory, 0)) / count + 0.7 / np.sqrt(count), 0, 1) * wobbles
    sampling = spread.row_variance / spread.typical
    lasting = np.minimum(memory * ratio, ratio - 1) * sampling
    wobble = (ratio - 1) * sampling - lasting
    independent = np.maximum(count * (1 - memory) / (1 + memory), 2)

    # A young baseline may sit on the flat of a cycle. Correlations seldom cycle, so they need not wait.
    earned = np.where(panel.forms[chosen] == CORRELATION, PRIOR_WINDOWS, 2 * (count - FEWEST_WINDOWS))
    trusted = ~wobbles & ~restless
    degrees = np.where(
        wobbles,
        np.minimum(independent + 5, LIGHTER_TAILS),
        count + 1 + trusted * np.clip(earned, 0, PRIOR_WINDOWS),
    )
    thresholds = panel.thresholds[chosen]

    baseline = np.empty((scan.FIELDS, len(chosen)))
    baseline[scan.LEVEL], baseline[scan.ROW_VARIANCE] = spread.level, spread.row_variance
    baseline[scan.WOBBLE] = wobble
    baseline[scan.LASTING] = lasting * (1 + 1 / independent) + (sampling + wobble) / count
    baseline[scan.TYPICAL_ROWS], baseline[scan.TOTAL_ROWS] = spread.typical, spread.total
    clumps = np.where(wobbles, ratio * np.minimum(count / independent, 4), 1)
    baseline[scan.JUMP] = spread.jump * _clumping(panel, chosen, clumps, spread.typical)
    least = np.where(panel.forms[chosen] == SHARE, np.sqrt(spread.row_variance), 0)
    baseline[scan.FLOOR] = np.maximum(panel.min_effect * np.maximum(panel.floors[chosen], least), 1e-9)
    # What has never happened has no estimated variance to be unsure of.
    never = (panel.forms[chosen] == SHARE) & (spread.level == 0)
    baseline[scan.LONG_LIMIT] = np.where(never, thresholds, student(thresholds, degrees))
    heavy = wobbles | spread.erratic() | _in_restless_columns(panel, chosen, spread.surprise > 4)
    baseline[scan.SHORT_LIMIT] = student(
        thresholds, np.where(heavy, np.minimum(degrees, HEAVY_TAILS), degrees)
    )
    baseline[scan.DOUBT_LIMIT] = np.where(trusted, student(thresholds, degrees + PRIOR_WINDOWS), np.inf)
    baseline[scan.CAP] = np.where(heavy, 1.2 * _least_shift(baseline, scan.SHORT_SPAN + 1), LARGEST)
    return baseline


def _in_restless_columns(panel: Panel, chosen: Ints, restless: Mask) -> Mask:
    """The statistics that involve a column whose own values wobble."""
    columns, partners = panel.columns[chosen], panel.partners[chosen]
    marked = columns[restless & (partners < 0)]
    return np.isin(columns, marked) | np.isin(partners, marked)


def _least_shift(baseline: Floats, windows: int) -> Floats:
    """The shift that this many typical windows just prove. Capping at it stops fewer from doing so."""
    rows, square = windows * baseline[scan.TYPICAL_ROWS], baseline[scan.LONG_LIMIT] ** 2
    variance = baseline[scan.ROW_VARIANCE] / rows + baseline[scan.WOBBLE] / windows + baseline[scan.LASTING]
    half = square * baseline[scan.JUMP] * (1 / rows + 1 / baseline[scan.TOTAL_ROWS]) / 6
    return np.asarray(half + np.sqrt(half**2 + square * variance))


def _clumping(panel: Panel, chosen: Ints, ratio: Floats, rows: Floats) -> Floats:
    """How many rows come at once. If a column's rows are autocorrelated, its rare values come in clumps
    too, though a short baseline may not have seen one."""
    columns = panel.columns[chosen]
    by_column = np.ones(len(panel.layout.codings))
    np.maximum.at(by_column, columns, np.where(panel.clumps[chosen], ratio, 1))
    borrowed = np.where(panel.clumps[chosen], by_column[columns], 1)
    most = np.maximum(np.where(panel.forms[chosen] == SHARE, rows / 3, rows), 1)
    return np.asarray(np.clip(np.maximum.reduce([ratio, borrowed, panel.clump[chosen]]), 1, most))


def student(deviates: Floats, degrees: Floats) -> Floats:
    """The t that is as rare as each normal deviate, by Wallace's approximation."""
    return np.asarray(np.sqrt(degrees * np.expm1(deviates**2 / (degrees - 0.5))))
