"""ReliefF's loops. Tables are rows by features, and a feature's difference is min(|a - b| * scale, cap).

A table may be padded with features that are all missing, and whose cap is 0.
"""

from typing import Any

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, inner_kernel, kernel
from driftkeel.core.selectors.relieff_bounds import ROW_BITS, ROW_MASK, STEPS

DISCRETE_VALUES = 10  # a feature with no more than these is compared for equality
DROPPED_BITS = 18
TILE = 16  # rows that stay in cache while the others stream past


@kernel
def describe(x: Floats, rows: Ints, low: Floats, high: Floats, deviation: Floats, few: Mask) -> bool:
    """Fill in each feature's bounds and standard deviation on `rows`, and say whether a value is missing.

    `few` comes marking features known to be discrete, and leaves marking those with few values too.
    """
    count, total, squares = np.zeros(len(low)), np.zeros(len(low)), np.zeros(len(low))
    low[:], high[:] = np.inf, -np.inf
    for row in rows:
        values = x[row]
        for feature in range(len(low)):
            value = values[feature]
            low[feature] = value if value < low[feature] else low[feature]
            high[feature] = value if value > high[feature] else high[feature]
    for row in rows:
        values = x[row]
        for feature in range(len(low)):
            above = values[feature] - low[feature]
            count[feature] += 1.0 if above == above else 0.0
            total[feature] += above if above == above else 0.0
            squares[feature] += above * above if above == above else 0.0
    seen, gaps = np.empty(DISCRETE_VALUES + 1), False
    for feature in range(len(low)):
        mean = total[feature] / count[feature]
        deviation[feature] = np.sqrt(max(squares[feature] / count[feature] - mean * mean, 0.0))
        gaps |= count[feature] < len(rows)
        distinct = 0
        for row in rows:
            if few[feature] or distinct > DISCRETE_VALUES:
                break
            new = x[row, feature] == x[row, feature]
            for slot in range(distinct):
                new &= seen[slot] != x[row, feature]
            seen[distinct] = x[row, feature]
            distinct += new
        few[feature] = distinct <= DISCRETE_VALUES
    return gaps


@kernel
def _settle(distance: float) -> float:
    """Round off the last bits, so that equal distances tie in whichever order a processor summed them."""
    bits = np.float64(distance).view(np.int64) + (1 << (DROPPED_BITS - 1))
    return float(np.int64(bits & -(1 << DROPPED_BITS)).view(np.float64))


@inner_kernel
def _distance(x: Floats, one: int, other: int, scale: Floats, cap: Floats, gaps: int) -> float:
    """The sum of differences. If `gaps` is not 0, it is scaled up to that many features from those that
    both rows have."""
    total = present = 0.0
    if not gaps:
        for feature in range(len(cap)):
            difference = abs(x[one, feature] - x[other, feature]) * scale[feature]
            total += difference if difference < cap[feature] else cap[feature]
        return _settle(total)
    for feature in range(len(cap)):
        difference = abs(x[one, feature] - x[other, feature]) * scale[feature]
        present += 1.0 if difference == difference else 0.0
        difference = difference if difference == difference else 0.0
        total += difference if difference < cap[feature] else cap[feature]
    return _settle(total * gaps / present) if present else 1e300


@kernel
def distances(
    x: Floats, rows: Ints, others: Ints, scale: Floats, cap: Floats, gaps: int, out: Floats
) -> None:
    for start in range(0, len(rows), TILE):
        for column in range(len(others)):
            for slot in range(start, min(start + TILE, len(rows))):
                out[slot, column] = _distance(x, rows[slot], others[column], scale, cap, gaps)


@inner_kernel
def _group(y: Floats, row: int, other: int, reach: float) -> int:
    """The class of `other` or, for a numeric target, 1 if it is `reach` or more from the row's."""
    return int(abs(y[row] - y[other]) >= reach) if reach > 0 else int(y[other])


@kernel
def take_nearest(y: Floats, rows: Ints, order: Ints, reach: float, neighbours: Ints) -> None:
    """Fill each row's groups of `neighbours` from its line of `order`: positions in `rows`, nearest first."""
    filled = np.empty(neighbours.shape[1], np.int64)
    for slot in range(len(rows)):
        filled[:] = 0
        for position in order[slot]:
            group = _group(y, rows[slot], rows[position], reach)
            if position != slot and filled[group] < neighbours.shape[2]:
                neighbours[slot, group, filled[group]] = rows[position]
                filled[group] += 1


@kernel
def search_nearest(
    x: Floats,
    y: Floats,
    rows: Ints,
    scale: Floats,
    cap: Floats,
    gaps: int,
    reach: float,
    candidates: np.ndarray,
    unit: float,
    slack: float,
    neighbours: Ints,
) -> None:
    """Find the same from `candidates`: keys by rank, row and group, which hold lower bounds on distance.

    Only those that could still be among the nearest are measured. Where a list runs out first, so are all
    the other rows. Ties go to the earlier row. They are measured in batches, so that the processor can
    overlap the work.
    """
    wanted, measured = neighbours.shape[2], np.full(len(x), len(x))  # by row: the last slot that measured it
    for member in rows:
        measured[member] = -1
    nearest, batch, apart = np.empty(wanted), np.empty(wanted, np.uint64), np.empty(wanted)
    listed = len(candidates)
    for slot in range(len(rows)):
        row: Any = np.uint64(rows[slot])
        measured[row] = slot
        for group in range(neighbours.shape[1]):
            found, step, count = neighbours[slot, group], 0, wanted
            filled: Any = np.int64(0)
            nearest[:] = np.inf
            while count:
                count, highest = 0, min((nearest[-1] + slack) / unit, STEPS)
                while count < wanted and step < listed + len(rows):
                    key = candidates[step, row, group] if step < listed else 0
                    if key >> ROW_BITS > highest:
                        break
                    other: Any = np.uint64(key & ROW_MASK if step < listed else rows[step - listed])
                    due = (measured[other] < slot) & (_group(y, row, other, reach) == group)
                    measured[other] += (slot - measured[other]) * due
                    batch[count], count, step = other, count + due, step + 1
                for at in range(count):
                    apart[at] = _distance(x, row, batch[at], scale, cap, gaps)
                for at in range(count):
                    _insert(apart[at], batch[at], nearest, found, filled)
                    filled = min(filled + 1, wanted)


@inner_kernel
def _insert(distance: float, row: int, nearest: Floats, found: Ints, place: int) -> None:
    """Keep the nearest in order. No row is yet at `place` or beyond."""
    while place > 0 and (distance, np.int64(row)) < (nearest[place - 1], found[place - 1]):
        place -= 1
        if place + 1 < len(found):
            nearest[place + 1], found[place + 1] = nearest[place], found[place]
    if place < len(found):
        nearest[place], found[place] = distance, row


@kernel
def add_scores(
    x: Floats, rows: Ints, neighbours: Ints, worth: Floats, scale: Floats, ramp: Floats, scores: Floats
) -> None:
    """Add each group's mean difference times its `worth` to the row. A difference above `ramp` counts 1."""
    total, count = np.zeros(len(scores)), np.zeros(len(scores))
    for slot in range(len(rows)):
        row = rows[slot]
        for group in range(neighbours.shape[1]):
            for rank in range(neighbours.shape[2]):
                other = neighbours[slot, group, rank]
                if other >= 0:
                    for feature in range(len(scores)):
                        gap = abs(x[row, feature] - x[other, feature])
                        count[feature] += 1.0 if gap == gap else 0.0
                        gap = gap if gap == gap else 0.0
                        scaled = gap * scale[feature]
                        total[feature] += 1.0 if gap > ramp[feature] else scaled
            share = worth[slot, group]
            for feature in range(len(scores)):
                scores[feature] += share * total[feature] / max(count[feature], 1.0)
                total[feature] = count[feature] = 0.0
