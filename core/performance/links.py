"""Tests whether a column still goes with the other columns, and with its value in the row before."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Mask
from driftkeel.core.performance.boosting import boost
from driftkeel.core.performance.samples import Table
from driftkeel.core.performance.serial import Steps

TREES = 8
FEWEST_ROWS = 50
EVIDENCE, EVIDENCE_IF_REPORTED = 6.0, 2.0  # log likelihood ratios
MOST_OF_A_WINDOW = 5.0  # one odd window, such as a day of storms, is not enough by itself
INTACT = 0.6  # the share of its usual correlation that a sound column is expected to keep


@dataclass(frozen=True)
class Unlinked:
    rows: Mask  # columns by rows
    untestable: Mask  # the columns that never went with anything
    rivals: list[int]  # columns that went only with each other, so that any one of them may be to blame


def find_unlinked(table: Table, examined: list[int], told: Mask, serial: Mapping[int, Steps]) -> Unlinked:
    """Where each column has stopped going with the others. Those `told` of need less evidence."""
    width, first = len(table.codes), table.labelled_windows
    windows, untestable = np.zeros((width, len(table.starts) - 1), np.bool_), np.zeros(width, np.bool_)
    queue = list(examined)
    for column in queue:
        link = measure_link(table, column, np.arange(width) != column)
        windows[column, first:] = strongest_run(
            link.evidence, EVIDENCE_IF_REPORTED if told[column] else EVIDENCE
        )
        untestable[column] = link.power < EVIDENCE_IF_REPORTED and column not in serial
        if column in serial and serial[column].smooth[windows[column, first:]].all():
            windows[column] = False  # such a column's links come and go, but no shuffle leaves it smooth
        if windows[column].any() and column in examined and link.partner not in (None, *queue):
            queue.append(cast(int, link.partner))
    found = np.asarray(windows.any(axis=1))
    cleared, rivals = _blame(table, windows[:, first:], told) if found.sum() > 1 else ([], [])
    windows[cleared] = False
    rows = windows[:, table.windows]
    for column in np.flatnonzero(windows.any(axis=1) & ~told).tolist():
        rows[column] &= not linked_anew(table, column, ~found, rows[column])
    for column in serial.keys() & set(examined):
        rough, smooth = serial[column].shuffled, serial[column].smooth
        run = strongest_run(np.where(rough, MOST_OF_A_WINDOW, -MOST_OF_A_WINDOW * smooth), EVIDENCE)
        rows[column] |= np.append(np.zeros(first, np.bool_), run)[table.windows]
    return Unlinked(rows, untestable, [column for column in rivals if rows[column].any()])


def _blame(table: Table, windows: Mask, told: Mask) -> tuple[list[int], list[int]]:
    """The columns that are cleared, and the rivals.

    A sound column loses its link to a broken one, but keeps those to the rest.
    """
    found = np.asarray(windows.any(axis=1))

    def evidence(column: int, also: int | None = None) -> float:
        others = ~found | (np.arange(len(found)) == also)
        return float(measure_link(table, column, others).evidence[windows[column]].sum())

    alone = {column: evidence(column) for column in np.flatnonzero(found).tolist()}
    guilty = [c for c, total in alone.items() if total > EVIDENCE or (told[c] and total > -EVIDENCE)]
    unsure = [] if guilty else [column for column, total in alone.items() if total > -EVIDENCE]
    rivals = [c for c in unsure if all(evidence(c, other) > -EVIDENCE for other in unsure if other != c)]
    return [column for column in alone if column not in guilty + rivals], rivals if len(rivals) > 1 else []


def held_out(table: Table) -> tuple[Floats, Mask]:
    """Row weights that fit on every other labelled window, and the labelled windows that they leave out."""
    ages = table.labelled_windows - np.arange(len(table.starts) - 1)
    return ((ages > 0) & (ages % 2 == 0))[table.windows].astype(np.float64), (ages > 0) & (ages % 2 == 1)


@dataclass(frozen=True)
class Link:
    evidence: Floats  # each unlabelled window's log likelihood ratio of no link against the usual one
    power: float  # the total to expect if the link is gone
    partner: int | None  # the column that predicts this one best, unless the row before does


def measure_link(table: Table, column: int, others: Mask) -> Link:
    """The link is the correlation, within a window, of the column's bin with the bin predicted for it."""
    weights, past = held_out(table)
    sizes = np.diff(table.starts)
    fitted, gains = _predict(table, column, others, weights)
    xx, yy, xy = _products(table, fitted, table.codes[column], np.ones(len(weights), np.bool_))
    # Selecting rows on either side weakens a correlation, but keeps the slope on that side.
    covariance = max(xy[past].sum(), 0.0) * np.minimum(xx / xx[past].sum(), yy / yy[past].sum())
    expected, seen = INTACT * covariance / np.sqrt(xx * yy), xy / np.sqrt(xx * yy)
    ratios, most = (sizes - 1) * expected * (expected / 2 - seen), np.full(len(sizes), MOST_OF_A_WINDOW)
    if ratios[past].max() < 0:  # a link that never failed, so the newest window may show a fault's start
        most[-1] = EVIDENCE
    ratios = np.minimum(ratios, most)
    usual = max(float(np.quantile(ratios[past], 0.85)), 0.0)  # some links come and go by themselves
    later = slice(table.labelled_windows, None)
    power = float((np.minimum((sizes - 1) * expected**2 / 2, MOST_OF_A_WINDOW) - usual)[later].sum())
    return Link(ratios[later] - usual, power, [*np.flatnonzero(others).tolist(), None][np.argmax(gains)])


def linked_anew(table: Table, column: int, others: Mask, rows: Mask) -> bool:
    """Whether on these rows the column can be predicted in some new way, as after a change of season."""
    fitting = np.arange(len(rows)) // 2 % 2 == 0
    if (rows & fitting).sum() < FEWEST_ROWS:
        return False
    tested = rows & ~fitting
    fitted = _predict(table, column, others, (rows & fitting).astype(np.float64))[0]
    xx, yy, xy = _products(table, fitted, table.codes[column], tested)
    return bool(xy.sum() > 4 * np.sqrt((xx * yy / np.maximum(table.window_sums(tested) - 1, 1)).sum()))


def _predict(table: Table, column: int, others: Mask, weights: Floats) -> tuple[Floats, Floats]:
    inputs = np.vstack([table.codes[others], np.roll(table.codes[column], 1)])
    fitted, gains = boost(inputs, table.codes[column, :, None].astype(np.float64), weights, TREES)
    return fitted[:, 0], gains


def _products(table: Table, fitted: Floats, own: Codes, rows: Mask) -> list[Floats]:
    """Each window's centred sums of squares and products, on `rows`, of the predicted and the real bin."""
    sizes = np.maximum(table.window_sums(rows), 1)
    x, y = (
        rows * (side - (table.window_sums(side * rows) / sizes)[table.windows])
        for side in (fitted, own.astype(float))
    )
    return [table.window_sums(x * x) + 1e-9, table.window_sums(y * y) + 1e-9, table.window_sums(x * y)]


def strongest_run(evidence: Floats, least: float) -> Mask:
    """The consecutive windows with most evidence in all, if that reaches `least`.

    The run goes on to either end unless the windows there speak against it, since faults last.
    """
    totals = np.concatenate([[0.0], np.cumsum(evidence)])
    end = int(np.argmax(totals - np.minimum.accumulate(totals)))
    start = int(np.argmin(totals[: end + 1]))
    run = np.zeros(len(evidence), np.bool_)
    if totals[end] - totals[start] >= least:
        run[
            start if totals[start] < -least / 2 else 0 : end if totals[end] - totals[-1] > least / 2 else None
        ] = 1
    return run
