"""How features go with each other within a window.

A pair's statistic is Fisher's z of the correlation between the two columns' scores. A column's fit is the
mean, over its closest partners, of the logarithm of chi-square over its degrees of freedom. The fit ignores
the form of each link, which may turn with the season, and falls to 0 when the column is joined to the wrong
rows.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, kernel
from driftkeel.core.checks.check import (
    FEWEST_ROWS,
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
)
from driftkeel.core.columns.coding import MISSING
from driftkeel.core.columns.layout import Layout
from driftkeel.core.columns.sample import SAMPLED_ROWS, Sample, groups_of
from driftkeel.core.wording import listed

ALL_PAIRS_UP_TO = 24
CANDIDATES, PARTNERS = 4, 3
SHRINK = 0.98  # keeps z finite
PAIR = Tolerance(least=(1.5, 1.5), variance=1.0, needs_confirmation=True)
FIT = Tolerance(least=(2, NEVER), null=0.0, variance=0.12)  # of one window and partner


def choose_links(
    layout: Layout, sample: Sample, new_columns: list[int]
) -> tuple[list[tuple[int, int]], dict[int, list[int]]]:
    """The pairs to watch for `new_columns`, and the partners of each. In a wide table only the most
    correlated are candidates, which keeps the cost linear in the width."""
    features = layout.features
    candidates = np.tile(features, (len(new_columns), 1))
    if len(features) > ALL_PAIRS_UP_TO:
        scores = np.nan_to_num(sample.scores).astype(np.float32)
        candidates = features[_closest(scores[new_columns] @ scores[features].T)]
    pairs, partners = set(), {}
    for column, row in zip(new_columns, candidates.tolist(), strict=True):
        others = [other for other in row if other != column]
        pairs |= {(min(column, other), max(column, other)) for other in others}
        fits = {other: log_chi_square(sample.groups[column], sample.groups[other], 1.0) for other in others}
        partners[column] = [o for o in sorted(others, key=lambda o: -fits[o])[:PARTNERS] if fits[o] > 1]
    return sorted(pairs), partners


@kernel
def _closest(products: np.ndarray) -> Ints:
    """The places of each row's largest few in size, the earlier of equals first. They are rounded, so that
    the order of a sum decides nothing."""
    places, sizes = np.zeros((len(products), CANDIDATES + 1), np.int64), np.empty(CANDIDATES + 1)
    for row in range(len(products)):
        sizes[:] = -1
        for place in range(products.shape[1]):
            size, rank = np.rint(abs(products[row, place]) * 100), CANDIDATES
            if size > sizes[rank]:
                while rank and sizes[rank - 1] < size:
                    sizes[rank], places[row, rank] = sizes[rank - 1], places[row, rank - 1]
                    rank -= 1
                sizes[rank], places[row, rank] = size, place
    return places


def plan(scope: Scope) -> Iterator[Statistic]:
    layout = scope.layout
    signed = [not coding.categorical or len(coding.levels) == 2 for coding in layout.codings]
    for a, b in [] if scope.labelled else layout.pairs:
        if signed[a] and signed[b]:
            yield Statistic("pair", PAIR, a, b)
    for column in layout.features.tolist():
        if partners_of(scope, column):
            yield Statistic("fit", FIT, column)


def partners_of(scope: Scope, column: int) -> list[int]:
    """With labels, the target joins a column's partners."""
    outcome = scope.layout.outcome(scope.labelled)
    if scope.labelled:
        return [outcome.index] if outcome else []
    return scope.layout.partners.get(column, [])


def measure(plan: Plan, window: Rows) -> Measured:
    partners = plan.cached(
        lambda: [(partners_of(plan.scope, s.column) + [-1] * PARTNERS)[:PARTNERS] for s in plan.statistics]
    )
    fullness = min(window.values.shape[1], SAMPLED_ROWS) / min(plan.scope.layout.window_rows, SAMPLED_ROWS)
    return _measure(window.sample.scores, window.sample.groups, plan.fields, partners, fullness)


@kernel
def _measure(
    scores: Floats, groups: Codes, fields: Ints, partners: Ints, fullness: float
) -> tuple[Floats, Floats]:
    values, rows = np.zeros(len(fields)), np.zeros(len(fields))
    for index in range(len(fields)):
        column, partner = fields[index, 1], fields[index, 2]
        if partner >= 0:
            values[index], rows[index] = fisher_z(scores[column], scores[partner])
            continue
        total = count = 0.0
        for other in partners[index]:
            fit = log_chi_square(groups[column], groups[other], fullness) if other >= 0 else math.nan
            total, count = (total + fit, count + 1) if fit == fit else (total, count)
        values[index], rows[index] = total / count, count * min(fullness, 1.0) ** 2
    return values, rows


@kernel
def fisher_z(a: Floats, b: Floats) -> tuple[float, float]:
    """Fisher's z of a correlation, and the number of normal rows that would give it the same variance."""
    n = sum_a = sum_b = aa = bb = ab = aabb = 0.0
    for row in range(len(a)):
        both = (a[row] == a[row]) & (b[row] == b[row])
        x, y = a[row] if both else 0.0, b[row] if both else 0.0
        n, sum_a, sum_b = n + both, sum_a + x, sum_b + y
        aa, bb, ab, aabb = aa + x * x, bb + y * y, ab + x * y, aabb + x * x * y * y
    spread_a, spread_b = aa - sum_a * sum_a / n, bb - sum_b * sum_b / n
    if n < FEWEST_ROWS or min(spread_a, spread_b) < 1e-6 * n:
        return 0.0, 0.0
    r = (ab - sum_a * sum_b / n) / math.sqrt(spread_a * spread_b)
    # Between near copies, a few rows that disagree decide z. Their influence on r is xy - r (x² + y²) / 2.
    influence, unit_a, unit_b = 0.0, math.sqrt(n / spread_a), math.sqrt(n / spread_b)
    for row in range(len(a)):
        x, y = (a[row] - sum_a / n) * unit_a, (b[row] - sum_b / n) * unit_b
        own = x * y - r * (x * x + y * y) / 2
        influence += own * own if own == own else 0.0
    variance = max(influence / n / (1 - (SHRINK * r) ** 2) ** 2, n * aabb / (aa * bb) / (1 + 2 * r * r), 1.0)
    return math.atanh(SHRINK * r), n / variance


@kernel
def log_chi_square(a: Codes, b: Codes, fullness: float) -> float:
    """log((chi-square + 4) / (degrees + 4)) for two columns, or NaN if one is all but constant. The 4 keeps
    the noise of a small table in bounds. The excess of chi-square is scaled up to that of a full window."""
    table = np.zeros((MISSING + 1, MISSING + 1), np.int32)
    first, second = np.zeros(MISSING), np.zeros(MISSING)
    height, width = _levels(a), _levels(b)
    for row in range(len(a)):
        table[a[row], b[row]] += 1
    for i in range(height):
        for j in range(width):
            first[i] += table[i, j]
            second[j] += table[i, j]
    total, largest, rows, columns = 0.0, 0.0, 0, 0
    for i in range(max(height, width)):
        total, largest = total + first[i], max(largest, first[i], second[i])
        rows, columns = rows + (first[i] > 0), columns + (second[i] > 0)
    if total - largest < FEWEST_ROWS:
        return math.nan
    statistic = 0.0
    for i in range(height):
        for j in range(width):
            statistic += float(table[i, j]) ** 2 / max(first[i] * second[j], 1.0)
    degrees = (rows - 1) * (columns - 1)
    return math.log(max(1 + (total * (statistic - 1) - degrees) / fullness / (degrees + 4), 0.4))


@kernel
def _levels(groups: Codes) -> int:
    """A bound on the groups other than the missing one, which has a bit to itself."""
    highest = 0
    for row in range(len(groups)):
        highest |= groups[row]
    return (highest & (MISSING - 1)) + 1


def describe(change: Change) -> Sentence:
    codings = change.scope.layout.codings
    if change.statistic.aspect == "fit":
        partners = listed(
            [codings[other].name for other in partners_of(change.scope, change.statistic.column)]
        )
        gone = change.pooled[1] < change.pooled[0] / 4
        if change.scope.labelled:
            return Sentence(
                "relevance",
                f"{change.name} {'stopped predicting' if gone else 'says less about'} {partners}",
                Specificity.VAGUE,
            )
        return Sentence(
            "dependence", f"{change.name} {'no longer goes' if gone else 'goes less closely'} with {partners}"
        )
    was, now = change.pooled
    if abs(now) < abs(was) / 4:
        verb = "no longer move together"
    elif abs(was) < abs(now) / 4:
        verb = "now move together"
    elif was * now < 0:
        verb = "are now linked the other way round"
    else:
        verb = f"are {'less' if abs(now) < abs(was) else 'more'} closely linked"
    return Sentence(
        "dependence", f"{change.name} and {codings[change.statistic.partner].name} {verb}", Specificity.VAGUE
    )


def classify(change: Change, sample: Floats) -> Ints:
    statistic = change.statistic
    partner = statistic.partner if statistic.partner >= 0 else partners_of(change.scope, statistic.column)[0]
    return joint_classes(change, sample, partner)


def joint_classes(change: Change, sample: Floats, partner: int) -> Ints:
    own, other = groups_of(change.scope.layout, sample, [change.statistic.column, partner]).astype(np.int64)
    return np.asarray(own // (1 if change.coding.categorical else 2) * (MISSING + 1) + other)


CHECK = Check(
    "dependence",
    "dependence",
    ("pair", "fit"),
    plan,
    describe,
    measure,
    classify=classify,
    precedence=Precedence.LINKS,
)
