"""Decides which rows of a file are rows of earlier files, and which merely equal some of theirs.

Equal rows are the same rows only when chance is a poor explanation. The evidence is counted in bits: a file
whose rows often repeat within it needs a long stretch in common, and one whose rows all differ a short one.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftkeel.connectors.folder.hashing import RUN, Hashes, Rows, differ_in_one_cell, hash_runs
from driftkeel.core.arrays import Codes, Floats, Ints, Mask, kernel

NEW, CORRECTED, REPEATED = 0, 1, 2
WIDTHS = (1, RUN, RUN * RUN)  # of the runs that are compared, from distinct rows to nearly constant ones
EVIDENCE_BITS = 12
CORRECTED_IN_COPY = 0.01  # the share of its rows in which a copy under another name may differ
CORRECTED_OUT_OF_ORDER = 0.1
KEPT = 0.2  # the least share of the smaller file that a file saved again keeps, where the order is not kept
KEPT_IN_PART = 0.02  # for one of a table's files, whose old rows may be spread over many new ones
GUESSABLE_BITS = 8
VARIED = 8  # distinct rows, from which two files seldom hold each equally often by chance


class _Counts(NamedTuple):
    values: Hashes  # sorted
    first: Ints
    counts: Ints

    def find(self, hashes: Hashes) -> tuple[Ints, Mask]:
        """The index of each hash among the values, and whether it is there."""
        if not len(self.values):
            return np.zeros(len(hashes), np.int64), np.zeros(len(hashes), bool)
        at = np.searchsorted(self.values, hashes).clip(max=len(self.values) - 1)
        return at, self.values[at] == hashes

    @property
    def adjusted_single(self) -> float:
        """Good and Turing's estimate of how often a value seen once occurs in as many rows again."""
        return min(1, 2 * (int((self.counts == 2).sum()) + 1) / max(int((self.counts == 1).sum()), 1))

    @property
    def collision_rate(self) -> float:
        """How often two of the values are equal, were there one more such pair."""
        total = int(self.counts.sum())
        return (int((self.counts * (self.counts - 1)).sum()) + 2) / max(total * (total - 1), 2)


@dataclass
class HashedRows:
    """A file's row hashes, with their sorted runs cached for the next comparison."""

    rows: Rows
    columns: Collection[int] = ()
    digit_bits: float = 0  # of a typical row
    _counts: dict[int, _Counts] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def hashes(self) -> Hashes:
        return np.ascontiguousarray(self.rows["hash"])

    @cached_property
    def order(self) -> Ints:
        return self.hashes.argsort(kind="stable")

    def runs(self, width: int = 1) -> _Counts:
        if width not in self._counts:
            runs = hash_runs(self.hashes, width)
            self._counts[width] = _Counts(*np.unique(runs, return_index=True, return_counts=True))
        return self._counts[width]

    @property
    def is_distinct(self) -> bool:
        return len(self.runs().values) == len(self)

    def holds(self, hashes: Hashes) -> Mask:
        return self.runs().find(hashes)[1]

    def surprisal(self, hashes: Hashes) -> Floats:
        """The information in each of these rows, in bits: -log2 of its frequency in the file.

        A row that equals the one before has none, since equal rows are adjacent in a sorted file.
        """
        runs = self.runs()
        counts = runs.counts[runs.find(hashes)[0]]
        bits: Floats = np.log2(len(self) / np.where(counts == 1, runs.adjusted_single, counts))
        bits[1:][hashes[1:] == hashes[:-1]] = 0
        return bits

    def corrects(self, at: Ints, old: Rows) -> Mask:
        return differ_in_one_cell(self.rows[at], old, self.columns if len(self.columns) > 1 else ())


class FileRelation(NamedTuple):
    """How a new file relates to an earlier one, as far as their names and times show."""

    replaced: bool  # it was overwritten, or has just gone
    same_log: bool = False  # the new file has its name, or that name rotated or compressed
    rotated: bool = False
    is_part: bool = False  # the new file is one of several that make up a table
    coincidences: int = 0  # times that unrelated files have been seen to hold an equal row

    @property
    def needed_bits(self) -> float:
        return EVIDENCE_BITS + 8 * math.log2(1 + self.coincidences)


def in_order(new: HashedRows, old: HashedRows, relation: FileRelation) -> tuple[int, Codes] | None:
    """The shift at which one file goes on from the other or holds it, and a verdict on each new row.

    Row i of the new file is then row i + shift of the old one.
    """
    for shift in _shifts(new, old):
        start, stop = max(-shift, 0), min(len(new), len(old) - shift)
        equal = new.hashes[start:stop] == old.hashes[start + shift : stop + shift]
        changed = start + np.flatnonzero(~equal)
        if len(changed) > len(equal) * (0.5 if relation.replaced else CORRECTED_IN_COPY):
            continue
        if new.corrects(changed, old.rows[changed + shift]).all() and _is_evident(
            new, old, relation, shift, equal
        ):
            verdicts = np.zeros(len(new), np.uint8)
            verdicts[start:stop] = np.where(equal, REPEATED, CORRECTED)
            return shift, verdicts
    return None


def _shifts(new: HashedRows, old: HashedRows) -> Iterator[int]:
    """Zero, then the shift on which most of the runs that occur once in each file agree."""
    yield 0
    for width in WIDTHS:
        ours, theirs = new.runs(width), old.runs(width)
        at, found = ours.find(theirs.values)
        if not found.any():
            return
        found &= (theirs.counts == 1) & (ours.counts[at] == 1)
        if found.any():
            shifts, votes = np.unique(theirs.first[found] - ours.first[at[found]], return_counts=True)
            yield int(shifts[votes.argmax()])


def _is_evident(new: HashedRows, old: HashedRows, relation: FileRelation, shift: int, equal: Mask) -> bool:
    start = max(-shift, 0)
    from_start = shift == 0 and bool(equal.all())
    if from_start and relation.same_log and (len(old) <= len(new) or relation.rotated):
        return True
    shared = new.hashes[start : start + len(equal)][equal]
    if shift and len(shared) == 1 and not relation.same_log:
        return False
    if not relation.replaced:
        if shift and len(equal) < min(RUN, len(old), len(new)):
            return False
        if (shared == shared[0]).all():
            return False
    if old.is_distinct and 2 * len(shared) < new.holds(old.hashes).sum():
        return False  # a few rows of a shuffled file that happen to be in order
    period = _period(shared)
    if 2 * period <= len(shared) and not (from_start and len(old) == len(new) and relation.replaced):
        return False  # a cycle fits at many shifts, and in any file that the same loop wrote
    bits = max(new, old, key=len).surprisal(shared).sum() + _digits(
        new, old, len(shared), shifted=bool(shift)
    )
    needed = relation.needed_bits + (math.log2(len(old)) if shift else 0)
    return bool(bits - len(equal) * _entropy(1 - equal.mean()) >= needed)


def _digits(new: HashedRows, old: HashedRows, rows: int, *, shifted: bool) -> float:
    """Extra bits of evidence from long numbers, for files too small to show how seldom their rows are
    equal."""
    if not (new.is_distinct and old.is_distinct):
        return 0
    return max(new.digit_bits - GUESSABLE_BITS * shifted, 0) * min(rows, RUN)


def _entropy(share: float) -> float:
    return -sum(part * math.log2(part) for part in (share, 1 - share) if part)


@kernel
def _period(hashes: Hashes) -> int:
    """The smallest shift at which the sequence equals itself, by Knuth, Morris and Pratt's table."""
    borders = np.zeros(len(hashes), np.int64)
    for at in range(1, len(hashes)):
        border = borders[at - 1]
        while border and hashes[at] != hashes[border]:
            border = borders[border - 1]
        borders[at] = border + (hashes[at] == hashes[border])
    return len(hashes) - int(borders[-1])


def in_any_order(new: HashedRows, old: HashedRows, relation: FileRelation) -> Codes | None:
    """A verdict on each new row, if one file holds all of the other, or the new one replaces the old."""
    smaller, larger = sorted([new, old], key=len)
    if not relation.replaced and (len(smaller) < RUN or not larger.holds(smaller.runs().values).all()):
        return None
    partners = _pair(new, old)
    paired = np.flatnonzero(partners >= 0)
    kept = len(smaller) * (KEPT_IN_PART if relation.is_part else KEPT)
    if len(paired) < (kept if relation.replaced else len(smaller)):
        return None
    counts = old.runs().counts
    is_varied = len(counts) >= VARIED and np.ptp(counts) > 1  # a cycle holds its rows equally often
    is_distinct = old.is_distinct and not relation.coincidences
    reordered = 1 < len(paired) == len(new) == len(old) and (is_distinct or is_varied)
    if not (reordered or any(recur(new, old, width, relation.needed_bits) for width in WIDTHS)):
        return None
    verdicts = np.where(partners >= 0, REPEATED, NEW).astype(np.uint8)
    corrected = _corrections(new, old, partners)
    if len(corrected) <= max(1, CORRECTED_OUT_OF_ORDER * len(paired)):
        verdicts[corrected] = CORRECTED
    return verdicts


def _pair(new: HashedRows, old: HashedRows) -> Ints:
    """For the nth occurrence of each new row, the place of its nth occurrence among the old, or -1."""
    ours, theirs = new.runs(), old.runs()
    at, found = theirs.find(ours.values)
    group = np.repeat(np.arange(len(ours.values)), ours.counts)
    nth = np.arange(len(new)) - (np.cumsum(ours.counts) - ours.counts)[group]
    paired = found[group] & (nth < theirs.counts[at[group]])
    ranks = (np.cumsum(theirs.counts) - theirs.counts)[at[group]] + nth
    partners = np.full(len(new), -1)
    partners[new.order[paired]] = old.order[ranks[paired]]
    return partners


def recur(new: HashedRows, old: HashedRows, width: int, needed_bits: float = EVIDENCE_BITS) -> bool:
    """Whether far more of the old file's unique runs recur than would in new rows of the same kind."""
    ours, theirs = new.runs(width), old.runs(width)
    unique = theirs.values[theirs.counts == 1]
    if 2 * len(unique) <= max(len(old) - width, 1):
        return False
    recurring = int(ours.find(unique)[1].sum())
    if not recurring or (width > 1 and recurring < KEPT * min(len(unique), len(new))):
        return False
    rate = min(theirs.adjusted_single / len(old), ours.collision_rate)
    chance, share = min(-math.expm1(-rate * len(new)), 0.999), recurring / len(unique)
    bits = _digits(new, old, recurring, shifted=True) if width == 1 else 0
    if share >= min(4 * chance, (3 + chance) / 4):  # a wide margin, since real rows are not independent
        divergence = -share * math.log2(chance) - (1 - share) * math.log2(1 - chance) - _entropy(share)
        bits += len(unique) * divergence / width  # Chernoff's bound on the binomial tail
    return bits >= needed_bits


def _corrections(new: HashedRows, old: HashedRows, partners: Ints) -> Ints:
    """The unpaired rows that stand, among rows kept in order, in the place of one that they nearly equal."""
    paired, unpaired = np.flatnonzero(partners >= 0), np.flatnonzero(partners < 0)
    shifts = partners[paired] - paired
    dropped = np.ones(len(old), bool)
    dropped[partners[paired]] = False
    found = np.zeros(len(unpaired), bool)
    following = np.searchsorted(paired, unpaired)
    for nearest, next_nearest in (following - 1, following - 2), (following, following + 1):
        shift = shifts.take(nearest, mode="clip")
        place = unpaired + shift
        steady = (shift == shifts.take(next_nearest, mode="clip")) & (next_nearest >= 0)
        at = np.flatnonzero(steady & (next_nearest < len(paired)) & (place >= 0) & (place < len(old)))
        found[at] |= dropped[place[at]] & new.corrects(unpaired[at], old.rows[place[at]])
    return unpaired[found]


def in_step(rows: Rows, old: Rows, columns: Sequence[int], *, cut_short: bool) -> Codes:
    """Verdicts on the next rows of two files known to be aligned, up to where they part.

    With `cut_short`, the last of the rows is a line that a copy may have ended within.
    """
    equal = rows["hash"] == old["hash"]
    changed = np.flatnonzero(~equal)
    enclosed = np.append(equal, cut_short)[changed + 1]
    parting = changed[~(enclosed & differ_in_one_cell(rows[changed], old[changed], columns))]
    return np.where(equal, REPEATED, CORRECTED).astype(np.uint8)[: parting[0] if len(parting) else None]
