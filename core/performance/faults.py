"""Compares one column's values in the unlabelled windows with its labelled past. Results mask rows."""

import numpy as np
import scipy

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.performance.samples import Table

MOSTLY, FROZEN = 0.9, 0.98
FAR = 5.0  # interdecile ranges
SHRUNK, GROWN = 20.0, 8.0
EXCESS, EXCESS_IF_REPORTED = 8.0, 2.0  # how many times its past share makes a value a default
FEWEST_REPEATS = 5
LASTING = 3  # windows


def invalid_values(table: Table, column: int, reported: bool) -> Mask:
    """Rows with a new gap, a new category or a value far out, where these are commoner than they were."""
    values, sizes = table.values[column], np.diff(table.starts)
    excess = EXCESS_IF_REPORTED if reported else EXCESS
    odd = np.isinf(values)
    if not table.categorical[column]:
        low, high = _usual_range(table, values)
        odd = ((values < 2 * low - high) | (values > 2 * high - low)) & ~rescaled(table, column)
    invalid = np.zeros(len(values), np.bool_)
    for kind in (np.isnan(values), odd):
        counts = table.window_sums(kind)
        usual = np.quantile((counts / sizes)[: table.labelled_windows], 0.85)
        risen = counts >= min(excess * usual, (1 + usual) / 2) * sizes + FEWEST_REPEATS
        invalid |= kind & (risen | (reported and usual == 0))[table.windows]
    return invalid


def default_values(table: Table, column: int, reported: bool) -> Mask:
    """Rows with one value that has become far commoner than it was: a default code or a frozen value."""
    values, first = table.values[column], table.labelled_windows
    found = [_commonest(window, table.categorical[column]) for window in np.split(values, table.starts[1:-1])]
    lows, commonest, highs, shares = np.array(found).T
    past_shares = _shares_between(table, values, lows, highs)
    surplus = shares - (EXCESS_IF_REPORTED if reported else EXCESS) * past_shares
    # Group bookings and coarse sensors repeat values too, but other ones in each window.
    runs = np.cumsum(np.append(True, commonest[1:] != commonest[:-1]))
    lasting = np.bincount(runs)[runs] >= LASTING
    usual = np.quantile((surplus * lasting)[:first], MOSTLY), (surplus * ~lasting)[:first].max()
    default = surplus > 0.02 + 3 * np.maximum(np.where(lasting, *usual), 0)
    frozen = (shares >= FROZEN) & (np.quantile(shares[:first], 0.85) < MOSTLY)
    return np.asarray((default | frozen)[table.windows] & (values == commonest[table.windows]))


def _commonest(window: Floats, categorical: bool) -> tuple[float, float, float, float]:
    """The commonest value between the window's values on either side of it, and its share.

    A cap or a rounded value only gathers what lay between those before, and so still says something.
    """
    levels, counts = np.unique(window[~np.isnan(window)], return_counts=True)
    if counts.max(initial=0) < FEWEST_REPEATS:
        return np.nan, np.nan, np.nan, 0.0
    top = int(np.argmax(counts))
    low, value, high = np.concatenate([[-np.inf], levels, [np.inf]])[top : top + 3]
    if categorical:
        low, high = value - 0.5, value + 0.5
    return low, value, high, counts[top] / len(window)


def _shares_between(table: Table, values: Floats, lows: Floats, highs: Floats) -> Floats:
    """For each window's bounds, the share of labelled rows between them, but for those in or next to it."""
    known = table.labelled_windows
    past = [np.sort(window) for window in np.split(values, table.starts[1:-1])[:known]]
    counts = np.array([np.searchsorted(each, highs) - np.searchsorted(each, lows, "right") for each in past])
    apart = np.abs(np.arange(known)[:, None] - np.arange(len(lows))) > 1
    return np.asarray((np.maximum(counts, 0) * apart).sum(axis=0) / (np.diff(table.starts)[:known] @ apart))


def _usual_range(table: Table, values: Floats) -> tuple[float, float]:
    """The range of most labelled windows, so that a fault in the last few does not widen it."""
    past, starts = values[: table.labelled_rows], table.starts[: table.labelled_windows]
    past = np.where(np.isinf(past), np.nan, past)
    lows, highs = np.fmin.reduceat(past, starts), np.fmax.reduceat(past, starts)
    if np.isnan(lows).all():
        return -np.inf, np.inf
    return float(np.nanquantile(lows, 0.15)), float(np.nanquantile(highs, 0.85))


def rescaled(table: Table, column: int) -> Mask:
    """The windows whose values still vary, but on another scale or far from where they were."""
    values, first = table.values[column], table.labelled_windows
    if table.categorical[column]:
        return np.zeros(len(values), np.bool_)
    deciles = np.array([_deciles(window) for window in np.split(values, table.starts[1:-1])])
    varied = deciles[:, 0] < deciles[:, -1]
    if not varied[:first].any():
        return np.zeros(len(values), np.bool_)
    past = deciles[:first][varied[:first]]
    low, high = np.quantile(past[:, 0], 0.15), np.quantile(past[:, -1], 0.85)
    far = (deciles < low - FAR * (high - low)) | (deciles > high + FAR * (high - low))
    differs = np.diff(deciles, axis=1) > 0
    spread_out = (far[:, 1:] & far[:, :-1] & differs).any(axis=1)
    shrunk = np.ptp(deciles, axis=1) * SHRUNK < np.quantile(np.ptp(past, axis=1), 0.15)
    sizes = np.sort(np.abs(deciles), axis=1)[:, 2:]  # the least may be near zero in any unit
    grown = (sizes > GROWN * np.quantile(sizes[:first][varied[:first]], 0.85, axis=0)).all(axis=1)
    return np.asarray(
        spread_out | (grown & (differs.sum(axis=1) > 3)) | (shrunk & (differs.sum(axis=1) > 1))
    )[table.windows]


def _deciles(window: Floats) -> Floats:
    """Zeros are left out, since they are the same in any unit."""
    known = np.sort(window[np.isfinite(window) & (window != 0)])
    return np.asarray(known[np.arange(1, 10) * len(known) // 10] if len(known) else np.full(9, np.nan))


def shifted(table: Table, column: int) -> Mask:
    """The windows whose distribution is further from the past's than the labelled windows' are."""
    codes = table.codes[column]
    counts = np.zeros((len(table.starts) - 1, int(codes.max()) + 1))
    np.add.at(counts, (table.windows, codes), codes > 0)
    below = np.cumsum(counts, axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    distances = np.abs(below - np.median(below[: table.labelled_windows], axis=0)).max(axis=1)
    return np.asarray(distances > 1.5 * np.quantile(distances[: table.labelled_windows], 0.8))[table.windows]


def coarsened(table: Table, column: int) -> Mask:
    """The windows with far fewer distinct values than the labelled ones have."""
    distinct = np.array([len(np.unique(each)) for each in np.split(table.values[column], table.starts[1:-1])])
    return np.asarray(2 * distinct < np.quantile(distinct[: table.labelled_windows], 0.15))[table.windows]


def mapped_back(table: Table, column: int, rows: Mask) -> Floats:
    """The column, with the values on `rows` in the past's unit.

    Most new units differ by a power of ten, and undoing that keeps what the values say of the present.
    Otherwise each becomes the past's value of the same rank.
    """
    values, known = table.values[column].copy(), table.labelled_rows
    usual = np.where(rows, np.nan, values)[:known]
    past, rows = np.sort(usual[np.isfinite(usual)]), rows & ~np.isnan(values)
    if not (len(past) and rows.any()):
        return np.asarray(values)
    if factor := _power_of_ten(np.split(usual, table.starts[1 : table.labelled_windows]), values[rows]):
        # The nearest of the past's values, or a rounding error could cross the edge of a bin.
        places = np.searchsorted((past[1:] + past[:-1]) / 2, values[rows] / factor)
    else:
        places = ((scipy.stats.rankdata(values[rows]) - 0.5) / rows.sum() * len(past)).astype(np.int64)
    values[rows] = past[places]
    return np.asarray(values)


def _power_of_ten(past: list[Floats], values: Floats) -> float | None:
    """The one that brings each decile of the values among those of the `past` windows, if any does."""
    usual, now = np.array([_deciles(window) for window in past]), _deciles(values)
    usual = usual[~np.isnan(usual[:, 0])]
    if not len(usual) or np.isnan(now[0]):
        return None
    power = np.round(np.log10(np.abs(now).mean()) - np.log10(np.median(np.abs(usual).mean(axis=1))))
    low, high, factor = usual.min(axis=0), usual.max(axis=0), 10.0 ** np.clip(power, -30, 30)
    margin = (high - low) / 2 + 1e-6 * np.abs(high)
    fits = (low - margin <= now / factor) & (now / factor <= high + margin)
    return float(factor) if power and fits.all() else None
