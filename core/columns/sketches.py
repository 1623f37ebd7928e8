"""Exact figures of a window that bins would lose: extremes, repeated values, rare categories, repeated
rows."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from driftkeel.core.arrays import Codes, Floats, Hashes, Ints, Records, kernel
from driftkeel.core.columns.coding import MISSING, NEW, RARE, Coding
from driftkeel.core.columns.hashing import GOLDEN, mix, text_buffers
from driftkeel.core.columns.summary import LARGEST
from driftkeel.core.columns.values import Column, as_text, is_text, one_array

MODES = 4
NAMED_VALUES = 8
SORTED_FROM = 256  # rare values. In order, they are found among the known ones several times as fast

NUMBERS = np.dtype(
    [
        ("present", "f8"),  # finite values
        ("infinite", "f8"),
        ("negative", "f8"),
        ("extreme", "f8", 2),  # the lowest and the highest
        ("at_extreme", "f8", 2),  # how many rows hold each
        ("mode", "f8", MODES),  # the repeated values that stand out most, or NaN
        ("at_mode", "f8", MODES),
        ("spike", "f8", MODES),  # each one's share of the sample, beyond that of the two values next to it
        ("mode_share", "f8", MODES),  # of the sample
        ("sampled", "f8"),
    ]
)


@dataclass(frozen=True)
class RareValues:
    """A column's categories that have no bin of their own."""

    hashes: Hashes
    counts: Ints
    names: list[str]  # of the first few, which are the commonest of the known and of the new


@kernel
def draw_rows(rows: int, size: int, seed: int) -> Ints:
    """The start of a Fisher-Yates shuffle. Seeding a numpy generator would cost far more."""
    order, state = np.arange(rows), np.uint64(seed)
    for place in range(size):
        state += GOLDEN
        other = place + np.int64((mix(state) >> np.uint64(32)) * np.uint64(rows - place) >> np.uint64(32))
        order[place], order[other] = order[other], order[place]
    return order[:size]


@kernel
def take_rows(values: Floats, rows: Ints) -> Floats:
    """These rows of each column, with NaN for what is not finite."""
    sample = np.empty((len(values), len(rows)))
    for column in range(len(values)):
        for place in range(len(rows)):
            value = values[column, rows[place]]
            sample[column, place] = min(max(value, -LARGEST), LARGEST) if abs(value) < np.inf else np.nan
    return sample


@kernel
def sketch_numbers(values: Floats, ordered: Floats, skipped: np.ndarray, out: Records) -> None:
    """Fill a NUMBERS record for each column. `ordered` is a sorted sample, which proposes the modes."""
    for column in range(len(values)):
        own, sketch = values[column], out[column]
        sketch.mode[:] = math.nan
        if skipped[column]:
            continue
        present = infinite = negative = 0
        for row in range(len(own)):
            present += abs(own[row]) < math.inf
            infinite += abs(own[row]) == math.inf
            negative += (own[row] < 0) & (own[row] > -math.inf)
        sketch.present, sketch.infinite, sketch.negative = present, infinite, negative
        sketch.extreme[0], sketch.extreme[1] = _extremes(own)
        sketch.sampled = sampled = np.searchsorted(ordered[column], math.inf)
        _find_spikes(ordered[column, :sampled], sketch.mode, sketch.spike)
        for side in range(2):
            sketch.at_extreme[side] = _count(own, sketch.extreme[side])
        for rank in range(MODES):
            if sketch.spike[rank]:
                sketch.at_mode[rank] = _count(own, sketch.mode[rank])
                sketch.mode_share[rank] = _count(ordered[column], sketch.mode[rank]) / sampled


@kernel
def _extremes(values: Floats) -> tuple[float, float]:
    """Compared as integers that sort as the floats do, since a reduction over floats does not vectorise."""
    bits, magnitude = values.view(np.int64), np.int64(2**63 - 1)
    infinity = np.int64(0x7FF0000000000000)
    low, high = infinity, -infinity - 1
    for row in range(len(bits)):
        key, finite = bits[row] ^ (bits[row] >> 63) & magnitude, (bits[row] & magnitude) < infinity
        low, high = min(low, key if finite else infinity), max(high, key if finite else -infinity - 1)
    ends = np.array([low ^ (low >> 63) & magnitude, high ^ (high >> 63) & magnitude]).view(np.float64)
    return ends[0], ends[1]


@kernel
def _count(values: Floats, value: float) -> int:
    count = 0
    for row in range(len(values)):
        count += values[row] == value
    return count


@kernel
def _find_spikes(ordered: Floats, modes: Floats, spikes: Floats) -> None:
    first, before, count = 0, 0, 0  # where the next run begins, and the lengths of the two before it
    while count or first < len(ordered):
        end = first
        while end < len(ordered) and ordered[end] == ordered[first]:
            end += 1
        spike = (count - before - (end - first) - 1) / len(ordered)
        if spike > spikes[-1]:
            rank = MODES - 1
            while rank and spikes[rank - 1] < spike:
                modes[rank], spikes[rank] = modes[rank - 1], spikes[rank - 1]
                rank -= 1
            modes[rank], spikes[rank] = ordered[first - 1] + 0.0, spike
        first, before, count = end, count, end - first


def rare_values(coding: Coding, column: Column, codes: Codes, row_hashes: Hashes) -> RareValues:
    """Also mixes each row's value into its hash, since its bin does not tell the values apart."""
    rows = cells = np.flatnonzero((codes >= RARE) & (codes != MISSING))
    if coding.has_only_words and is_text(column.type):
        text = one_array(column)
    else:
        text, cells = as_text(pc.take(column, rows)), np.arange(len(rows))
    letters, ends = text_buffers(text)
    hashes, counts, named = _tally(letters, ends, cells, rows, codes, row_hashes)
    if len(hashes) > SORTED_FROM:
        order = len(named) + np.argsort(hashes[len(named) :])
        hashes[len(named) :], counts[len(named) :] = hashes[order], counts[order]
    return RareValues(
        hashes, counts, [str(letters[start:end].data, "utf-8") for start, end in named.tolist()]
    )


@kernel
def _tally(
    letters: Codes, ends: np.ndarray, cells: Ints, rows: Ints, codes: Codes, row_hashes: Hashes
) -> tuple[Hashes, Ints, Ints]:
    """The hashes and counts of the texts in `cells`, which are those of `rows`, in the order of `_rank`; and
    where the first few lie among the letters."""
    found, mask, distinct = np.empty(len(rows), np.uint64), 1, 0
    while mask < 2 * len(rows):
        mask = 2 * mask + 1
    slots = np.zeros(mask + 1, np.int64)  # open addressing: a value's number, from 1
    tallies, first, is_new = (
        np.zeros(len(rows), np.int64),
        np.zeros(len(rows), np.int64),
        np.zeros(len(rows), np.int64),
    )
    for place in range(len(rows)):
        state = GOLDEN
        for at in range(ends[cells[place]], ends[cells[place] + 1]):
            state = (state ^ np.uint64(letters[at])) * np.uint64(0x100000001B3)
        state = mix(state)
        row_hashes[rows[place]] += state
        slot = np.int64(state) & mask
        while slots[slot] and found[slots[slot] - 1] != state:
            slot = (slot + 1) & mask
        if not slots[slot]:
            found[distinct], first[distinct], is_new[distinct] = (
                state,
                cells[place],
                codes[rows[place]] == NEW,
            )
            slots[slot] = distinct = distinct + 1
        tallies[slots[slot] - 1] += 1
    order, named = _rank(tallies[:distinct], is_new)
    hashes, counts, spans = (
        np.empty(distinct, np.uint64),
        np.zeros(distinct, np.int64),
        np.empty((named, 2), np.int64),
    )
    for place in range(distinct):
        hashes[place], counts[place] = found[order[place]], tallies[order[place]]
    for place in range(named):
        spans[place, 0], spans[place, 1] = ends[first[order[place]]], ends[first[order[place]] + 1]
    return hashes, counts, spans


@kernel
def _rank(counts: Ints, is_new: Ints) -> tuple[Ints, int]:
    """The values with the commonest of each kind first, and how many those first ones are."""
    distinct = len(counts)
    order, named, taken = np.arange(distinct), 0, np.zeros(2, np.int64)
    while named < distinct:
        best = -1
        for place in range(named, distinct):
            if taken[is_new[order[place]]] < NAMED_VALUES and (
                best < 0 or counts[order[place]] > counts[order[best]]
            ):
                best = place
        if best < 0:
            break
        taken[is_new[order[best]]] += 1
        order[named], order[best] = order[best], order[named]
        named += 1
    return order, named


@kernel
def hash_rows(values: Floats, columns: Ints) -> Hashes:
    """Rows without any value all differ: they are missing, not repeated."""
    hashes, filled = np.zeros(values.shape[1], np.uint64), np.zeros(values.shape[1], np.bool_)
    for column in columns:
        own = values[column]
        bits = own.view(np.uint64)
        for row in range(len(hashes)):
            state = (hashes[row] ^ (bits[row] if own[row] == own[row] else GOLDEN)) * GOLDEN
            hashes[row] = state ^ state >> np.uint64(29)
            filled[row] |= own[row] == own[row]
    for row in range(len(hashes)):
        hashes[row] = hashes[row] if filled[row] else ~np.uint64(row)
    return hashes


@kernel
def sum_by_segment(values: Floats, codes: Codes, segments: Ints, columns: Ints) -> Floats:
    """By segment and column: how many values are present, and their sum."""
    sums = np.zeros((len(segments), len(columns), 2))
    for place in range(len(columns)):
        own = values[columns[place]]
        for segment in range(len(segments)):
            levels, code = codes[segments[segment, 0]], segments[segment, 1]
            count, total = 0, 0.0
            for row in range(len(own)):
                inside = (levels[row] == code) & (abs(own[row]) < LARGEST)
                count += inside
                total += own[row] if inside else 0.0
            sums[segment, place, 0], sums[segment, place, 1] = count, total
    return sums
