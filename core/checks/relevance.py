"""How each feature goes with the target or, until labels come, with the prediction.

Each statistic is a correlation, within one window, between a score of the feature's bins and a score of the
outcome's classes. The feature's scores are its normal scores (the trend), their square (the bend), being
missing, being one category, or each bin's mean outcome in the baseline.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    Change,
    Check,
    Measured,
    Plan,
    Precedence,
    Rows,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
)
from driftkeel.core.checks.dependence import joint_classes
from driftkeel.core.columns.coding import MISSING, RARE, Coding
from driftkeel.core.columns.layout import Layout, Outcome
from driftkeel.core.columns.summary import BINS
from driftkeel.core.columns.window_summary import ColumnFigures
from driftkeel.core.wording import correlations, percents, quoted

ASPECTS = ("trend", "bend", "gap", "level", "levels")
MOST_LEVELS = 12
WEAK = 0.2  # a correlation that the world may wear away by itself


def plan(scope: Scope) -> Iterator[Statistic]:
    layout = scope.layout
    if (outcome := layout.outcome(scope.labelled)) is None:
        return
    for contrast, weights in enumerate(each.weights for each in outcome.contrasts):
        # For a class, the correlation at which its rows differ from the rest by one deviation.
        unit = float(np.clip(np.sqrt(outcome.shares @ (weights - outcome.shares @ weights) ** 2), 0.15, 0.7))
        for column in layout.features.tolist():
            for aspect, level in _aspects(
                layout.codings[column], scope.labelled and column in layout.affinities
            ):
                least = unit * (2 if aspect == "bend" else 1)
                tolerance = Tolerance(
                    (least, least),
                    null=0.0 if aspect == "trend" else math.nan,
                    variance=1.0,
                    fitted=aspect == "levels",
                    lasting=WEAK,
                )
                yield Statistic(aspect, tolerance, column, outcome.index, level, contrast)


def _aspects(coding: Coding, fitted: bool) -> Iterator[tuple[str, int]]:
    if 0.01 < coding.counts[MISSING] / max(coding.counts.sum(), 1) < 0.99:
        yield "gap", -1
    if fitted:
        yield "levels", -1
    if coding.categorical:
        common = np.flatnonzero(coding.shares[:MOST_LEVELS] > 0.01).tolist()
        yield from (("level", level) for level in common[len(coding.levels) == len(common) == 2 :])
    elif not coding.constant:
        yield "trend", -1
        if np.count_nonzero(coding.shares) > 2:
            yield "bend", -1


def _scores(layout: Layout, statistic: Statistic) -> Floats:
    """By bin, the missing one last: the feature's score, and one to control for."""
    scores, normal = np.zeros((2, BINS + 1)), layout.codings[statistic.column].scores
    match statistic.aspect:
        case "trend":
            scores[0, :BINS] = normal
        case "bend":  # without the control, a mere shift of the column would turn its trend into a bend
            scores[:, :BINS] = normal**2, normal
        case "levels":
            scores[0, :BINS] = layout.affinities[statistic.column][statistic.contrast]
        case _:
            scores[0, statistic.level] = 1
    return scores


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


def measure(plan: Plan, window: Rows) -> Measured:
    layout = plan.scope.layout
    outcome = layout.outcome(plan.scope.labelled)
    assert outcome is not None
    scores = plan.cached(lambda: [_scores(layout, statistic) for statistic in plan.statistics])
    return _correlate(window.table.counts, plan.fields, scores, outcome.contrast_weights)


@kernel
def _correlate(counts: Floats, fields: Ints, scores: Floats, contrasts: Floats) -> tuple[Floats, Floats]:
    values, rows = np.zeros(len(fields)), np.zeros(len(fields))
    sums = np.zeros((3, BINS + 1))  # by bin: the rows, and the sums of the class scores and their squares
    for index in range(len(fields)):
        column, contrast = fields[index, 1], fields[index, 4]
        if not index or column != fields[index - 1, 1] or contrast != fields[index - 1, 4]:
            sums[:] = 0
            for code in range(BINS + 1):
                for label in range(counts.shape[2] - 1):
                    cell, score = counts[column, code, label], contrasts[contrast, label]
                    sums[0, code] += cell
                    sums[1, code] += cell * score
                    sums[2, code] += cell * score * score
        bins = BINS + (scores[index, 0, MISSING] != 0)
        values[index], rows[index] = _partial_correlation(sums, scores[index], bins)
    return values, rows


@kernel
def _partial_correlation(sums: Floats, scores: Floats, bins: int) -> tuple[float, float]:
    """The correlation, and the number of normal rows that would give it the same variance."""
    n = a = b = c = bb = cc = ac = 0.0
    for code in range(bins):
        count, score, control = sums[0, code], scores[0, code], scores[1, code]
        n, b, bb = n + count, b + sums[1, code], bb + sums[2, code]
        a, c, cc, ac = (
            a + count * score,
            c + count * control,
            cc + count * control**2,
            ac + count * score * control,
        )
    slope = (n * ac - a * c) / (n * cc - c * c) if n * cc - c * c > 1e-9 * n * cc else 0.0
    mean, spread_b = b / n, bb - b * b / n
    spread_a = product = fourth = 0.0
    for code in range(bins):
        residual = scores[0, code] - a / n - slope * (scores[1, code] - c / n)
        spread_a += sums[0, code] * residual**2
        product += residual * (sums[1, code] - mean * sums[0, code])
        fourth += residual**2 * (sums[2, code] - 2 * mean * sums[1, code] + mean * mean * sums[0, code])
    if n < FEWEST_ROWS or spread_a < 1e-12 * n or spread_b < 1e-9 * bb or spread_b <= 0:
        return 0.0, 0.0
    r = product / math.sqrt(spread_a * spread_b)
    return r, n / max(n * fourth / (spread_a * spread_b) - 2 * r * r, 1.0)


def describe(change: Change) -> Sentence:
    statistic, outcome = change.statistic, change.scope.layout.outcome(change.scope.labelled)
    assert outcome is not None
    contrast, name = outcome.contrasts[statistic.contrast], change.name
    subject = contrast.label if outcome.task == "multiclass" else outcome.coding.name
    verb, figures = _verb(*change.pooled), ""
    if statistic.aspect == "trend":
        was, now = (_pearson(side, outcome, contrast.weights) for side in (change.was, change.now))
        # A few wild values can make the plain correlation tell another story than the ranks do.
        figures = (
            f" ({correlations(was, now)})" if _verb(was, now) == verb and was == was and now == now else ""
        )
    elif statistic.aspect == "level" and outcome.coding.categorical:
        tables = (side.table[statistic.level, :-1] for side in (change.was, change.now))
        was, now = (float(table @ contrast.weights) / max(float(table.sum()), 1.0) for table in tables)
        level = quoted(change.coding.levels[statistic.level])
        figures = f" ({contrast.label} in {percents(was, now)} of its {level} rows)"
    name += {"bend": ", at its extremes,", "gap": ", by being missing,"}.get(statistic.aspect, "")
    return Sentence(
        "relevance",
        f"{name} {verb.format(subject)}{figures}",
        Specificity.SYMPTOM if figures or statistic.aspect != "trend" else Specificity.VAGUE,
    )


def _pearson(column: ColumnFigures, outcome: Outcome, weights: Floats) -> float:
    """Between the column's values and the outcome's, over the rows that have both."""
    rows = column.table[:MISSING, :-1].sum(axis=0)
    x, xx = column.moments[:-1].sum(axis=0).tolist()
    y, yy, xy = column.cross.tolist()
    if outcome.coding.categorical:
        y, yy, xy = rows @ weights, rows @ weights**2, column.moments[:-1, 0] @ weights
    n = rows.sum()
    spreads = (n * xx - x * x) * (n * yy - y * y)
    return float((n * xy - x * y) / math.sqrt(spreads)) if spreads > 0 else math.nan


def _verb(was: float, now: float) -> str:
    if abs(now) < abs(was) / 4:
        return "stopped predicting {}"
    if abs(was) < abs(now) / 4:
        return "started predicting {}"
    if was * now < 0:
        return "now predicts {} the other way round"
    return "predicts {} less strongly" if abs(now) < abs(was) else "predicts {} more strongly"


def classify(change: Change, sample: Floats) -> Ints:
    return joint_classes(change, sample, change.statistic.partner)


CHECK = Check(
    "relevance",
    "relevance",
    ASPECTS,
    plan,
    describe,
    measure,
    classify=classify,
    budget=4,
    precedence=Precedence.LINKS,
)
