"""Lists of numbers that have one length: embeddings, and short ones such as coordinates."""

import msgspec
import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Floats, Mask
from driftkeel.core.columns.derived.lists import unpack
from driftkeel.core.columns.derived.part import Part, numeric, sample
from driftkeel.core.columns.values import Column, as_numbers, as_text, holds_numbers

SHORT = 8  # up to this dimension, each item is a column
PRINCIPAL, PROJECTIONS = 4, 8
MOSTLY = 0.95
MOST_OVERFIT = 0.1  # in standard deviations
UNIT_NORM = 0.005  # how far from 1 half precision may leave a normalised vector


class Vectors(msgspec.Struct, frozen=True, tag=True):
    """Dimension, norm, and the cosines of each vector with a few fixed directions.

    The directions are the mean and the first principal components of the first rows, filled up with random
    ones (Rabanser, Günnemann and Lipton 2019, "Failing loudly", compare both kinds for finding shifts).
    """

    dimension: int
    phrases: tuple[str, ...] = ()  # of the directions
    directions: bytes = b""  # float32, directions by dimension

    @property
    def parts(self) -> tuple[Part, ...]:
        phrases = (
            ["norm", *self.phrases] if self.phrases else [f"item {n + 1}" for n in range(self.dimension)]
        )
        return Part("dimension", "categorical"), *map(Part, phrases)

    def derive(self, column: Column) -> list[pa.Array]:
        """A vector of another dimension has only its dimension, and a zero vector has cosines of 0."""
        lengths, items = unpack(column)
        fitting, matrix = _matrix(lengths, items, self.dimension)
        figures = np.full((len(self.parts) - 1, len(lengths)), np.nan)
        figures[:, fitting] = self._measure(matrix) if self.phrases else matrix.T
        return [as_text(numeric(lengths)), *map(numeric, figures)]

    def _measure(self, matrix: Floats) -> Floats:
        directions = np.frombuffer(self.directions, "<f4").reshape(-1, self.dimension).astype(np.float64)
        with np.errstate(all="ignore"):
            norms = _norms(matrix)
            return np.vstack([_rounded(norms), directions @ matrix.T / np.where(norms == 0, 1, norms)])


def learn_vectors(column: Column) -> Vectors | None:
    """None unless the lists hold numbers, and nearly all have one length."""
    lengths, items = unpack(sample(column))
    found, counts = np.unique(lengths[lengths > 0], return_counts=True)
    if not holds_numbers(items.type) or not len(found) or counts.max() < MOSTLY * counts.sum():
        return None
    dimension = int(found[counts.argmax()])
    if dimension <= SHORT:
        return Vectors(dimension)
    matrix = _matrix(lengths, items, dimension)[1]
    with np.errstate(all="ignore"):
        matrix = matrix / _norms(matrix)[:, None]
    directions = _directions(matrix[np.isfinite(matrix).all(axis=1)])
    return Vectors(dimension, tuple(directions), np.array(list(directions.values()), "<f4").tobytes())


def _matrix(lengths: Floats, items: pa.Array, dimension: int) -> tuple[Mask, Floats]:
    """Which rows have the dimension, and those rows."""
    fitting, values = lengths == dimension, as_numbers(items)
    if len(values) != dimension * fitting.sum():
        values = values[np.repeat(fitting, np.nan_to_num(lengths).astype(np.int64))]
    return fitting, values.reshape(-1, dimension)


def _norms(matrix: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)))


def _rounded(norms: Floats) -> Floats:
    """Normalised vectors differ in norm by rounding alone, which is not worth watching."""
    return np.where(np.abs(norms - 1) < UNIT_NORM, 1.0, norms)


def _directions(units: Floats) -> dict[str, Floats]:
    """Unit directions by their phrases.

    A direction fits the rows that it was learnt from better than later ones, which would look like drift. So
    it is learnt from every other row, and kept only if the rest lie along it in the same way.
    """
    random = np.random.default_rng(0).normal(size=(PROJECTIONS, units.shape[1]))
    fitted, held_out, learnt = units[::2], units[1::2], {}
    if len(held_out) > PROJECTIONS:
        learnt["similarity to the usual direction"] = fitted.mean(axis=0)
        components = _principal_components(fitted - fitted.mean(axis=0), random)
        learnt |= {f"principal component {n + 1}": axis for n, axis in enumerate(components[:PRINCIPAL])}
    kept = {phrase: axis for phrase, axis in learnt.items() if _alike(fitted @ axis, held_out @ axis)}
    kept |= {f"random projection {n + 1}": axis for n, axis in enumerate(random[len(kept) :])}
    return {phrase: axis / np.linalg.norm(axis) for phrase, axis in kept.items()}


def _principal_components(centred: Floats, start: Floats) -> Floats:
    """By subspace iteration (Halko, Martinsson and Tropp 2011), in time linear in the dimension."""
    basis = start.T
    for _ in range(8):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return np.asarray(np.linalg.svd(centred @ basis, full_matrices=False)[2] @ basis.T)


def _alike(one: Floats, other: Floats) -> bool:
    gap = max(abs(one.mean() - other.mean()), abs(one.std() - other.std()))
    return bool(other.std() > 1e-9 and gap < MOST_OVERFIT * other.std())
