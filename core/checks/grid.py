"""The grid that a number's values lie on, and how many of them differ: rounding, bucketing and new units.

With step the baseline's grid, or a ten-thousandth of the usual size where it had none, the statistics are the
share of values that are no multiple of the step, the mean number of trailing zeros in value / step, and the
logarithm of the chance that two rows are equal (Simpson 1949).
"""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Floats, Ints, kernel
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
    NEVER,
    Change,
    Check,
    Measured,
    Plan,
    Rows,
    Scope,
    Sentence,
    Specificity,
    Statistic,
    Tolerance,
    signature,
)
from driftkeel.core.checks.distribution import exactly, rescaled, stuck
from driftkeel.core.columns.coding import GRID_TOLERANCE, Coding, grid_step

TOLERANCES = {
    "off_grid": signature(3, learnable=True),
    "zeros": Tolerance(
        (3, 6), (NEVER, 0), null=0.0, variance=0.12
    ),  # the variance of a geometric count, where one in ten goes on
    "distinct": signature(11, variance=4.0, learnable=True),
}
MOST_ZEROS = 6


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.numeric(scope.labelled):
        coding = scope.layout.codings[column]
        if not coding.few_valued:
            yield from (Statistic(aspect, TOLERANCES[aspect], column) for aspect in ("zeros", "distinct"))
        if coding.step and not coding.constant:
            yield Statistic("off_grid", TOLERANCES["off_grid"], column)


def step_of(coding: Coding) -> float:
    return coding.step or float(10.0 ** (math.floor(math.log10(coding.scale * min(coding.unit, 1))) - 3))


def measure(plan: Plan, window: Rows) -> Measured:
    sample = window.sample
    steps = np.zeros(len(sample.values))
    steps[plan.columns] = plan.cached(lambda: [step_of(sample.layout.codings[c]) for c in plan.columns])
    values, rows = _grid_figures(sample.ordered, sample.present, steps)
    rows = plan.pick(rows)
    return plan.pick(values), rows * (rows >= FEWEST_ROWS)


@kernel
def multiple_of(value: float, step: float) -> float:
    """value / step if that is a whole number, or else NaN."""
    multiple = abs(value / step)
    whole = np.rint(multiple)
    return float(whole) if abs(multiple - whole) <= min(GRID_TOLERANCE * multiple, 0.05) else math.nan


@kernel
def _multiples(values: Floats, step: float) -> Floats:
    multiples = np.empty(len(values))
    for row in range(len(values)):
        multiples[row] = multiple_of(values[row], step)
    return multiples


@kernel
def _grid_figures(ordered: Floats, present: Ints, steps: Floats) -> tuple[Floats, Floats]:
    values, rows = np.zeros((len(ordered), 3)), np.zeros((len(ordered), 3))
    for column in range(len(steps)):
        if not steps[column]:
            continue
        own, off, zeros, counted, run, alike = ordered[column], 0, 0, 0, 0, 0
        for row in range(1, present[column]):
            run = run + 1 if own[row] == own[row - 1] else 0
            alike += run
        for row in range(present[column]):
            multiple = multiple_of(own[row], steps[column])
            counted += own[row] != 0  # zero lies on every grid
            off += multiple != multiple
            for power in range(1, MOST_ZEROS + 1):
                zeros += (multiple > 0) & (np.rint(multiple * 0.1**power) * 10.0**power == multiple)
        values[column, 0], values[column, 1] = off / counted, zeros / counted
        values[column, 2] = math.log(2 * alike / (present[column] * (present[column] - 1)) + 0.003)
        rows[column, 0], rows[column, 1], rows[column, 2] = counted, counted, present[column]
    return values, rows


def _grid_name(step: float) -> str:
    return "whole numbers" if step == 1 else f"multiples of {exactly(step)}"


def describe(change: Change) -> Sentence:
    if obvious := stuck(change) or rescaled(change):
        return obvious
    values, usual = change.after.sampled(change.statistic.column), step_of(change.coding)
    values = values[~np.isnan(values)]
    if change.statistic.aspect == "zeros" and not change.rose:
        return Sentence("quality", f"{change.name} has more digits than it had")
    if change.statistic.aspect == "off_grid":
        off, counts = np.unique(values[np.isnan(_multiples(values, usual))], return_counts=True)
        example = f", such as {exactly(off[counts.argmax()])}" if len(off) else ""
        return Sentence(
            "quality",
            f"{change.name} has values that are not {_grid_name(usual)}{example}",
            Specificity.SIGNATURE,
        )
    step = grid_step(values, divisor_from=2)
    if step > usual and not np.isnan(_multiples(values, step)).any():
        return Sentence("quality", f"{change.name} is rounded to {_grid_name(step)}", Specificity.CAUSE)
    what = "fewer distinct values" if change.statistic.aspect == "distinct" else "more round values"
    return Sentence("quality", f"{change.name} has far {what} than it had", Specificity.VAGUE)


def classify(change: Change, sample: Floats) -> Ints:
    """Off the grid, or else the remainder of the multiple in twos and fives."""
    multiples = _multiples(np.ascontiguousarray(sample[change.statistic.column]), step_of(change.coding))
    return np.where(np.isnan(multiples), 4, (multiples % 2 == 0) + 2 * (multiples % 5 == 0))


CHECK = Check("grid", "quality", tuple(TOLERANCES), plan, describe, measure, classify=classify)
