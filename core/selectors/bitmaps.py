"""A range-encoded bitmap index (Chan and Ioannidis 1998): which rows have a value up to a given one.

Values are unsigned keys. A set of rows is a bitmap of 32-bit words, in which each row has a slot.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftkeel.core.arrays import Hashes, Ints, inner_kernel

Keys = NDArray[np.uint32]
Bitmaps = NDArray[np.uint32]

BITS = 32
MISSING = 2**32 - 1  # the key of a missing value
BUCKETS = 128  # a feature has at most about twice as many
SMALLEST_BUCKET = 16
GLANCE = 24  # rows tried one by one before the bitmaps are searched


class RangeIndex(NamedTuple):
    """Each feature's sorted rows are cut into buckets, which are small or else hold one value."""

    ordered: Hashes  # features by rows: each key above its row's slot, sorted
    firsts: Ints  # each feature's first cut, and the end of the last one's
    cuts: Ints  # how many sorted rows lie before each. A feature's last is before its missing values
    below: Bitmaps  # by cut: those rows


def build_index(keys: Keys, slots: Ints, words: int) -> RangeIndex:
    """`keys` is features by rows."""
    ordered = np.left_shift(keys, 32, dtype=np.uint64, order="C")
    ordered |= slots.astype(np.uint64)
    ordered.sort(axis=1)
    size = max(len(slots) // BUCKETS, SMALLEST_BUCKET)
    firsts, cuts = (
        np.empty(len(keys) + 1, np.int64),
        np.empty(len(keys) * (2 * len(slots) // size + 3), np.int64),
    )
    _cut(ordered, size, firsts, cuts)
    index = RangeIndex(ordered, firsts, cuts[: firsts[-1]].copy(), np.zeros((firsts[-1], words), np.uint32))
    _fill(*index)
    return index


def to_bitmap(slots: Ints, words: int) -> Bitmaps:
    flags = np.zeros(words * BITS, np.bool_)
    flags[slots] = True
    return np.packbits(flags, bitorder="little").view("<u4")


@inner_kernel
def _key(entry: np.uint64) -> int:
    return np.int64(entry >> np.uint64(32))  # type: ignore[return-value]


@inner_kernel
def _word(entry: np.uint64) -> np.uint64:
    return (entry & np.uint64(MISSING)) // np.uint64(BITS)


@inner_kernel
def _bit(entry: np.uint64) -> np.uint32:
    return np.uint32(np.uint64(1) << entry % np.uint64(BITS))


@inner_kernel
def _cut(ordered: Hashes, size: int, firsts: Ints, cuts: Ints) -> None:
    count = 0
    for feature in range(len(ordered)):
        firsts[feature], cuts[count], run, rows = count, 0, 0, ordered.shape[1]
        while rows and _key(ordered[feature, rows - 1]) == MISSING:
            rows -= 1
        for end in range(1, rows + 1):
            if end == rows or _key(ordered[feature, end]) != _key(ordered[feature, end - 1]):
                if end - cuts[count] > size and run > cuts[count]:
                    count += 1
                    cuts[count] = run
                run = end
        cuts[count + 1], count = rows, count + 2
    firsts[-1] = count


@inner_kernel
def _fill(ordered: Hashes, firsts: Ints, cuts: Ints, below: Bitmaps) -> None:
    for feature in range(len(ordered)):
        for cut in range(firsts[feature] + 1, firsts[feature + 1]):
            own, earlier = below[cut], below[cut - 1]
            for word in range(len(own)):
                own[word] = earlier[word]
            for entry in ordered[feature, cuts[cut - 1] : cuts[cut]]:
                own[_word(entry)] |= _bit(entry)


@inner_kernel
def _any_between(index: RangeIndex, low: int, high: int, sets: Bitmaps, which: int) -> bool:
    found = np.uint32(0)
    for word in range(sets.shape[1]):
        found = np.uint32(found | sets[which, word] & index.below[high, word] & ~index.below[low, word])
    return bool(found)


@inner_kernel
def _first_member(
    index: RangeIndex, feature: int, start: int, count: int, step: int, sets: Bitmaps, which: int
) -> int:
    """The key of the first of `count` sorted rows that is in the set, or MISSING."""
    for taken in range(count):
        entry = index.ordered[feature, np.uint64(start + taken * step)]
        if sets[which, _word(entry)] & _bit(entry):
            return _key(entry)
    return MISSING


@inner_kernel
def extreme(index: RangeIndex, feature: int, sets: Bitmaps, which: int, step: int) -> int:
    """The smallest key in a set of rows or, if `step` is -1, the largest. MISSING if none has a value."""
    low, high = index.firsts[feature], index.firsts[feature + 1] - 1
    rows = index.cuts[high]
    key = _first_member(index, feature, 0 if step > 0 else rows - 1, min(rows, GLANCE), step, sets, which)
    if key != MISSING:
        return key
    reach, found = 1, False  # it is most often in one of the nearest buckets
    while high - low > found:
        reach = min(reach, (high - low + 1) // 2)
        near = (low, low + reach) if step > 0 else (high - reach, high)
        far = (low + reach, high) if step > 0 else (low, high - reach)
        inside = _any_between(index, near[0], near[1], sets, which)
        low, high = near if inside else far
        reach, found = 4 * reach, found or inside
    if not found:
        return MISSING
    first, last = index.cuts[low], index.cuts[high] - 1
    if _key(index.ordered[feature, first]) == _key(index.ordered[feature, last]):
        return _key(index.ordered[feature, first])
    return _first_member(index, feature, first if step > 0 else last, last + 1 - first, step, sets, which)


@inner_kernel
def has_missing(index: RangeIndex, feature: int, sets: Bitmaps, which: int) -> bool:
    last, found = index.firsts[feature + 1] - 1, np.uint32(0)
    for word in range(sets.shape[1] if index.cuts[last] < index.ordered.shape[1] else 0):
        found = np.uint32(found | sets[which, word] & ~index.below[last, word])
    return bool(found)


@inner_kernel
def select_up_to(
    index: RangeIndex, feature: int, key: int, with_missing: int, sets: Bitmaps, which: int, into: int
) -> None:
    """Make the set `into` of those rows of the set `which` whose key is at most `key`."""
    low, last = index.firsts[feature], index.firsts[feature + 1] - 1
    high = last + 1
    while high - low > 1:
        middle = (low + high) // 2
        reached = _key(index.ordered[feature, index.cuts[middle] - 1]) <= key
        low, high = middle if reached else low, high if reached else middle
    source, target, missing = sets[which], sets[into], np.uint32(MISSING * with_missing)
    for word in range(len(source)):
        target[word] = source[word] & (index.below[low, word] | ~index.below[last, word] & missing)
    for place in range(index.cuts[low], index.cuts[last]):
        entry = index.ordered[feature, np.uint64(place)]
        if _key(entry) > key:
            break
        target[_word(entry)] |= source[_word(entry)] & _bit(entry)


@inner_kernel
def count_rows(words: Bitmaps) -> int:
    """The compiler knows this idiom, and uses the processor's instruction."""
    count = np.uint32(0)
    for at in range(len(words)):
        bits = np.uint32(words[at] - (words[at] >> 1 & 0x55555555))
        bits = np.uint32((bits & 0x33333333) + (bits >> 2 & 0x33333333))
        count = np.uint32(
            count + (np.uint32((np.uint32(bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24)
        )
    return np.int64(count)  # type: ignore[return-value]


@inner_kernel
def sum_rows(words: Bitmaps, values: np.ndarray) -> float:
    """The sum of a set's `values`, which are float32 and laid out as bits by words."""
    total = np.float32(0)
    for at in range(len(words)):
        for bit in range(BITS):
            total += values[bit, at] * np.float32(np.int32(words[at] >> bit & 1))
    return np.float64(total)
