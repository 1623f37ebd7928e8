"""Gradient boosting on binned columns, for several outputs at once (Friedman, Annals of Statistics 2001).

An estimate takes some thirty fits, which scikit-learn's boosting would make too slow. Here each
tree picks its splits on a systematic sample of the rows, and its leaf values on all of them. With many
outputs, splits are picked on a few random projections.
"""

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, kernel

BINS = 64
DEPTH = 4
RATE = 0.2
LONGEST_STEP = 4.0  # in log odds
SPLIT_ROWS = 3000
SMALLEST_LEAF = 10
PROJECTIONS = 2
GOLDEN = 0.6180339887498949


def boost(
    codes: Codes, targets: Floats, weights: Floats, trees: int = 30, log_odds: Floats | None = None
) -> tuple[Floats, Floats]:
    """Fit `targets` (rows by outputs) from `codes` (columns by rows, below BINS).

    The loss is squared error, or given `log_odds` to start from, each output's log loss. Rows of weight 0
    are only predicted. Returns every row's fitted values or probabilities, and each column's gain.
    """
    outputs = targets.shape[1]
    if outputs <= PROJECTIONS:
        projections = np.tile(np.eye(outputs), (trees, 1, 1))
    else:
        projections = np.random.default_rng(0).standard_normal((trees, PROJECTIONS, outputs))
    known = np.where(weights[:, None] > 0, targets, 0.0)
    start = weights @ known / weights.sum() if log_odds is None else np.exp(log_odds)
    fitted, gains = np.broadcast_to(start, known.shape).T.copy(), np.zeros(0)
    if len(codes):
        logistic, weights = log_odds is not None, weights / weights.max()
        gains = _boost(np.ascontiguousarray(codes), known.T.copy(), fitted, weights, projections, logistic)
    return fitted.T if log_odds is None else (fitted / (1 + fitted)).T, gains


@kernel
def _boost(
    codes: Codes, targets: Floats, fitted: Floats, weights: Floats, projections: Floats, logistic: bool
) -> Floats:
    """Adds each tree to `fitted`, which is outputs by rows. Odds are multiplied, to save an exp a row."""
    gains, by_row = np.zeros(len(codes)), np.ascontiguousarray(codes.T)
    chances = np.minimum(weights * SPLIT_ROWS / weights.sum(), 1.0)
    leaves, left = np.empty(len(weights), np.uint8), np.empty_like(fitted)
    for tree in range(len(projections)):
        for output in range(len(left)):
            for row in range(len(leaves)):
                value = fitted[output, row]
                left[output, row] = targets[output, row] - (value / (1 + value) if logistic else value)
        columns, cuts = _grow(by_row, left, _draw(chances, tree * GOLDEN % 1.0), projections[tree], gains)
        _route(codes, columns, cuts, leaves)
        for output in range(len(left)):
            _step(fitted[output], targets[output], left[output], weights, leaves, logistic)
    return gains


@kernel
def _draw(chances: Floats, phase: float) -> Ints:
    drawn, count = np.empty(len(chances) + 1, np.int64), 0
    for row in range(len(chances)):
        before = int(phase)
        phase += chances[row]
        drawn[count] = row
        count += int(phase) > before
    return drawn[:count]


@kernel
def _grow(by_row: Codes, left: Floats, drawn: Ints, projection: Floats, gains: Floats) -> tuple[Ints, Codes]:
    """Each node's column and cut. The root is node 1, and the children of n are 2n and 2n + 1."""
    width, outputs = by_row.shape[1], len(projection)
    values = np.zeros((len(drawn), outputs))
    for i in range(len(drawn)):
        for k in range(outputs):
            for output in range(len(left)):
                values[i, k] += projection[k, output] * left[output, drawn[i]]
    columns, cuts = np.zeros(2**DEPTH, np.int64), np.full(2**DEPTH, BINS, np.uint8)
    nodes = np.ones(len(drawn), np.int64)
    for level in range(DEPTH):
        first = 2**level
        sums = np.zeros((first, width, BINS, outputs + 1))
        for i in range(len(drawn)):
            node, row, value = np.uint64(nodes[i] - first), np.uint64(drawn[i]), values[i, 0]
            for column in range(width):
                sums[node, column, by_row[row, column], 0] += 1.0
                sums[node, column, by_row[row, column], 1] += value
            for k in range(1, outputs):
                for column in range(width):
                    sums[node, column, by_row[row, column], k + 1] += values[i, k]
        for n in range(first, 2 * first):
            columns[n], cuts[n], gain = _best_split(sums[n - first])
            gains[columns[n]] += gain
        for i in range(len(drawn)):
            nodes[i] = 2 * nodes[i] + (by_row[drawn[i], columns[nodes[i]]] > cuts[nodes[i]])
    return columns, cuts


@kernel
def _best_split(sums: Floats) -> tuple[int, int, float]:
    best = (0, BINS, 0.0)
    total, below = sums[0].sum(axis=0), np.empty(sums.shape[2])
    for column in range(len(sums)):
        below[:] = 0.0
        for cut in range(BINS - 1):
            if sums[column, cut, 0] == 0:
                continue
            for k in range(len(total)):
                below[k] += sums[column, cut, k]
            if min(below[0], total[0] - below[0]) < SMALLEST_LEAF:
                continue
            gain = 0.0
            for k in range(1, len(total)):
                gain += (below[k] * total[0] - total[k] * below[0]) ** 2
            gain /= below[0] * (total[0] - below[0]) * total[0]
            if gain > best[2]:
                best = (column, cut, gain)
    return best


@kernel
def _route(codes: Codes, columns: Ints, cuts: Codes, leaves: Codes) -> None:
    # A pass for each node vectorises, and so beats following each row down the tree.
    leaves[:] = 1
    for n in range(1, 2**DEPTH):
        column, cut, node, child = codes[columns[n]], cuts[n], np.uint8(n), np.uint8(2 * n)
        for row in range(len(leaves)):
            moved = np.uint8(child + np.uint8(column[row] > cut))
            leaves[row] = moved if leaves[row] == node else leaves[row]


@kernel
def _step(
    fitted: Floats, targets: Floats, left: Floats, weights: Floats, leaves: Codes, logistic: bool
) -> None:
    """A Newton step in each leaf."""
    sums, mass = np.zeros(2 ** (DEPTH + 1)), np.ones(2 ** (DEPTH + 1))
    for row in range(len(leaves)):
        chance = targets[row] - left[row]
        sums[leaves[row]] += weights[row] * left[row]
        mass[leaves[row]] += weights[row] * (chance * (1 - chance) if logistic else 1.0)
    steps = (
        np.exp(RATE * np.clip(sums / mass, -LONGEST_STEP, LONGEST_STEP)) if logistic else RATE * sums / mass
    )
    for row in range(len(leaves)):
        fitted[row] = fitted[row] * steps[leaves[row]] if logistic else fitted[row] + steps[leaves[row]]
