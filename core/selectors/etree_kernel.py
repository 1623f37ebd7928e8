"""Grows shallow extremely randomised trees (Geurts, Ernst and Wehenkel 2006).

Candidates and thresholds are drawn from the same random stream as in scikit-learn, so a seed gives the
same trees. The work is laid out differently. Rows are never moved: `place` holds each row's node, numbered
as in a heap and negated for a held-out row, and a node is a vectorised pass over a column under that mask.
Values are unsigned keys in the order of their float32 values, because integer minima vectorise.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from driftkeel.core.arrays import Floats, Ints, kernel

Keys = NDArray[np.uint32]
Places = NDArray[np.int32]
Singles = NDArray[np.float32]

DEPTH = 3
NODES = 2 ** (DEPTH + 1)
ZERO = 2**31  # the key of 0.0
MISSING = 2**32 - 1  # adding 1 wraps it round to the smallest key
LARGEST_DRAW = 2**31 - 1
# scikit-learn's regressor tries every feature: with fewer, weak ones water down its predictions.
NUMERIC_TRIES = 64
FLAT = np.float32(1e-7)  # a feature with a smaller range in a node is constant there


@kernel
def _draw(state: Ints) -> int:
    """Marsaglia's 32-bit xorshift."""
    bits = state[0]
    bits ^= (bits << 13) & MISSING
    bits ^= bits >> 17
    bits ^= (bits << 5) & MISSING
    state[0] = bits
    return int(bits & LARGEST_DRAW)


@kernel
def _value(key: int) -> np.float32:
    size = np.uint32(abs(key - ZERO)).view(np.float32)
    return size if key >= ZERO else -size


@kernel
def _key_below(value: float) -> int:
    """The largest key whose value is at most `value`."""
    size = np.int64(np.float32(abs(value)).view(np.uint32))
    key = int(ZERO + size if value >= 0 else ZERO - size)
    return key - 1 if _value(key) > value else key


@kernel
def _span(column: Keys, place: Places, node: int) -> tuple[int, int, bool]:
    """The node's smallest and largest keys, and whether it has a missing value."""
    here, low, past, highest = np.int32(node), np.uint32(MISSING), np.uint32(0), np.uint32(0)
    for row in range(len(column)):
        inside = np.uint32(MISSING) if place[row] == here else np.uint32(0)
        low = min(low, np.uint32(column[row] | ~inside))
        past = max(past, np.uint32(np.uint32(column[row] + 1) & inside))
        highest = max(highest, np.uint32(column[row] & inside))
    return np.int64(low), np.int64(past) - 1, highest == MISSING  # type: ignore[return-value]


@kernel
def _count_left(column: Keys, place: Places, node: int, cut: int, shift: int) -> int:
    here, limit, count = np.int32(node), np.uint32(cut + shift), np.int32(0)
    for row in range(len(column)):
        count = np.int32(count + ((place[row] == here) & (np.uint32(column[row] + shift) <= limit)))
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _sum_left(column: Keys, place: Places, node: int, cut: int, shift: int, target: Singles) -> float:
    here, limit, total = np.int32(node), np.uint32(cut + shift), np.float32(0)
    for row in range(len(column)):
        left = (place[row] == here) & (np.uint32(column[row] + shift) <= limit)
        total += target[row] * np.float32(left)
    return np.float64(total)


# Not a `kernel`: fused or reordered arithmetic would round tied splits differently from scikit-learn.
@numba.njit(cache=True, nogil=True, fastmath=False, error_model="numpy")
def _impurity(tally: Floats, node: int) -> float:
    """Rows times Gini impurity or, for a numeric target, squared error less a constant for each row."""
    rows, squares = tally[node, 0], 0.0
    for output in range(1, tally.shape[1]):
        squares += tally[node, output] * tally[node, output]
    return float(rows * (1.0 - squares / (rows * rows)))


@kernel
def _tally_children(
    column: Keys, bounds: Ints, target: Singles, place: Places, node: int, cut: int, shift: int, tally: Floats
) -> None:
    """Fill in the children's row counts, and their class counts or sums of the target."""
    left, rows = 2 * node, 0
    for label in range(len(bounds) - 1):
        start, stop = bounds[label], bounds[label + 1]
        count = _count_left(column[start:stop], place[start:stop], node, cut, shift)
        tally[left, label + 1] = count
        rows += count
    tally[left, 0] = rows
    if len(target):
        tally[left, 1] = _sum_left(column, place, node, cut, shift, target)
    for output in range(tally.shape[1]):
        tally[left + 1, output] = tally[node, output] - tally[left, output]


@kernel
def _best_split(
    keys: Keys,
    bounds: Ints,
    target: Singles,
    place: Places,
    node: int,
    tally: Floats,
    pool: Places,
    constants: Places,
    known: int,
    state: Ints,
) -> tuple[int, int, int, int]:
    """Try a random threshold on each of sqrt(features) random features, or more for a numeric target.

    `pool` holds the `known` features that are constant in an ancestor, then those found constant here,
    the untried and the tried. Returns the best feature (-1 if none), its cut, 1 if missing values go left,
    and how many constants are now known.
    """
    wanted = max(int(np.sqrt(len(pool))), min(len(pool), NUMERIC_TRIES) if len(target) else 1)
    untried_end, flat, redrawn, visited = len(pool), known, 0, 0
    best, best_cut, best_shift, least = -1, 0, 0, np.inf
    while untried_end > flat and (visited < wanted or untried_end == len(pool)):
        visited += 1
        pick = redrawn + _draw(state) % (untried_end - (flat - known) - redrawn)
        if pick < known:
            pool[redrawn], pool[pick] = pool[pick], pool[redrawn]
            redrawn += 1
            continue
        pick += flat - known
        feature = pool[pick]
        low, high, gaps = _span(keys[feature], place, node)
        if low == MISSING or (not gaps and _value(high) <= _value(low) + FLAT):
            pool[pick], pool[flat], constants[flat] = pool[flat], feature, feature
            flat += 1
            continue
        untried_end -= 1
        pool[pick], pool[untried_end] = pool[untried_end], feature
        bottom, top = np.float64(_value(low)), np.float64(_value(high))
        cut = _key_below(bottom + (top - bottom) * _draw(state) / LARGEST_DRAW)
        cut = low if cut >= high else cut
        shift = _draw(state) % 2 if gaps else 0
        _tally_children(keys[feature], bounds, target, place, node, cut, shift, tally)
        left, right = tally[2 * node, 0], tally[2 * node + 1, 0]
        after = _impurity(tally, 2 * node) + _impurity(tally, 2 * node + 1)
        if right > 0 and after < least:
            best, best_cut, least = feature, cut, after
            best_shift = shift if gaps else int(left > right)
    for slot in range(known):
        pool[slot] = constants[slot]
    return best, best_cut, best_shift, flat


@kernel
def _descend(column: Keys, place: Places, node: int, cut: int, shift: int) -> None:
    here, limit = np.int32(node), np.uint32(cut + shift)
    for row in range(len(column)):
        old = place[row]
        child = np.int32(2 * here + (np.uint32(column[row] + shift) > limit))
        place[row] = child if old == here else np.int32(-child) if old == -here else old


@kernel
def grow(
    keys: Keys,
    bounds: Ints,
    target: Singles,
    start: Places,
    root: Floats,
    states: Ints,
    test: Ints,
    importances: Floats,
    predictions: Floats,
) -> None:
    """Grow a tree for each of `states`, adding to `importances` and to the `test` rows' `predictions`.

    Rows are sorted by class, and `bounds` delimits the classes. `target` is empty unless it is numeric.
    `start` is each row's place at the root, and `root` the root's tally.
    """
    pool, constants = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    place, state, tally = np.empty_like(start), np.empty(1, np.int64), np.empty((NODES, len(root)))
    known, split_on, gains = np.zeros(NODES, np.int64), np.zeros(NODES, np.int64), np.empty(NODES)
    for output in range(len(root)):
        tally[1, output] = root[output]
    for seed in states:
        state[0] = seed
        for feature in range(len(pool)):
            pool[feature] = feature
        for row in range(len(place)):
            place[row] = start[row]
        gains[:] = 0.0
        node: Any = np.int64(1)  # from a plain 1, numba would compile each callee twice
        gained = 0.0
        while node:
            feature, before = -1, _impurity(tally, node)
            if node < NODES // 2 and tally[node, 0] > 1 and (len(target) > 0 or before > 0):
                feature, cut, shift, known[node] = _best_split(
                    keys, bounds, target, place, node, tally, pool, constants, known[node // 2], state
                )
            if feature >= 0:
                _tally_children(keys[feature], bounds, target, place, node, cut, shift, tally)
                _descend(keys[feature], place, node, cut, shift)
                split_on[node] = feature
                gains[node] = before - _impurity(tally, 2 * node) - _impurity(tally, 2 * node + 1)
                gained += gains[node]
                node *= 2
            else:  # on to the next node, depth first
                while node % 2:
                    node //= 2
                node += node > 0
        if gained > 1e-9:
            for node in range(1, NODES // 2):
                importances[split_on[node]] += gains[node] / gained
        for slot in range(len(test)):
            leaf = -place[test[slot]]
            for output in range(1, len(root)):
                predictions[slot, output - 1] += tally[leaf, output] / tally[leaf, 0]
