"""Grows shallow extremely randomised trees (Geurts, Ernst and Wehenkel 2006).

Candidates and thresholds are drawn from the same random stream as in scikit-learn, so a seed gives the
same trees. The work is laid out differently. Rows are never moved: nodes are numbered as in a heap, each has
a bitmap of its rows, and a split is an intersection with a bitmap from an index. Values are unsigned keys in
the order of their float32 values.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from driftkeel.core.arrays import Floats, Ints, inner_kernel, kernel
from driftkeel.core.selectors.bitmaps import (
    MISSING,
    Bitmaps,
    Keys,
    RangeIndex,
    count_rows,
    extreme,
    has_missing,
    select_up_to,
    sum_rows,
)

Places = NDArray[np.int32]
Singles = NDArray[np.float32]

DEPTH = 3
NODES = 2 ** (DEPTH + 1)
ZERO = 2**31  # the key of 0.0
LARGEST_DRAW = 2**31 - 1
# scikit-learn's regressor tries every feature: with fewer, weak ones water down its predictions.
NUMERIC_TRIES = 64
FLAT = np.float32(1e-7)  # a feature with a smaller range in a node is constant there


@inner_kernel
def _draw(state: Ints) -> int:
    """Marsaglia's 32-bit xorshift."""
    bits = state[0]
    bits ^= (bits << 13) & MISSING
    bits ^= bits >> 17
    bits ^= (bits << 5) & MISSING
    state[0] = bits
    return int(bits & LARGEST_DRAW)


@inner_kernel
def _value(key: int) -> np.float32:
    size = np.uint32(abs(key - ZERO)).view(np.float32)
    return size if key >= ZERO else -size


@inner_kernel
def _key_below(value: float) -> int:
    """The largest key whose value is at most `value`."""
    size = np.int64(np.float32(abs(value)).view(np.uint32))
    key = int(ZERO + size if value >= 0 else ZERO - size)
    return key - 1 if _value(key) > value else key


# Not a `kernel`: fused or reordered arithmetic would round tied splits differently from scikit-learn.
@numba.njit(cache=True, nogil=True, fastmath=False, error_model="numpy")
def _impurity(tally: Floats, node: int) -> float:
    """Rows times Gini impurity or, for a numeric target, squared error less a constant for each row."""
    rows, squares = tally[node, 0], 0.0
    for output in range(1, tally.shape[1]):
        squares += tally[node, output] * tally[node, output]
    return float(rows * (1.0 - squares / (rows * rows)))


@inner_kernel
def _tally_children(bounds: Ints, target: Singles, members: Bitmaps, node: int, tally: Floats) -> None:
    """From the left child's rows, each child's row count, and its class counts or sum of the target."""
    left, rows = 2 * node, 0
    for label in range(len(bounds) - 1):
        count = count_rows(members[left, bounds[label] : bounds[label + 1]])
        tally[left, label + 1] = count
        rows += count
    tally[left, 0] = rows
    if len(target):
        tally[left, 1] = sum_rows(members[left], target)
    for output in range(tally.shape[1]):
        tally[left + 1, output] = tally[node, output] - tally[left, output]


@inner_kernel
def _best_split(
    index: RangeIndex,
    bounds: Ints,
    target: Singles,
    members: Bitmaps,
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
    and how many constants are now known. It leaves the left child's rows and both children's tallies.
    """
    wanted = max(int(np.sqrt(len(pool))), min(len(pool), NUMERIC_TRIES) if len(target) else 1)
    untried_end, flat, redrawn, visited = len(pool), known, 0, 0
    best, best_cut, best_shift, least = -1, 0, 0, np.inf
    up: Any = np.int64(1)
    while untried_end > flat and (visited < wanted or untried_end == len(pool)):
        visited += 1
        pick = redrawn + _draw(state) % (untried_end - (flat - known) - redrawn)
        if pick < known:
            pool[redrawn], pool[pick] = pool[pick], pool[redrawn]
            redrawn += 1
            continue
        pick += flat - known
        feature = pool[pick]
        low, high = extreme(index, feature, members, node, up), extreme(index, feature, members, node, -up)
        gaps = has_missing(index, feature, members, node)
        if low == MISSING or (not gaps and _value(high) <= _value(low) + FLAT):
            pool[pick], pool[flat], constants[flat] = pool[flat], feature, feature
            flat += 1
            continue
        untried_end -= 1
        pool[pick], pool[untried_end] = pool[untried_end], feature
        bottom, top = np.float64(_value(low)), np.float64(_value(high))
        cut = _key_below(bottom + (top - bottom) * _draw(state) / LARGEST_DRAW)
        cut = low if cut >= high else cut
        shift: Any = _draw(state) % 2 if gaps else np.int64(0)
        select_up_to(index, feature, cut, shift, members, node, 2 * node)
        _tally_children(bounds, target, members, node, tally)
        left, right = tally[2 * node, 0], tally[2 * node + 1, 0]
        after = _impurity(tally, 2 * node) + _impurity(tally, 2 * node + 1)
        if right > 0 and after < least:
            best, best_cut, least = feature, cut, after
            best_shift = shift if gaps else int(left > right)
    for slot in range(known):
        pool[slot] = constants[slot]
    if best >= 0 and best != pool[untried_end]:
        select_up_to(index, best, best_cut, best_shift, members, node, 2 * node)
        _tally_children(bounds, target, members, node, tally)
    return best, best_cut, best_shift, flat


@inner_kernel
def _descend(column: Keys, place: Places, node: int, cut: int, shift: int) -> None:
    """Move held-out rows to the children. A shift of 1 wraps MISSING round to the smallest key."""
    here, limit = np.int32(node), np.uint32(cut + shift)
    for row in range(len(column)):
        old = place[row]
        child = np.int32(2 * here + (np.uint32(column[row] + shift) > limit))
        place[row] = child if old == here else old


@kernel
def _predict(place: Places, tally: Floats, predictions: Floats) -> None:
    """Of two classes, the first is left to the caller."""
    means = np.empty(NODES)
    for output in range(len(predictions) == 2, len(predictions)):
        for node in range(1, NODES):
            means[node] = tally[node, output + 1] / tally[node, 0]
        own = predictions[output]
        for row in range(len(own)):
            own[row] += means[np.uint32(place[row])]


@kernel
def grow(
    index: RangeIndex,
    bounds: Ints,
    target: Singles,
    train: Bitmaps,
    root: Floats,
    states: Ints,
    test: Keys,
    importances: Floats,
    predictions: Floats,
) -> None:
    """Grow a tree for each of `states`, adding to `importances` and to the `test` rows' `predictions`.

    Each class has the words between two `bounds`. `target` is empty unless it is numeric. `root` is the tally
    of the `train` rows. `test` is features by rows, and `predictions` outputs by rows.
    """
    pool, constants = np.empty(len(test), np.int32), np.empty(len(test), np.int32)
    place, state, tally = (
        np.empty(test.shape[1], np.int32),
        np.empty(1, np.int64),
        np.zeros((NODES, len(root))),
    )
    known, split_on, gains = np.zeros(NODES, np.int64), np.zeros(NODES, np.int64), np.empty(NODES)
    members = np.empty((NODES, len(train)), np.uint32)
    for output in range(len(root)):
        tally[1, output] = root[output]
    for word in range(len(train)):
        members[1, word] = train[word]
    for seed in states:
        state[0] = seed
        for feature in range(len(pool)):
            pool[feature] = feature
        place[:], gains[:] = 1, 0.0
        node: Any = np.int64(1)  # from a plain 1, numba would compile each callee twice
        gained = 0.0
        while node:
            feature, before = -1, _impurity(tally, node)
            if node < NODES // 2 and tally[node, 0] > 1 and (len(target) > 0 or before > 0):
                feature, cut, shift, known[node] = _best_split(
                    index, bounds, target, members, node, tally, pool, constants, known[node // 2], state
                )
            if feature >= 0:
                for word in range(len(train)):
                    members[2 * node + 1, word] = members[node, word] ^ members[2 * node, word]
                _descend(test[feature], place, node, cut, shift)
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
        _predict(place, tally, predictions)
