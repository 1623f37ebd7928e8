"""Finds the unlabelled rows whose prediction cannot be taken at its word, and the columns to blame.

Only columns that the score depends on are examined: a fault in another does not move the prediction.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask
from driftkeel.core.performance.boosting import boost
from driftkeel.core.performance.estimators import Inputs
from driftkeel.core.performance.faults import (
    LASTING,
    coarsened,
    default_values,
    invalid_values,
    quantile_mapped,
    rescaled,
    shifted,
)
from driftkeel.core.performance.links import Unlinked, find_unlinked, held_out
from driftkeel.core.performance.samples import Table, context_codes

MOST_EXAMINED = 8
MOST_GROUPS = 3
CONTEXT_COLUMNS = 2
LEAST_GAIN = 0.003  # as a share of all columns' gains in predicting the score
RESIDUAL_RATIO = 3.0
UNEXPLAINED = 0.1  # the share of the score's variance from which inputs are taken to be unlogged


@dataclass(frozen=True)
class Integrity:
    """Each unlabelled row is in a group. Group 0 is sound, and the rest have predictions not to rely on."""

    groups: Ints
    inputs: dict[int, Inputs]  # for each group, the columns that still say something
    suspect: Mask  # the columns that are left out, or mapped back from a new unit
    score_departed: bool
    hypotheses: Ints  # where any one of several columns may be to blame, rows take turns to blame each


def taken_as_sound(table: Table) -> Integrity:
    groups = np.zeros(len(table.target) - table.labelled_rows, np.int64)
    return Integrity(
        groups, {0: Inputs(table.codes, table.codes[:0])}, np.zeros(len(table.codes), bool), False, groups
    )


def examine(table: Table, reported: Collection[int]) -> Integrity:
    """`reported` columns, by their place in the samples, are judged on weaker evidence."""
    told, first = np.isin(table.columns, list(reported)), table.labelled_rows
    residuals, gains = _score_residuals(table)
    examined = [int(c) for c in np.argsort(-gains, kind="stable") if gains[c] > LEAST_GAIN * gains.sum()]
    examined = [column for rank, column in enumerate(examined) if rank < MOST_EXAMINED or told[column]]
    unlinked = find_unlinked(table, examined, told)
    codes, lost, faulty = _repair(table, examined, told, unlinked)
    hypotheses = np.arange(lost.shape[1]) % max(len(unlinked.rivals), 1)
    for turn, column in enumerate(unlinked.rivals):
        lost[column] &= hypotheses == turn
    sound = np.append(np.ones(first, np.bool_), ~faulty.any(axis=0))
    departed = _departed(table, residuals, sound)[table.windows[first:]]
    unlogged = residuals[:first].var() > UNEXPLAINED * table.score[:first].var()
    unlogged &= table.task.kind != "labels"  # a label is a step, which trees fit loosely
    if unlogged and not _departed(table, residuals, np.ones_like(sound))[table.labelled_windows :].any():
        # What unlogged inputs add to the score stays informative when a logged one breaks.
        codes = np.vstack([codes, table.binned(residuals[None])])
    groups, suspect = _groups(lost, departed | faulty.any(axis=0)), np.asarray(faulty.any(axis=1))
    context, inputs = _context_columns(table, examined, suspect), {}
    for group in np.unique(groups).tolist():
        gone, own = np.flatnonzero(lost[:, groups == group].any(axis=1)), codes if group else table.codes
        leading = [column for column in context if column not in gone][:CONTEXT_COLUMNS]
        inputs[group] = Inputs(np.delete(own, gone, axis=0), context_codes(table, own[leading]))
    return Integrity(groups, inputs, suspect, bool(departed.any()), hypotheses)


def _repair(table: Table, examined: list[int], told: Mask, unlinked: Unlinked) -> tuple[Codes, Mask, Mask]:
    """The codes with new units mapped back, then the unlabelled cells that are lost, and that are either."""
    codes, later = table.codes.copy(), slice(table.labelled_rows, None)
    lost = unlinked.rows[:, later] & np.isin(np.arange(len(codes)), examined + unlinked.rivals)[:, None]
    mapped = np.zeros_like(lost)
    for column in examined:
        moved = rescaled(table, column)
        odd = invalid_values(table, column, told[column]) | default_values(table, column, told[column])
        lost[column] |= (odd & ~moved)[later]
        if told[column] and not lost[column].any():  # an invalid value explains a shift by itself
            moved[later] |= shifted(table, column)[later] | coarsened(table, column)[later]
            lost[column] = unlinked.untestable[column] and not moved[later].any()
        mapped[column] = moved[later] & ~lost[column]
        if mapped[column].any():
            codes[column] = table.binned(quantile_mapped(table, column, moved)[None])[0]
    return codes, lost, lost | mapped


def _context_columns(table: Table, examined: list[int], suspect: Mask) -> list[int]:
    """No column, if the mix of rows has changed: the rows before a row then mean something else."""
    later = slice(table.labelled_rows, None)
    changed = any(shifted(table, column)[later].mean() > 0.5 for column in examined if not suspect[column])
    return [] if changed else examined


def _groups(lost: Mask, suspect: Mask) -> Ints:
    """Suspect rows go by which columns they have lost. The rarest patterns share the last group."""
    patterns = (1 << np.arange(len(lost))) @ lost[:, suspect]
    _, which, counts = np.unique(patterns, return_inverse=True, return_counts=True)
    groups = np.zeros(len(suspect), np.int64)
    groups[suspect] = np.minimum(np.argsort(np.argsort(-counts, kind="stable"))[which] + 1, MOST_GROUPS)
    return groups


def _score_residuals(table: Table) -> tuple[Floats, Floats]:
    """What the columns leave unexplained of the score, and each column's gain."""
    fitted, gains = boost(table.codes, table.score[:, None], held_out(table)[0])
    return table.score - fitted[:, 0], gains


def _departed(table: Table, residuals: Floats, rows: Mask) -> Mask:
    """The windows in which the score follows the columns far worse, or far better, than it did.

    It follows them better when an unlogged input has become constant.
    """
    sizes, past = np.maximum(table.window_sums(rows), 1), held_out(table)[1]
    squares = table.window_sums(rows * residuals**2) / sizes
    spreads = squares - (table.window_sums(rows * residuals) / sizes) ** 2
    variance = table.score[: table.labelled_rows].var()
    margin = RESIDUAL_RATIO * np.exp(4 / sizes**0.5)
    worse = squares > margin * np.quantile(squares[past], 0.85) + UNEXPLAINED * variance
    unlogged = np.median(spreads[past]) > UNEXPLAINED * variance
    departed = worse | (unlogged & (sizes >= 20) & (spreads * margin < np.quantile(spreads[past], 0.15)))
    runs = np.cumsum(np.append(True, departed[1:] != departed[:-1]))
    return np.asarray(departed & ((np.bincount(runs)[runs] >= LASTING) | (runs == runs[-1])))
