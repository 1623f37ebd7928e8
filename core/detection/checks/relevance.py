"""How each feature goes with the target or, until labels come, with the prediction."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.coding import MISSING, RARE, Coding
from driftkeel.core.detection.layout import Layout, Outcome
from driftkeel.core.detection.phrases import correlations, percents, quoted
from driftkeel.core.detection.statistic import (
    CORRELATION,
    Binned,
    Change,
    Check,
    Plan,
    Statistic,
    hermite,
    indicator,
    shape_of,
)
from driftkeel.core.summary import BINS

FEWEST_ROWS = 8
MOST_LEVELS = 12


def plan(layout: Layout, labelled: bool) -> Iterator[Statistic]:
    if (outcome := layout.outcome(labelled)) is None:
        return
    shapes = [shape_of(contrast.weights, outcome.shares) for contrast in outcome.contrasts]
    for column in layout.features.tolist():
        coding = layout.codings[column]
        scored = [(score, range(len(shapes))) for score in _scores(column, coding)]
        for index, weights in enumerate(layout.affinities.get(column, ()) if labelled else ()):
            scored.append(
                (Statistic("levels", CORRELATION, column, weights, 1.0, fitted=True), range(index, index + 1))
            )
        for score, contrasts in scored:
            jump = shape_of(
                score.weights, coding.counts / coding.counts.sum() if score.aspect == "gap" else coding.shares
            )[1]
            for index in contrasts:
                variance, outcome_jump = shapes[index]
                yield replace(
                    score,
                    # For a class, the correlation at which its rows differ from the rest by one deviation.
                    floor=score.floor * min(max(variance**0.5, 0.15), 0.7),
                    jump=jump * outcome_jump,
                    partner=outcome.index,
                    partner_weights=outcome.contrasts[index].weights,
                    contrast=index,
                )


def _scores(column: int, coding: Coding) -> Iterator[Statistic]:
    """The feature's side of each correlation."""
    if 0.01 < coding.counts[MISSING] / max(coding.counts.sum(), 1) < 0.99:
        yield Statistic("gap", CORRELATION, column, np.eye(BINS + 1)[MISSING], 1.0)
    if coding.categorical:
        common = np.flatnonzero(coding.shares[:MOST_LEVELS] > 0.01).tolist()
        for level in common[len(coding.levels) == len(common) == 2 :]:
            yield Statistic("level", CORRELATION, column, indicator(level), 1.0, level=level)
        return
    yield Statistic("trend", CORRELATION, column, coding.scores, 1.0)
    if np.count_nonzero(coding.shares) > 2:
        # Without the control, a mere shift of the column would turn its trend into a bend.
        yield Statistic("bend", CORRELATION, column, hermite(coding.scores, 2), 2.0, control=coding.scores)


def fit_affinities(coding: Coding, table: Floats, outcome: Outcome) -> Floats | None:
    """By contrast, each bin's mean score, shrunk by its noise. One correlation with these sees a link
    that is spread too thinly over many levels to show in any one."""
    if np.count_nonzero(coding.shares) <= 3:
        return None
    scores, rows = np.array([contrast.weights for contrast in outcome.contrasts]), table.sum(axis=1)
    centred = scores - (scores @ outcome.shares)[:, None]
    affinities: Floats = centred @ table.T / (rows + 20)
    if coding.categorical:
        affinities[:, RARE:] = 0
        return affinities
    # A number needs them only if its link has more turns than a trend and a bend can follow.
    deviates = centred @ table.T / np.sqrt(np.maximum(np.outer(centred**2 @ outcome.shares, rows), 1e-12))
    curves = np.sqrt(rows)[:, None] * np.vander(coding.scores, 3)
    left = deviates.T - curves @ np.linalg.lstsq(curves, deviates.T)[0]
    bins = np.count_nonzero(rows)
    return affinities if (left**2).sum(axis=0).max() > bins + 6 * np.sqrt(2 * bins) else None


def measure(plan: Plan, window: Binned) -> tuple[Floats, Floats]:
    return _correlate(window.summary.counts, plan.columns, plan.weights, plan.partner_weights, plan.controls)


@kernel
def _correlate(
    counts: Floats, columns: Ints, weights: Floats, contrasts: Floats, controls: Floats
) -> tuple[Floats, Floats]:
    values, rows = np.zeros(len(columns)), np.zeros(len(columns))
    for index in range(len(columns)):
        n = a = b = c = aa = bb = cc = ab = ac = bc = 0.0
        for code in range(BINS + (weights[index, MISSING] != 0)):
            count = first = 0.0
            for label in range(counts.shape[2] - 1):
                cell, score = counts[columns[index], code, label], contrasts[index, label]
                count, first, bb = count + cell, first + cell * score, bb + cell * score * score
            weight, control = weights[index, code], controls[index, code]
            n, a, b, c = n + count, a + count * weight, b + first, c + count * control
            aa, cc, ac = aa + count * weight**2, cc + count * control**2, ac + count * weight * control
            ab, bc = ab + first * weight, bc + first * control
        slope = (n * ac - a * c) / (n * cc - c * c) if n * cc - c * c > 1e-9 * n * cc else 0.0
        spread_a, spread_b = n * aa - a * a - slope * (n * ac - a * c), n * bb - b * b
        if n >= FEWEST_ROWS and spread_a > 1e-9 * n * aa and spread_b > 1e-9 * n * bb:
            values[index] = (n * ab - a * b - slope * (n * bc - b * c)) / np.sqrt(spread_a * spread_b)
            rows[index] = n
    return values, rows


def describe(change: Change) -> str:
    statistic, outcome = change.statistic, change.layout.outcome(change.labelled)
    assert outcome is not None
    contrast, name = outcome.contrasts[statistic.contrast], change.coding.name
    subject = contrast.label if outcome.task == "multiclass" else outcome.coding.name
    figures = correlations(change.was, change.now)
    if statistic.aspect == "bend":
        name = f"{name}, at its extremes,"
    elif statistic.aspect == "gap":
        name = f"{name}, by being missing,"
    elif statistic.aspect == "level":
        figures = f"{figures} for {quoted(change.coding.levels[statistic.level])}"
        if outcome.coding.categorical:
            tables = (sight.table[statistic.level, :-1] for sight in (change.before, change.after))
            was, now = (float(table @ contrast.weights) / max(float(table.sum()), 1.0) for table in tables)
            figures = f"{figures}, where {contrast.label} in {percents(was, now)} of rows"
    return f"{name} {_verb(change.was, change.now).format(subject)} ({figures})"


def _verb(was: float, now: float) -> str:
    if abs(now) < abs(was) / 4:
        return "stopped predicting {}"
    if abs(was) < abs(now) / 4:
        return "started predicting {}"
    if was * now < 0:
        return "now predicts {} the other way round"
    return "predicts {} less strongly" if abs(now) < abs(was) else "predicts {} more strongly"


CHECK = Check("relevance", 0.35, plan, measure, describe)
