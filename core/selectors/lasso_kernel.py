"""An L1-penalised logistic or linear fit: Newton steps by coordinate descent, on a working set of features.

The method is that of glmnet (Friedman, Hastie and Tibshirani 2010). Columns are dense float32, so that
every pass is vectorised.
"""

import numpy as np
from numpy.typing import NDArray

from driftkeel.core.arrays import Floats, Mask, inner_kernel, kernel

Singles = NDArray[np.float32]

TOLERANCE = 2e-3  # of the optimality conditions, as a share of each feature's penalty
STEPS = 100
SWEEPS = 30  # for each Newton step
HALVINGS = 30  # of a step that overshoots
FEWEST_ADMITTED = 16
PRODUCT_ROWS = 960  # that share one logarithm. Each factor is at most 2


@kernel
def _dot(first: Singles, second: Singles) -> float:
    total = np.float32(0)
    for row in range(len(first)):
        total += first[row] * second[row]
    return np.float64(total)


@kernel
def _add(out: Singles, values: Singles, factor: float) -> None:
    single = np.float32(factor)
    for row in range(len(out)):
        out[row] += single * values[row]


@kernel
def _charge(coefficients: Floats, penalties: Floats) -> float:
    total = 0.0
    for slot in range(len(coefficients)):
        total += penalties[slot] * abs(coefficients[slot])
    return total


@kernel
def _violation(pull: float, coefficient: float, penalty: float) -> float:
    """How far a coefficient is from optimal, where `pull` is the loss's negative gradient."""
    return max(abs(pull) - penalty, 0.0) if coefficient == 0 else abs(pull - np.sign(coefficient) * penalty)


@inner_kernel
def _evaluate(margins: Singles, y: Singles, logistic: bool, residuals: Singles, curvature: Singles) -> float:
    """The loss, with its slope and curvature at each row."""
    loss = 0.0
    if not logistic:
        for row in range(len(y)):
            residuals[row], curvature[row] = y[row] - margins[row], 1.0
            loss += residuals[row] ** 2 / 2
        return loss
    for start in range(0, len(y), PRODUCT_ROWS):
        own, labels, product = margins[start : start + PRODUCT_ROWS], y[start:], 1.0
        slopes, bends = residuals[start:], curvature[start:]
        for row in range(len(own)):
            margin = np.float64(own[row])
            odds = _exp_of_negative(abs(margin))
            mean = (1.0 if margin > 0 else odds) / (1 + odds)
            slopes[row], bends[row] = labels[row] - mean, max(mean * (1 - mean), 1e-5)
            loss += max(margin, 0.0) - labels[row] * margin
            product *= 1 + odds
        loss += np.log(product)
    return loss


@inner_kernel
def _exp_of_negative(size: float) -> float:
    """exp(-size) to within 1e-8, as a Taylor series squared six times. The library's does not vectorise."""
    x = min(size, 40.0) / -64
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    for _ in range(6):
        value *= value
    return value


@kernel
def _descend(
    columns: Singles,
    penalties: Floats,
    slack: Floats,
    coefficients: Floats,
    residuals: Singles,
    curvature: Singles,
    goal: float,
    change: Singles,
) -> None:
    """Move `coefficients` towards the minimum of the loss's quadratic model; `change` is the margins'."""
    working, bends = residuals.copy(), np.zeros(len(coefficients))
    for _ in range(SWEEPS):
        worst = 0.0
        for slot in range(len(coefficients)):
            column, old = columns[slot], coefficients[slot]
            pull = _dot(column, working)
            violation = _violation(pull, old, penalties[slot]) / slack[slot]
            worst = max(worst, violation)
            if violation <= goal / 4:
                continue
            if bends[slot] == 0:
                bend = np.float32(1e-9)
                for row in range(len(column)):
                    bend += column[row] * column[row] * curvature[row]
                bends[slot] = bend
            free = old * bends[slot] + pull
            coefficients[slot] = np.sign(free) * max(abs(free) - penalties[slot], 0.0) / bends[slot]
            move = np.float32(coefficients[slot] - old)
            for row in range(len(column)):
                working[row] -= move * column[row] * curvature[row]
                change[row] += move * column[row]
        if worst <= goal:
            break


@kernel
def _solve(
    columns: Singles,
    y: Singles,
    logistic: bool,
    penalties: Floats,
    slack: Floats,
    coefficients: Floats,
    residuals: Singles,
) -> None:
    """Fit on the working set alone, from `coefficients`, and leave the `residuals`."""
    margins, change, curvature = np.zeros_like(y), np.zeros_like(y), np.zeros_like(y)
    for slot in range(len(coefficients)):
        _add(margins, columns[slot], coefficients[slot])
    cost = _evaluate(margins, y, logistic, residuals, curvature) + _charge(coefficients, penalties)
    for _ in range(STEPS):
        worst = 0.0
        for slot in range(len(coefficients)):
            pull = _dot(columns[slot], residuals)
            worst = max(worst, _violation(pull, coefficients[slot], penalties[slot]) / slack[slot])
        if worst <= 1:
            return
        before, old_cost = coefficients.copy(), cost
        change[:] = 0
        _descend(columns, penalties, slack, coefficients, residuals, curvature, max(worst / 10, 0.5), change)
        for halvings in range(HALVINGS):
            trial = margins.copy()
            _add(trial, change, 0.5**halvings)
            cost = _evaluate(trial, y, logistic, residuals, curvature) + _charge(coefficients, penalties)
            if cost <= old_cost * (1 + 1e-6) or halvings == HALVINGS - 1:
                margins = trial
                break
            for slot in range(len(coefficients)):
                coefficients[slot] = (before[slot] + coefficients[slot]) / 2


@kernel
def fit(
    columns: Singles,
    y: Singles,
    rows: np.ndarray,
    logistic: bool,
    penalties: Floats,
    coefficients: Floats,
    pulls: Floats,
    gathered: Singles,
) -> None:
    """Minimise the loss summed over `rows`, plus each coefficient's size times its penalty.

    `columns` is features by rows, ending with the intercept's ones. `coefficients` is the starting point and
    the result. `pulls` receives the negative gradient. `gathered` is scratch, features by `rows`.
    """
    width, target, residuals = len(columns), np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for slot in range(len(rows)):
        target[slot] = y[rows[slot]]
    members, admitted, size = np.empty(width, np.int64), np.zeros(width, np.bool_), 0
    own, charges, slack, padded = np.empty(width), np.empty(width), np.empty(width), np.zeros_like(y)
    bar, first = np.inf, True
    while True:
        for feature in range(width):
            wanted = coefficients[feature] != 0 if first else abs(pulls[feature]) > bar * penalties[feature]
            if not admitted[feature] and (wanted or feature == width - 1):
                for slot in range(len(rows)):
                    gathered[size, slot] = columns[feature, rows[slot]]
                members[size], own[size], charges[size] = feature, coefficients[feature], penalties[feature]
                # Float32 sums over the rows can resolve no less than the second term.
                slack[size] = TOLERANCE * penalties[feature] + 1e-5 * len(rows)
                admitted[feature], size = True, size + 1
        _solve(gathered, target, logistic, charges, slack, own[:size], residuals)
        for slot in range(size):
            coefficients[members[slot]] = own[slot]
        for slot in range(len(rows)):
            padded[rows[slot]] = residuals[slot]
        for feature in range(width):
            pulls[feature] = _dot(columns[feature], padded)
        bar, first = _admission_bar(pulls, penalties, admitted, max(2 * size, FEWEST_ADMITTED)), False
        if bar == np.inf:
            return


@kernel
def _admission_bar(pulls: Floats, penalties: Floats, admitted: Mask, room: int) -> float:
    """The pull, in penalties, that admits at most about `room` features. Infinite if none needs to be."""
    ratios, count, highest = np.empty(len(pulls)), 0, 0.0
    for feature in range(len(pulls)):
        if not admitted[feature] and abs(pulls[feature]) > 0.8 * penalties[feature]:
            ratios[count] = abs(pulls[feature]) / penalties[feature]
            highest, count = max(highest, ratios[count]), count + 1
    if highest <= 1 + TOLERANCE:
        return np.inf
    bar = 0.8  # those nearly in are taken too, which often saves a round
    for _ in range(20):
        above = 0
        for slot in range(count):
            above += ratios[slot] > bar
        if above <= room:
            break
        bar += (highest - bar) / 8
    return bar
