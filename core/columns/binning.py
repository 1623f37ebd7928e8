"""Where a numeric column is cut into bins, and a numeric target into classes: in a stream and in a file."""

from statistics import NormalDist

import numpy as np

from driftkeel.core.arrays import Codes, Floats, kernel
from driftkeel.core.columns.summary import BINS, LARGEST

TARGET_BINS = 8
INNER_EDGES = BINS - 5  # two bins at each end take values one and eight whole ranges beyond the known ones
QUANTILES = np.array([NormalDist().cdf(z) for z in np.linspace(-2.75, 2.75, 23)])


def find_edges(columns: Floats) -> Floats:
    """The edges of each column's bins, from its values that are not NaN. A value above i is in bin i."""
    ordered = np.clip(columns, -LARGEST, LARGEST, order="C")
    ordered.sort(axis=1)
    edges = np.empty((len(columns), BINS - 1))
    _find_edges(ordered, np.count_nonzero(ordered == ordered, axis=1), edges)
    return edges


def target_classes(shares: Floats) -> Codes:
    """The class of each bin of a numeric target, given the bins' shares: near-equal in frequency."""
    return np.minimum((np.cumsum(shares) - shares / 2) * TARGET_BINS, TARGET_BINS - 1).astype(np.uint8)


@kernel
def _find_edges(ordered: Floats, present: np.ndarray, edges: Floats) -> None:
    distinct = np.empty(INNER_EDGES)
    for column in range(len(ordered)):
        values, own = ordered[column, : present[column]], edges[column]
        distinct[0], count = values[0] if len(values) else 0.0, 1
        for value in values:
            if count < INNER_EDGES and value != distinct[count - 1]:
                distinct[count], count = value, count + 1
        if count < INNER_EDGES:
            end = 2 + _between(distinct[:count], own[2:])
            low, high = own[2], own[end - 1]
        else:
            end, spared = 2 + _at_quantiles(values, own[2:]), 1 + len(values) // 1000
            low, high = min(values[spared], own[2]), max(values[-1 - spared], own[end - 1])
        reach = high - low
        for edge in range(end, BINS - 2):
            own[edge] = high + reach
        own[0], own[1], own[-1] = low - 8 * reach, low - reach, high + 8 * reach


@kernel
def _between(distinct: Floats, edges: Floats) -> int:
    """A bin for each value and one on either side, and where there is room, one for each gap."""
    count, first = len(distinct), distinct[0]
    if count == 1:
        room = max(
            min(abs(first) * 1e-4, 0.25 if first == np.floor(first) else np.inf), abs(first) * 1e-15, 1e-12
        )
        edges[0], edges[1] = first - room, first + room
        return 2
    roomy = 2 * count <= INNER_EDGES
    edges[0] = first - (distinct[1] - first) / 2
    for at in range(count):
        below, above = _gaps(distinct, at)
        if roomy:
            slack = min(below, above) / 1000
            edges[2 * at], edges[2 * at + 1] = distinct[at] - slack, distinct[at] + slack
        else:
            edges[at + 1] = distinct[at] + above / 2
    return 2 * count if roomy else count + 1


@kernel
def _at_quantiles(ordered: Floats, edges: Floats) -> int:
    """Equal steps of normal score. A value that spans several steps gets a bin to itself. Edges keep a
    little clear of the values, so that a rounding error moves none of them to another bin."""
    cuts, repeated, count = np.empty(len(QUANTILES)), np.empty(len(QUANTILES)), 0
    for share in QUANTILES:
        value = ordered[int(share * len(ordered))]
        again = count > 0 and value == cuts[count - 1]
        count += 0 if again else 1
        cuts[count - 1], repeated[count - 1] = value, again
    filled, alone = 0, (ordered[-1] - ordered[0]) / 50
    for at in range(count):
        below, above = _gaps(cuts[:count], at) if count > 1 else (alone, alone)
        if repeated[at]:
            edges[filled], filled = cuts[at] - below / 20, filled + 1
        edges[filled], filled = cuts[at] + above / 20, filled + 1
    return filled


@kernel
def _gaps(values: Floats, at: int) -> tuple[float, float]:
    """To the next value below, and above. At either end, both are the one gap that there is."""
    lower, upper = max(at - 1, 0), min(at, len(values) - 2)
    return values[lower + 1] - values[lower], values[upper + 1] - values[upper]
