"""Lower bounds on ReliefF's distances between all pairs of rows, in single precision.

A bound is rounded down to 15 bits and packed above the other row's number, so that one partition of plain
integers finds a row's nearest candidates.
"""

from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, inner_kernel, kernel

ROW_BITS = 17
ROW_MASK = 2**ROW_BITS - 1
STEPS = 2 ** (32 - ROW_BITS) - 2
EXCLUDED = np.uint32((STEPS + 1) << ROW_BITS)  # sorts after every bound
ROUNDING = 3e-7  # the most that single precision can add for one feature, as a share of the largest distance
AT_ONCE = 4  # features in one pass over the sums
TILE = 2048  # other rows, whose sums stay in the cache


@dataclass(frozen=True)
class Bounds:
    columns: np.ndarray  # features by rows, scaled so that a difference is min(|a - b|, cap)
    cap: np.ndarray
    complete: int  # the features that come first, and have no missing value
    padding: int  # the first of those are zeros, to make a multiple of AT_ONCE
    step: float

    @classmethod
    def of(cls, x: Floats, scale: Floats, cap: Floats, discrete: Mask) -> "Bounds":
        columns = np.empty(x.shape[::-1], np.float32)
        for feature, values in enumerate(x.T):
            if discrete[feature]:
                scaled = np.unique(values, return_inverse=True)[1] * 2 * cap[feature]
            else:
                scaled = (values - np.fmin.reduce(values)) * scale[feature]
            columns[feature] = np.where(np.isnan(values), np.nan, scaled)
        gaps = np.isnan(columns).any(axis=1)
        order, complete = np.argsort(gaps, kind="stable"), int(np.count_nonzero(~gaps))
        padding = -complete % AT_ONCE
        columns, caps = np.pad(columns[order], ((padding, 0), (0, 0))), np.pad(cap[order], (padding, 0))
        return cls(columns, caps.astype(np.float32), complete + padding, padding, float(cap.sum()) / STEPS)

    def keys(self, rows: Ints, others: Ints, columns: np.ndarray) -> np.ndarray:
        """Rows by others, where `columns` holds those of the others."""
        keys, own = (
            np.empty((len(rows), len(others)), np.uint32),
            np.ascontiguousarray(self.columns[:, rows].T),
        )
        _pack(
            own, columns, others.astype(np.uint32), self.cap, self.complete, self.padding, 1 / self.step, keys
        )
        return keys

    @property
    def slack(self) -> float:
        """A key's bound is its steps less this, which allows for rounding."""
        return float(1.0 + ROUNDING * len(self.cap) * STEPS) * self.step


@inner_kernel
def _add_complete(
    own: np.ndarray, columns: np.ndarray, cap: np.ndarray, first: int, start: int, total: np.ndarray
) -> None:
    a, b, c, d = (
        columns[first, start:],
        columns[first + 1, start:],
        columns[first + 2, start:],
        columns[first + 3, start:],
    )
    values = own[first], own[first + 1], own[first + 2], own[first + 3]
    caps = cap[first], cap[first + 1], cap[first + 2], cap[first + 3]
    for at in range(len(total)):
        total[at] += (_difference(a[at], values[0], caps[0]) + _difference(b[at], values[1], caps[1])) + (
            _difference(c[at], values[2], caps[2]) + _difference(d[at], values[3], caps[3])
        )


@inner_kernel
def _difference(one: np.float32, other: np.float32, cap: np.float32) -> np.float32:
    return abs(one - other) if abs(one - other) < cap else cap


@kernel
def _pack(
    own: np.ndarray,
    columns: np.ndarray,
    others: np.ndarray,
    cap: np.ndarray,
    complete: int,
    padding: int,
    unit: float,
    keys: np.ndarray,
) -> None:
    total, present = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    zero, one, factor = np.float32(0), np.float32(1), np.float32(unit * (len(cap) - padding))
    for start in range(0, len(others), TILE):
        numbers = others[start : start + TILE]
        for slot in range(len(own)):
            for at in range(len(numbers)):
                total[at], present[at] = zero, np.float32(complete - padding)
            for first in range(0, complete, AT_ONCE):
                _add_complete(own[slot], columns, cap, first, start, total[: len(numbers)])
            for feature in range(complete, len(cap)):
                column, value, most = columns[feature][start : start + TILE], own[slot, feature], cap[feature]
                for at in range(len(column)):
                    difference = abs(column[at] - value)
                    present[at] += one if difference == difference else zero
                    difference = difference if difference == difference else zero
                    total[at] += difference if difference < most else most
            out = keys[slot][start : start + TILE]
            for at in range(len(out)):
                steps = total[at] * factor / present[at]
                steps = steps if steps < np.float32(STEPS) else np.float32(STEPS)
                out[at] = np.uint32(np.int32(steps) << ROW_BITS) | numbers[at]
