"""Hashes of text, and a table that looks hashes up. It is four times as fast as Arrow's `index_in`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from driftkeel.core.arrays import Codes, Floats, Hashes, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
WORD = 8  # bytes
LEADING_BYTES = np.array([256**count - 1 for count in range(WORD + 1)], np.uint64)
NO_CELLS = np.zeros(1, np.int32)
SLOTS_EACH = 3  # at least, for each key


@dataclass(frozen=True)
class HashTable:
    """Numbers by 64-bit key, with open addressing."""

    keys: Hashes
    values: Floats  # NaN in a free slot

    @classmethod
    def of(cls, keys: Hashes, values: Floats) -> "HashTable":
        """Of equal keys the first counts. Earlier keys are found sooner."""
        bits = (SLOTS_EACH * len(keys) + 128).bit_length()
        slots: dict[int, tuple[int, float]] = {}
        for key, value in zip(keys.tolist(), values.tolist(), strict=True):
            slot = (key * int(GOLDEN)) >> 40 & (2**bits - 1)
            while slots.setdefault(slot, (key, value))[0] != key:
                slot = (slot + 1) % 2**bits
        table = cls(np.zeros(2**bits, np.uint64), np.full(2**bits, np.nan))
        for slot, (key, value) in slots.items():
            table.keys[slot], table.values[slot] = key, value
        return table

    def find(self, keys: Hashes, default: float) -> Floats:
        return _find(keys, self.keys, self.values, default)


def text_buffers(text: pa.Array) -> tuple[Codes, np.ndarray]:
    """The letters of a string array, read-only, and the offsets between which each cell lies in them."""
    _, offsets, data = (text := text if text.type == pa.string() else text.cast(pa.string())).buffers()
    letters = np.frombuffer(data or b"", np.uint8)
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset) if len(text) else NO_CELLS
    letters.flags.writeable = ends.flags.writeable = False  # so that a kernel is compiled once
    return letters, ends


def hash_texts(text: pa.Array) -> Hashes:
    """A hash of each cell. That of a null means nothing."""
    letters, ends = text_buffers(text)
    if len(letters) < 2 * WORD:  # with less, numba would see another type of array
        letters = np.frombuffer(letters.tobytes().ljust(2 * WORD), np.uint8)
    return _hash_texts(np.ndarray(len(letters) - WORD + 1, "<u8", letters, strides=(1,)), ends)


@kernel
def mix(state: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    z = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


@kernel
def _hash_texts(words: Hashes, ends: np.ndarray) -> Hashes:
    """`words` has the eight bytes from each letter on. Up to two words, no branch depends on the size."""
    hashes, last, following = np.empty(len(ends) - 1, np.uint64), np.uint64(len(words) - 1), ends[1:]
    for cell in range(len(hashes)):
        start, size = np.uint64(ends[cell]), np.uint64(following[cell] - ends[cell])
        leading = min(size, np.uint64(WORD))
        if start > last:
            head = tail = words[last] >> np.uint64(8) * (start - last & np.uint64(7))
        else:
            head, tail = words[start], words[start + size - leading]
        state = ((head & LEADING_BYTES[leading]) + size * GOLDEN) * GOLDEN
        if size > np.uint64(2 * WORD):
            for at in range(ends[cell] + WORD, following[cell] - WORD, WORD):
                state = mix(state + words[at])
        hashes[cell] = (state ^ state >> np.uint64(32)) * GOLDEN + (tail & LEADING_BYTES[leading])
    return hashes


@kernel
def _find(wanted: Hashes, keys: Hashes, values: Floats, default: float) -> Floats:
    found, mask = np.empty(len(wanted)), np.uint64(len(keys) - 1)
    for place in range(len(wanted)):
        slot = (wanted[place] * GOLDEN) >> np.uint64(40) & mask
        while keys[slot] != wanted[place] and values[slot] == values[slot]:
            slot = (slot + np.uint64(1)) & mask
        found[place] = values[slot] if values[slot] == values[slot] else default
    return found
