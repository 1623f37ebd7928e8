"""A number's location, spread and shape.

The location is the mean of the compressed values. The others are L-moments (Hosking 1990): with x(1) <= ...
<= x(n) the values and P the Legendre polynomials, l(r + 1) is the mean of x(i) P_r((2i - 1) / n - 1). The
statistics are log l2, l3 / l2 and l4 / l2, which stay put while the column's centre wanders.

Real columns have heavy tails and stray codes, so each window estimates its own sampling variance, from the
influence of its rows (Hampel 1974). A few wild values then make a statistic unsure instead of changed.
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
)
from driftkeel.core.columns.summary import BINS
from driftkeel.core.incident import Kind
from driftkeel.core.wording import number, numbers, percents

# The variances are those of normal data. A window that happens to lack the tail has another shape, so one is
# not enough.
TOLERANCES = {
    "location": Tolerance(least=(1, 1), gross=(1.25, 1.25), variance=1.0),
    "spread": Tolerance(least=(1, 1), gross=(0.95, 0.95), variance=0.52),
    "skew": Tolerance(least=(0.5, 0.5), variance=0.19, needs_confirmation=True),
    "tails": Tolerance(least=(0.4, 0.4), variance=0.09, needs_confirmation=True),
}
NORMAL_VARIANCES = np.array([each.variance for each in TOLERANCES.values()])
FENCE = 3.0  # standard deviations of the baseline from the median, to which values are clipped
MOSTLY_ONE = 0.9  # the share of one value from which winsorising leaves too little of the others
LEAST_SPREAD = 1e-3  # in standard deviations of the baseline
RESCALED = 1.4  # the factor from which a change of mean and spread alike is told as a new unit


def plan(scope: Scope) -> Iterator[Statistic]:
    for column in scope.layout.numeric(scope.labelled):
        coding = scope.layout.codings[column]
        if coding.constant:  # nothing says how large a large change is
            yield Statistic("location", Tolerance((1, 1), (NEVER, NEVER), variance=1.0), column)
            continue
        shapeless = coding.few_valued or coding.shares.max() > MOSTLY_ONE or scope.layout.is_sparse(column)
        for aspect in ("location",) if shapeless else TOLERANCES:
            yield Statistic(aspect, TOLERANCES[aspect], column)


def measure(plan: Plan, window: Rows) -> Measured:
    """A statistic's rows are those of normal data that would make it as sure."""
    sample = window.sample
    values, variances = _shapes(sample.ordered, sample.present, sample.layout.compression)
    values[:, 0], variances[:, 0] = sample.means, sample.deviations**2
    rows = sample.present * (sample.present >= FEWEST_ROWS)
    return plan.pick(values), plan.pick(rows[:, None] / np.maximum(variances / NORMAL_VARIANCES, 1))


@kernel
def _shapes(ordered: Floats, present: Ints, compression: Floats) -> tuple[Floats, Floats]:
    """By column and aspect: the statistic, and the variance of one row's influence on it."""
    found, variances = np.zeros((len(ordered), 4)), np.zeros((len(ordered), 4))
    for column in range(len(ordered)):
        count = present[column]
        if count:
            scale, unit = compression[column, 0], compression[column, 1]
            own = _fenced(ordered[column, :count], scale, unit)
            l2, l3, l4 = _l_moments(own)
            found[column, 1] = math.log(l2 / scale / unit + LEAST_SPREAD)
            found[column, 2], found[column, 3] = l3 / l2, l4 / l2
            if l2 > 0:
                _influences(own, l2, l3 / l2, l4 / l2, variances[column])
    return found, variances


@kernel
def _fenced(ordered: Floats, scale: float, unit: float) -> Floats:
    """About the median, and clipped. The fence also takes in the window's own bulk, which may have grown."""
    count = len(ordered)
    centre = ordered[count // 2]
    bulk = 2 * FENCE * min(ordered[3 * count // 4] - centre, centre - ordered[count // 4])
    low = min(scale * math.sinh(math.asinh(centre / scale) - FENCE * unit) - centre, -bulk)
    high = max(scale * math.sinh(math.asinh(centre / scale) + FENCE * unit) - centre, bulk)
    fenced = np.empty(count)
    for rank in range(count):
        fenced[rank] = min(max(ordered[rank] - centre, low), high)
    return fenced


@kernel
def _l_moments(ordered: Floats) -> tuple[float, float, float]:
    """The second to the fourth, of the values winsorised at 2%."""
    count, second, third, fourth = len(ordered), 0.0, 0.0, 0.0
    low, high, step = ordered[count // 50], ordered[count - 1 - count // 50], 1 / count
    for rank in range(count):
        u, x = (2 * rank + 1) * step - 1, min(max(ordered[rank], low), high)
        second += x * u
        third, fourth = third + x * (1.5 * u * u - 0.5), fourth + x * (2.5 * u * u - 1.5) * u
    return second * step, third * step, fourth * step


@kernel
def _influences(ordered: Floats, l2: float, skew: float, tails: float, variances: Floats) -> None:
    """But for a constant, a row's influence on l(r + 1) is the sum of the gaps below it, each times P_r."""
    a = b = c = sum_a = sum_b = sum_c = aa = bb = cc = 0.0
    step = 1 / len(ordered)
    for rank in range(1, len(ordered)):
        u, gap = 2 * rank * step - 1, ordered[rank] - ordered[rank - 1]
        a, b = a + gap * u, b + gap * (1.5 * u * u - 0.5 - skew * u)
        c += gap * (2.5 * u * u - 1.5 - tails) * u
        sum_a, sum_b, sum_c = sum_a + a, sum_b + b, sum_c + c
        aa, bb, cc = aa + a * a, bb + b * b, cc + c * c
    variances[1] = (aa * step - (sum_a * step) ** 2) / l2**2
    variances[2] = (bb * step - (sum_b * step) ** 2) / l2**2
    variances[3] = (cc * step - (sum_c * step) ** 2) / l2**2


def kind_of(change: Change) -> Kind:
    layout = change.scope.layout
    return "target" if change.statistic.column in (layout.target, *layout.predictions) else "distribution"


def describe(change: Change) -> Sentence:
    was, now, name, kind = change.was, change.now, change.name, kind_of(change)
    if obvious := stuck(change) or rescaled(change):
        return obvious
    if was.low == was.high:
        text = f"went from a constant {number(was.low)} to varying (mean {number(now.mean, now.deviation)})"
        return Sentence(kind, f"{name} {text}")
    if change.statistic.aspect == "location" and (now.mean > was.mean) == change.rose:
        return Sentence(
            kind, f"{name} {'rose' if change.rose else 'fell'} (mean {numbers(was.mean, now.mean)})"
        )
    moved = abs(now.mean - was.mean) > abs(now.deviation - was.deviation)
    if change.statistic.aspect == "spread" and (now.deviation > was.deviation) == change.rose:
        figures = numbers(was.deviation, now.deviation)
        text = f"varies {'more' if change.rose else 'less'} (standard deviation {figures})"
        return Sentence(kind, f"{name} {text}", Specificity.VAGUE if moved else Specificity.SYMPTOM)
    if (found := commoner_range(change)) is None:
        return Sentence(kind, f"{name} has changed its shape", Specificity.VAGUE)
    return Sentence(
        kind, f"{name} is more often {found[0]} ({percents(*found[1:])} of values)", Specificity.VAGUE
    )


def stuck(change: Change) -> Sentence | None:
    was, now = change.was, change.now
    if now.low != now.high or now.present < FEWEST_ROWS:
        return None
    if was.low == was.high:
        text = (
            f"went from a constant {number(was.low)} to a constant {number(now.low, abs(now.low - was.low))}"
        )
        return Sentence(kind_of(change), f"{change.name} {text}", Specificity.CAUSE)
    before = f"mean {number(was.mean, was.deviation)}, standard deviation {number(was.deviation)}"
    return Sentence(
        "quality", f"{change.name} is stuck at {exactly(now.low)} (before: {before})", Specificity.CAUSE
    )


def rescaled(change: Change) -> Sentence | None:
    """A new unit multiplies the mean and the spread by one factor."""
    was, now = change.was, change.now
    if not (was.deviation and now.deviation):
        return None
    factor = widened = now.deviation / was.deviation
    figures = f"standard deviation {numbers(was.deviation, now.deviation)}"
    if abs(was.mean) > was.deviation / 4:
        factor, figures = now.mean / was.mean, f"mean {numbers(was.mean, now.mean)}"
    elif max(factor, 1 / factor) < 5 or abs(now.mean) > now.deviation / 2:
        return None  # about zero, only a large factor tells a unit from a wider spread
    if factor <= 0 or not is_new_unit(factor, widened) or not _all_rows_scaled(change, factor):
        return None
    return Sentence(
        kind_of(change), f"{change.name} is {times(factor)} its usual size ({figures})", Specificity.CAUSE
    )


def is_new_unit(factor: float, widened: float) -> bool:
    """Whether the spread has grown by much the same factor as the mean."""
    return (
        max(factor, 1 / factor) >= RESCALED
        and widened > 0
        and abs(math.log(widened / factor)) < abs(math.log(factor)) / 3
    )


def _all_rows_scaled(change: Change, factor: float) -> bool:
    """A few wild values move the mean and the spread alike too, but not the typical size."""
    sizes = (np.abs(period.sampled(change.statistic.column)) for period in (change.before, change.after))
    nonzero = (size[size > 0] for size in sizes)
    was, now = (float(np.median(size)) if len(size) >= FEWEST_ROWS else math.nan for size in nonzero)
    return abs(math.log(now / was / factor)) < abs(math.log(factor)) / 2


def times(factor: float) -> str:
    return f"{number(float(f'{factor:.2g}'))} times"


def exactly(value: float) -> str:
    """As it would be typed into a search."""
    return f"{value:z.12g}".replace("e+0", "e").replace("e+", "e")


def commoner_range(change: Change) -> tuple[str, float, float] | None:
    """The run of bins whose share rose most surprisingly, and that share before and after."""
    edges, sides = change.coding.edges, (change.was, change.now)
    was, now = (np.append(0.0, np.cumsum(side.shares)) for side in sides)
    was, now = (np.clip(total[None, :] - total[:, None], 0, 1) for total in (was, now))
    gains = np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(was))
    lengths = np.arange(BINS + 1) - np.arange(BINS + 1)[:, None]
    first, end = divmod(int(np.argmax(gains - 1e-7 * np.abs(lengths))), BINS + 1)  # of equals, the shortest
    if end <= first:
        return None
    low, high = edges[max(first - 1, 0)], edges[min(end - 1, BINS - 2)]
    resolution = (edges[-2] - edges[1]) / 3000
    low, high = (edge if abs(edge) > resolution / 1000 else 0.0 for edge in (low, high))
    if not any(side.shares[:first].any() for side in sides):
        where = f"at or below {number(high, resolution)}"
    elif not any(side.shares[end:].any() for side in sides):
        where = f"above {number(low, resolution)}"
    else:
        where = f"between {number(low, resolution)} and {number(high, resolution)}"
    return where, float(was[first, end]), float(now[first, end])


CHECK = Check("distribution", "distribution", tuple(TOLERANCES), plan, describe, measure, budget=2)
