"""What filters read from a summary's moments."""

import numpy as np

from driftkeel.core.arrays import Floats
from driftkeel.core.columns.summary import Summary

# Rounding leaves about this share of a sum of squares behind, even when all the values are equal.
RESIDUE = 1e-13
# An association weaker than this is the rounding error of an exact zero.
NEGLIGIBLE = 1e-24


def ratio(above: Floats, below: Floats) -> Floats:
    """The quotient, or 0 where `below` is not positive."""
    shape = np.broadcast_shapes(above.shape, below.shape)
    quotient: Floats = np.divide(above, below, out=np.zeros(shape), where=below > 0)
    return quotient


def total(values: Floats) -> Floats:
    """The sum along the last axis, which einsum takes far sooner than `sum` when that axis is short."""
    summed: Floats = np.einsum("...i->...", values)
    return summed


def scatter(rows: Floats, sums: Floats, squares: Floats) -> Floats:
    """The sum of squared deviations from the mean."""
    deviations = squares - sums * ratio(sums, rows)
    return np.where(deviations > RESIDUE * squares, deviations, 0.0)


def explained(sizes: Floats, sums: Floats, squares: Floats) -> Floats:
    """η², the share of a variable's variance that lies between groups. They run along the last axis."""
    rows, overall = total(sizes), total(sums)
    offsets = ratio(sums, sizes) - ratio(overall, rows)[..., None]
    return bounded(ratio(total(sizes * offsets * offsets), scatter(rows, overall, squares)))


def class_separation(summary: Summary) -> Floats:
    """η² of each feature between the target's classes."""
    sizes = np.einsum("...bc->...c", summary.counts[..., :-1, :-1])
    return explained(sizes, summary.moments[..., :-1, 0], total(summary.moments[..., :-1, 1]))


def squared_correlation(summary: Summary) -> Floats:
    rows = np.einsum("...bc->...", summary.counts[..., :-1, :-1])
    x, xx = total(summary.moments[..., :-1, 0]), total(summary.moments[..., :-1, 1])
    y, yy, xy = np.moveaxis(summary.cross, -1, 0)
    covariation = xy - x * ratio(y, rows)
    return bounded(ratio(covariation, scatter(rows, x, xx)) * ratio(covariation, scatter(rows, y, yy)))


def bounded(share: Floats) -> Floats:
    return np.where(share > NEGLIGIBLE, np.minimum(share, 1.0), 0.0)
