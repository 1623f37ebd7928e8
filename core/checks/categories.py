"""The share of each common category, and of each value of a number that has few. One that vanishes is a
break."""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.checks.check import (
    NEVER,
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
    signature,
)
from driftkeel.core.checks.distribution import kind_of, stuck
from driftkeel.core.columns.coding import MISSING, NEW, RARE, Coding
from driftkeel.core.wording import number, percent, percents, quoted

GROSS = 1.0  # Cohen's h, as from 25% to 73%


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.watched(scope.labelled):
        coding = scope.layout.codings[column]
        filled = np.flatnonzero(coding.shares).tolist()
        if not coding.categorical and (coding.constant or not (coding.discrete and coding.few_valued)):
            continue
        for level in range(filled[0], filled[-1]) if not coding.categorical else ():
            if level not in filled:  # a code between the known ones
                yield Statistic("share", signature(2), column, level=level)
        for level in filled:
            share = float(coding.shares[level])
            # A rare class is what a model is for, so a change is weighed against its own size.
            least = min(1.0, 3 * math.sqrt(share)) if column == scope.layout.target else 1.0
            null = 0.0 if level < RARE else math.nan
            gross = GROSS if len(filled) > 1 and column != scope.layout.target else NEVER
            yield Statistic("share", Tolerance((least, least), (gross, gross), null), column, level=level)


def _design_effects(plan: Plan) -> Floats:
    """A rare value shows little of its runs in the first windows, so the other columns set a floor."""
    design_effects = np.array([coding.design_effect for coding in plan.scope.layout.codings])
    return np.asarray(np.maximum(design_effects[plan.columns], np.median(design_effects)))


def measure(plan: Plan, window: Rows) -> Measured:
    design_effects = plan.cached(lambda: _design_effects(plan))
    present, levels = window.values.shape[1] - window.counts[plan.columns, MISSING], plan.fields[:, 3]
    # What was not in the first windows is rare too. Whether it is news is for the check of unseen values.
    rows = window.counts[plan.columns, levels] + window.counts[plan.columns, NEW] * (levels == RARE)
    return rows / np.maximum(present, 1), present / design_effects


def level_text(coding: Coding, level: int) -> str:
    if coding.kind == "boolean":
        return "true" if coding.middles[level] > 0.5 else "false"
    if not coding.categorical and not coding.counts[level]:
        known = coding.middles[coding.shares > 0]
        low, high = known[known < coding.middles[level]].max(), known[known > coding.middles[level]].min()
        return f"between {number(low)} and {number(high)}"
    return coding.level_name(level) if coding.categorical else number(coding.middles[level])


def _bins(level: int) -> list[int]:
    return [RARE, NEW] if level == RARE else [level]


def describe(change: Change) -> Sentence:
    if not change.coding.categorical and (obvious := stuck(change)):
        return obvious
    level, kind = change.statistic.level, kind_of(change)
    was, now = (float(side.counts[_bins(level)].sum()) / side.rows for side in (change.was, change.now))
    value = level_text(change.coding, level)
    if change.coding.categorical:
        value = "one of its rarer values" if level >= RARE else quoted(value)
    if not now:
        return Sentence(
            kind,
            f"{change.name} is no longer ever {value} ({percent(was)} of rows before)",
            Specificity.SIGNATURE,
        )
    text = f"{change.name} is {value} {'more' if now > was else 'less'} often ({percents(was, now)} of rows)"
    return Sentence(kind, text, Specificity.SIGNATURE if now < was / 20 else Specificity.SYMPTOM)


def classify(change: Change, sample: Floats) -> Ints:
    bins = change.coding.bin_values(sample[change.statistic.column])
    return np.isin(bins, _bins(change.statistic.level)).astype(np.int64)


CHECK = Check(
    "categories",
    "distribution",
    ("share",),
    plan,
    describe,
    measure,
    classify=classify,
    budget=2,
    precedence=Precedence.MIX,
)
