"""Finds the unlabelled rows whose prediction cannot be relied on, and the columns to blame.

Only columns that the score depends on are examined: a fault in another does not move the prediction.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, Mask
from driftkeel.core.performance.boosting import boost
from driftkeel.core.performance.faults import (
    LASTING,
    coarsened,
    default_values,
    invalid_values,
    mapped_back,
    rescaled,
    shifted,
)
from driftkeel.core.performance.inputs import Inputs, sound_inputs, suspect_inputs
from driftkeel.core.performance.links import Unlinked, find_unlinked, held_out
from driftkeel.core.performance.mix import explains_repeats, explains_shift
from driftkeel.core.performance.samples import Table
from driftkeel.core.performance.serial import measure_steps

MOST_EXAMINED = 8
MOST_GROUPS = 3
CONTEXT_COLUMNS = 2
LEAST_GAIN = 0.0005  # as a share of all columns' gains in predicting the score
SAME_ROWS = 0.9  # as a share of those that either of two columns has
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
    inputs = sound_inputs(table, table.values[:0], np.ones(len(table.target), np.bool_))
    return Integrity(groups, {0: inputs}, np.zeros(len(table.codes), bool), False, groups)


def examine(table: Table, reported: Collection[int]) -> Integrity:
    """`reported` columns, by their place in the samples, are judged on weaker evidence."""
    told, first = np.isin(table.columns, list(reported)), table.labelled_rows
    residuals, gains = _score_residuals(table)
    examined = [int(c) for c in np.argsort(-gains, kind="stable") if gains[c] > LEAST_GAIN * gains.sum()]
    examined = [column for rank, column in enumerate(examined) if rank < MOST_EXAMINED or told[column]]
    serial = {column: steps for column in range(len(gains)) if (steps := measure_steps(table, column))}
    unlinked = find_unlinked(table, examined, told, serial)
    values, lost, faulty = _repair(table, examined, told, unlinked)
    hypotheses = np.arange(lost.shape[1]) % max(len(unlinked.rivals), 1)
    for turn, column in enumerate(unlinked.rivals):
        lost[column] &= hypotheses == turn
    sound, suspect = np.append(np.ones(first, np.bool_), ~faulty.any(axis=0)), np.asarray(faulty.any(axis=1))
    departed = _departed(table, residuals, sound)[table.windows[first:]]
    groups, codes = _groups(lost, departed | faulty.any(axis=0)), table.codes.copy()
    codes[suspect] = table.binned(values[suspect])
    if _has_sound_unlogged_inputs(table, residuals):
        codes = np.vstack([codes, table.binned(residuals[None])])
    # Where rows no longer come, as after a new filter upstream, a row's neighbours mean something else.
    skipped = any(steps.longer for column, steps in serial.items() if not suspect[column])
    values[:, first:][lost] = np.nan
    inputs = _group_inputs(table, groups, lost, codes, {} if skipped else {c: values[c] for c in examined})
    return Integrity(groups, inputs, suspect, bool(departed.any()), hypotheses)


def _has_sound_unlogged_inputs(table: Table, residuals: Floats) -> bool:
    """What those add to the score stays informative when a logged input breaks."""
    first, every_row = table.labelled_rows, np.ones(len(residuals), np.bool_)
    return bool(
        table.task.kind != "labels"  # a label is a step, which trees fit loosely
        and residuals[:first].var() > UNEXPLAINED * table.score[:first].var()
        and not _departed(table, residuals, every_row)[table.labelled_windows :].any()
    )


def _group_inputs(
    table: Table, groups: Ints, lost: Mask, codes: Codes, context: Mapping[int, Floats]
) -> dict[int, Inputs]:
    """`context` has the values of the columns that may give it, the best first."""
    inputs, sound = {}, np.append(np.ones(table.labelled_rows, np.bool_), groups == 0)
    for group in np.unique(groups).tolist():
        gone = np.flatnonzero(lost[:, groups == group].any(axis=1))
        kept = [values for column, values in context.items() if column not in gone][:CONTEXT_COLUMNS]
        leading = np.reshape(kept, (len(kept), len(sound)))
        if group:
            inputs[group] = suspect_inputs(table, leading, np.delete(codes, gone, axis=0))
        else:
            inputs[group] = sound_inputs(table, leading, sound)
    return inputs


def _repair(table: Table, examined: list[int], told: Mask, unlinked: Unlinked) -> tuple[Floats, Mask, Mask]:
    """The values with new units mapped back, then the unlabelled cells that are lost, and that are either."""
    values, later = table.values.copy(), slice(table.labelled_rows, None)
    lost = unlinked.rows[:, later] & np.isin(np.arange(len(values)), examined + unlinked.rivals)[:, None]
    mapped, defaults = np.zeros_like(lost), _defaults(table, examined, told)
    for column in examined:
        moved = rescaled(table, column)
        odd = invalid_values(table, column, told[column]) | defaults[column]
        lost[column] = (lost[column] | odd[later]) & ~moved[later]  # a new unit upsets the other tests too
        if told[column] and not (lost[column].any() or moved[later].any()):
            moved[later], lost[column] = _reported_fault(table, column, unlinked.untestable[column])
        mapped[column] = moved[later] & ~lost[column]
        if mapped[column].any():
            values[column] = mapped_back(table, column, moved)
    return values, lost, lost | mapped


def _reported_fault(table: Table, column: int, untestable: bool) -> tuple[Mask, Mask]:
    """The unlabelled rows to map back, and those lost, of a reported column with no other sign of a fault."""
    later = table.windows >= table.labelled_windows
    moved, nowhere = shifted(table, column) & later, np.zeros(later.sum(), np.bool_)
    if moved.any() and explains_shift(table, column, moved):
        return nowhere, nowhere
    moved = (moved | coarsened(table, column))[later]
    if not moved.any():  # it may be shuffled, which only its links would show
        return nowhere, nowhere | untestable
    return (nowhere, moved) if table.categorical[column] else (moved, nowhere)


def _defaults(table: Table, examined: list[int], told: Mask) -> Mask:
    """The unlabelled cells with a default value.

    One failed lookup fills several columns on the same rows, so such columns do not explain each other.
    """
    found, later = np.zeros(table.values.shape, np.bool_), table.windows >= table.labelled_windows
    for column in examined:
        found[column] = default_values(table, column, told[column]) & later
    unexplained = np.zeros_like(found)
    for column in np.flatnonzero(found.any(axis=1)).tolist():
        rows = found[column]
        others = (found & rows).sum(axis=1) < SAME_ROWS * (found | rows).sum(axis=1)
        unexplained[column] = rows & (not explains_repeats(table, column, rows, others))
    return unexplained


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
