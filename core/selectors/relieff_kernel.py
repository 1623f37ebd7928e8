"""ReliefF's loops. Tables are rows by features, and a feature's difference is min(|a - b| * scale, cap)."""

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, kernel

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


@kernel
def _distance(x: Floats, one: int, other: int, scale: Floats, cap: Floats, gaps: bool) -> float:
    """The sum of differences. With `gaps`, it is scaled up from the features that both rows have."""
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
    return _settle(total * len(cap) / present) if present else 1e300


@kernel
def distances(
    x: Floats, rows: Ints, others: Ints, scale: Floats, cap: Floats, gaps: bool, out: Floats
) -> None:
    for start in range(0, len(rows), TILE):
        for column in range(len(others)):
            for slot in range(start, min(start + TILE, len(rows))):
                out[slot, column] = _distance(x, rows[slot], others[column], scale, cap, gaps)


@kernel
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
    gaps: bool,
    reach: float,
    candidates: np.ndarray,
    bounds: np.ndarray,
    neighbours: Ints,
) -> None:
    """Find the same from each row's `candidates` by group, which are sorted by lower `bounds` on distance.

    Only those that could still be among the nearest are measured. Where a list runs out first, so are all
    the other rows. Ties go to the earlier row.
    """
    wanted, measured = neighbours.shape[2], np.full(len(x), len(x))  # by row: the last slot that measured it
    for row in rows:
        measured[row] = -1
    nearest = np.empty(wanted)
    for slot in range(len(rows)):
        row = rows[slot]
        measured[row] = slot
        for group in range(neighbours.shape[1]):
            found, listed = neighbours[slot, group], candidates.shape[2]
            nearest[:] = np.inf
            for step in range(listed + len(rows)):
                if step < listed and (
                    bounds[row, group, step] > nearest[-1] or candidates[row, group, step] < 0
                ):
                    break
                other = candidates[row, group, step] if step < listed else rows[step - listed]
                if measured[other] >= slot or _group(y, row, other, reach) != group:
                    continue
                measured[other], place = slot, wanted
                distance = _distance(x, row, other, scale, cap, gaps)
                while place > 0 and (distance, other) < (nearest[place - 1], found[place - 1]):
                    place -= 1
                    if place + 1 < wanted:
                        nearest[place + 1], found[place + 1] = nearest[place], found[place]
                if place < wanted:
                    nearest[place], found[place] = distance, other


@kernel
def add_scores(
    x: Floats, rows: Ints, neighbours: Ints, worth: Floats, scale: Floats, ramp: Floats, scores: Floats
) -> None:
    """Add each group's mean difference times its `worth` to the row. A difference above `ramp` counts 1."""
    total, count = np.empty(len(scores)), np.empty(len(scores))
    for slot in range(len(rows)):
        row = rows[slot]
        for group in range(neighbours.shape[1]):
            total[:], count[:] = 0.0, 0.0
            for other in neighbours[slot, group]:
                if other >= 0:
                    for feature in range(len(scores)):
                        gap = abs(x[row, feature] - x[other, feature])
                        count[feature] += 1.0 if gap == gap else 0.0
                        gap = gap if gap == gap else 0.0
                        total[feature] += 1.0 if gap > ramp[feature] else gap * scale[feature]
            for feature in range(len(scores)):
                scores[feature] += worth[slot, group] * total[feature] / max(count[feature], 1.0)
