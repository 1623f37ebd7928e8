"""Lower bounds on ReliefF's distances between all pairs of rows, in single precision.

A bound is rounded down to 15 bits and packed above the other row's number, so that one partition of plain
integers finds a row's nearest candidates.
"""

from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Floats, Ints, Mask, kernel

ROW_BITS = 17
STEPS = 2 ** (32 - ROW_BITS) - 2
EXCLUDED = np.uint32((STEPS + 1) << ROW_BITS)  # sorts after every bound
ROUNDING = 3e-7  # the most that single precision can add for one feature, as a share of the largest distance
TILE = 1024  # other rows, whose sums stay in the cache


@dataclass(frozen=True)
class Bounds:
    columns: np.ndarray  # features by rows, scaled so that a difference is min(|a - b|, cap)
    cap: np.ndarray
    gaps: Mask  # by feature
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
        return cls(columns, cap.astype(np.float32), np.asarray(gaps), float(cap.sum()) / STEPS)

    def keys(self, rows: Ints, others: Ints, columns: np.ndarray) -> np.ndarray:
        """Rows by others, where `columns` holds those of the others."""
        keys, own = (
            np.empty((len(rows), len(others)), np.uint32),
            np.ascontiguousarray(self.columns[:, rows].T),
        )
        _pack(own, columns, others.astype(np.uint32), self.cap, self.gaps, 1 / self.step, keys)
        return keys

    def nearest(self, keys: np.ndarray, count: int) -> tuple[Ints, Floats]:
        """The first `count` rows in each line of `keys`, and their bounds. An excluded row is -1."""
        keys.partition(count - 1)
        near = np.sort(keys[:, :count])
        bounds = ((near >> ROW_BITS) - 1.0 - ROUNDING * len(self.cap) * STEPS) * self.step
        return np.where(near < EXCLUDED, near.astype(np.int64) & (2**ROW_BITS - 1), -1), bounds


@kernel
def _pack(
    own: np.ndarray,
    columns: np.ndarray,
    others: np.ndarray,
    cap: np.ndarray,
    gaps: Mask,
    unit: float,
    keys: np.ndarray,
) -> None:
    total, present = np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    zero, one, factor, complete = np.float32(0), np.float32(1), np.float32(unit * len(cap)), np.float32(0)
    for feature in range(len(cap)):
        complete += zero if gaps[feature] else one
    for start in range(0, len(others), TILE):
        numbers = others[start : start + TILE]
        for slot in range(len(own)):
            for at in range(len(numbers)):
                total[at], present[at] = zero, complete
            for feature in range(len(cap)):
                column, value, most = columns[feature][start : start + TILE], own[slot, feature], cap[feature]
                if gaps[feature]:
                    for at in range(len(column)):
                        difference = abs(column[at] - value)
                        present[at] += one if difference == difference else zero
                        difference = difference if difference == difference else zero
                        total[at] += difference if difference < most else most
                else:
                    for at in range(len(column)):
                        difference = abs(column[at] - value)
                        total[at] += difference if difference < most else most
            out = keys[slot][start : start + TILE]
            for at in range(len(out)):
                steps = total[at] * factor / present[at]
                steps = steps if steps < np.float32(STEPS) else np.float32(STEPS)
                out[at] = np.uint32(np.int32(steps) << ROW_BITS) | numbers[at]
