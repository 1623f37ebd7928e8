"""One exact value in far more rows than it used to have: a default code, an imputed mean, a frozen sensor.

The statistic is the largest excess in a window: a value's share, less that of the two values next to it or
twice its share of the past, whichever is more, and one standard error. The neighbours excuse a coarse sensor,
and the past a value that is common anyway. Of many common values one is always ahead by chance, so two
standard errors of the past share come off too.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Records, kernel
from driftkeel.core.checks.check import (
    BUCKETS,
    Change,
    Check,
    KnownValues,
    Measured,
    Past,
    Plan,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
    signature,
)
from driftkeel.core.checks.distribution import exactly, rescaled, stuck
from driftkeel.core.columns.hashing import mix
from driftkeel.core.columns.sketches import MODES
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.wording import percent

MOST_DESIGN_EFFECT = 6.0  # rows that count as one, where values come in runs
MEMORY = 200  # windows
TOLERANCE = signature(2, learnable=True)


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.numeric(scope.labelled):
        if not scope.layout.codings[column].constant:
            yield Statistic("excess", for_column(TOLERANCE, scope, column), column)


def for_column(tolerance: Tolerance, scope: Scope, column: int) -> Tolerance:
    """A model gives like rows one score, so a burst of them is no fault of its own."""
    return replace(tolerance, needs_confirmation=column in scope.layout.predictions)


def compare(plan: Plan, window: WindowSummary, past: Past) -> Measured:
    design_effects = plan.cached(
        lambda: [min(coding.design_effect, MOST_DESIGN_EFFECT) for coding in plan.scope.layout.codings]
    )
    rows = window.numbers["sampled"] / design_effects
    return _excesses(window.numbers, past.memory.value_shares, rows).max(axis=1)[plan.columns], rows[
        plan.columns
    ]


def remember(memory: KnownValues, window: WindowSummary, columns: Ints) -> None:
    _remember(window.sample, columns, memory.value_shares, memory.windows)


@kernel
def bucket(value: float) -> int:
    return int(mix(np.float64(value).view(np.uint64)) % np.uint64(BUCKETS)) * (value != 0)  # -0 is 0


@kernel
def _excesses(sketches: Records, past_shares: Floats, rows: Floats) -> Floats:
    found = np.zeros((len(sketches), MODES))
    for column in range(len(sketches)):
        sketch = sketches[column]
        for rank in range(MODES):
            if sketch.spike[rank]:
                share = sketch.mode_share[rank]
                past = past_shares[column, bucket(sketch.mode[rank])]
                allowed = max(share - sketch.spike[rank], 2 * past)
                chance = (math.sqrt(allowed) + 2 * math.sqrt(past)) / math.sqrt(rows[column])
                found[column, rank] = max(share - allowed - chance, 0)
    return found


@kernel
def _remember(sample: Floats, columns: Ints, past_shares: Floats, windows: Floats) -> None:
    for column in columns:
        windows[column] = min(windows[column] + 1, MEMORY)
        own, kept, weight = (
            past_shares[column],
            1 - 1 / windows[column],
            1 / sample.shape[1] / windows[column],
        )
        for at in range(BUCKETS):  # numba takes seconds to compile this as an array expression
            own[at] *= kept
        for row in range(sample.shape[1]):
            value = sample[column, row]
            own[bucket(value)] += weight if value == value else 0.0


def repeated_value(change: Change) -> float:
    """The value whose excess is largest over the windows since the onset."""
    sketches, past_shares = change.now.numbers, change.memory.value_shares[change.statistic.column]
    excesses = _excesses(sketches, np.tile(past_shares, (len(sketches), 1)), sketches["sampled"])
    values, inverse = np.unique(sketches["mode"].ravel(), return_inverse=True)
    return float(values[np.argmax(np.bincount(inverse, excesses.ravel()))])


def describe(change: Change) -> Sentence:
    return describe_value(change, repeated_value(change))


def describe_value(change: Change, value: float) -> Sentence:
    if obvious := stuck(change) or rescaled(change):
        return obvious
    was, now = change.was, change.now
    if math.isnan(value):
        return Sentence("quality", f"{change.name} repeats some values more often", Specificity.VAGUE)
    if (share := now.share_of(value)) is None:
        return Sentence("quality", f"{change.name} is often exactly {exactly(value)}", Specificity.VAGUE)
    if value == now.high < was.high or value == now.low > was.low:
        limit = "capped" if value == now.high else "floored"
        text = f"{change.name} is {limit} at {exactly(value)} ({percent(share)} of rows have that value)"
    else:
        before = was.share_of(value)
        text = f"{change.name} is {exactly(value)} in {percent(share)} of rows"
        text += f" ({percent(before)} before)" if before else ""
    return Sentence("quality", text, Specificity.SIGNATURE)


def classify(change: Change, sample: Floats) -> Ints:
    return np.asarray(sample[change.statistic.column] == repeated_value(change), np.int64)


CHECK = Check(
    "repeats", "quality", ("excess",), plan, describe, compare=compare, remember=remember, classify=classify
)
