"""The mergeable summary of some rows: counts by bin and class, and moments about a fixed origin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftkeel.core.arrays import Codes, Floats, Ints, inner_kernel, kernel

BINS = 32  # of a stream's columns

COPIES = 4

# Keeps a sum of squares finite, whatever was sent.
LARGEST = 1e100


@dataclass(frozen=True)
class Summary:
    """Every field is a sum over rows, so summaries on the same bins merge by addition.

    Moments are taken about each column's origin, a value near its middle, which keeps them accurate for
    values near 1e12. The arrays may carry leading axes, to hold a stack of summaries.
    """

    counts: Floats  # (features, bins + 1, classes + 1); the last bin is missing, the last class unlabelled
    moments: Floats  # (features, classes + 1, 2): the sums of x and x² where x is present
    cross: Floats  # (features, 3): the sums of y, y² and xy where both are present

    @classmethod
    def zeros(cls, features: int, bins: int, classes: int) -> "Summary":
        counts = np.zeros((features, bins + 1, classes + 1))
        return cls(counts, np.zeros((features, classes + 1, 2)), np.zeros((features, 3)))

    def unlabelled(self) -> "Summary":
        """The same rows without their classes."""
        counts, moments = np.einsum("fbc->fb", self.counts), np.einsum("fcm->fm", self.moments)
        return Summary(counts[:, :, None], moments[:, None], np.zeros_like(self.cross))

    def widened(self, features: int) -> "Summary":
        """With at least this many features. The new ones have no rows."""
        if (added := features - len(self.counts)) <= 0:
            return self
        parts = (self.counts, self.moments, self.cross)
        return Summary(*(np.concatenate([part, np.zeros((added, *part.shape[1:]))]) for part in parts))

    def take(self, index: Ints | slice | int) -> "Summary":
        """Along the first axis: some features of a summary, or some summaries of a stack."""
        return Summary(self.counts[index], self.moments[index], self.cross[index])

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.counts + other.counts, self.moments + other.moments, self.cross + other.cross)


def stack(summaries: Sequence[Summary], features: Ints | slice) -> Summary:
    """Some features of each summary, along a new first axis."""
    parts = ((each.counts[features], each.moments[features], each.cross[features]) for each in summaries)
    return Summary(*map(np.array, zip(*parts, strict=True)))


@kernel
def bin_columns(columns: Floats, edges: Floats) -> Codes:
    """Count each column's `edges` below each of its values. What is not finite goes after the last bin."""
    codes = np.empty(columns.shape, np.uint8)
    for j in range(len(columns)):
        bin_column(columns[j], edges[j], codes[j])
    return codes


@inner_kernel
def bin_column(values: Floats, edges: Floats, codes: Codes) -> None:
    for row in range(len(values)):
        below = 0
        for edge in range(BINS - 1):  # a constant count, so that the loop unrolls and rows vectorise
            below += values[row] > edges[edge]
        codes[row] = below if abs(values[row]) < np.inf else BINS


@inner_kernel
def _count(bins: Codes, classes: Codes, scratch: np.ndarray, counts: Floats) -> None:
    """Rows take turns among copies of the table, so that a common cell does not hold the next row up."""
    width = counts.shape[1]
    whole = len(bins) // COPIES if len(bins) > 2 * scratch.size else 0
    for step in range(whole):
        for copy in range(COPIES):
            row = COPIES * step + copy
            scratch[np.uint32(bins[row] * width + classes[row]), copy] += 1
    for cell in range(len(scratch) if whole else 0):
        for copy in range(COPIES):
            counts.flat[cell] += scratch[cell, copy]
            scratch[cell, copy] = 0
    for row in range(COPIES * whole, len(bins)):
        counts[bins[row], classes[row]] += 1.0


@inner_kernel
def _accumulate(
    values: Floats,
    origin: float,
    bins: Codes,
    target: Floats,
    classes: Codes,
    counts: Floats,
    moments: Floats,
    cross: Floats,
) -> None:
    """Add up one feature's moments, given its `counts`. `target` is already centred."""
    missing, unlabelled = counts.shape[0] - 1, counts.shape[1] - 1
    for label in range(unlabelled + 1):
        rows = 0.0
        for code in range(missing):
            rows += counts[code, label]
        if rows:
            first = second = 0.0
            for row in range(len(values)):
                x = min(max(values[row] - origin, -LARGEST), LARGEST)
                x = x if (classes[row] == label) & (bins[row] != missing) else 0.0
                first += x
                second += x * x
            moments[label, 0] += first
            moments[label, 1] += second
    sum_y = sum_yy = sum_xy = 0.0
    for row in range(len(values)):
        both = (bins[row] != missing) & (classes[row] != unlabelled)
        x = min(max(values[row] - origin, -LARGEST), LARGEST) if both else 0.0
        y = target[row] if both else 0.0
        sum_y += y
        sum_yy += y * y
        sum_xy += x * y
    cross[0] += sum_y
    cross[1] += sum_yy
    cross[2] += sum_xy


def summarise(
    columns: Floats,
    origins: Floats,
    codes: Codes,
    bins: int,
    target: Floats,
    classes: Codes,
    class_count: int,
) -> Summary:
    """Summarise binned columns, which are features by rows. `target` is already centred."""
    whole = np.array([0, columns.shape[1]])
    return summarise_blocks(columns, origins, codes, bins, target, classes, class_count, whole).take(0)


def summarise_blocks(
    columns: Floats,
    origins: Floats,
    codes: Codes,
    bins: int,
    target: Floats,
    classes: Codes,
    class_count: int,
    boundaries: Ints,
) -> Summary:
    """A stack with the summary of the rows between each boundary and the next."""
    shape = (len(boundaries) - 1, len(columns))
    counts, moments = np.zeros((*shape, bins + 1, class_count + 1)), np.zeros((*shape, class_count + 1, 2))
    cross = np.zeros((*shape, 3))
    _accumulate_all(columns, origins, codes, target, classes, boundaries, counts, moments, cross)
    return Summary(counts, moments, cross)


@kernel
def _accumulate_all(
    columns: Floats,
    origins: Floats,
    codes: Codes,
    target: Floats,
    classes: Codes,
    boundaries: Ints,
    counts: Floats,
    moments: Floats,
    cross: Floats,
) -> None:
    scratch = np.zeros((counts.shape[2] * counts.shape[3], COPIES), np.int32)
    for j in range(len(columns)):
        for at in range(len(boundaries) - 1):
            start, stop = boundaries[at], boundaries[at + 1]
            values, bins, labels = columns[j][start:stop], codes[j][start:stop], classes[start:stop]
            _count(bins, labels, scratch, counts[at, j])
            _accumulate(
                values,
                origins[j],
                bins,
                target[start:stop],
                labels,
                counts[at, j],
                moments[at, j],
                cross[at, j],
            )
