"""Free text: its length, its kinds of characters, and how like the first rows' language it is."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.core.arrays import Floats, Ints, Mask
from driftkeel.core.columns.derived.part import Part, numeric, sample
from driftkeel.core.columns.values import Column, as_numbers, as_text

FIRST_BYTES = 512  # of each text, which bounds the cost of a row
HASH_BITS = 16
PROFILE = 300  # trigrams
FEWEST_SEEN = 20

# The first bytes of these characters in UTF-8
CHARACTERS = {
    "share of digits": range(0x30, 0x3A),
    "share of capitals": range(0x41, 0x5B),
    "share of spaces": [0x09, 0x0A, 0x20],
    "share of accented letters": range(0xC3, 0xCA),
    "share of non-Latin letters": [*range(0xCE, 0xE2), *range(0xE3, 0xEE)],
}


class Prose(msgspec.Struct, frozen=True, tag=True):
    """The usual letter sequences are the 300 commonest trigrams of the first rows, as hashes.

    Such a profile tells languages apart (Cavnar and Trenkle 1994, "N-gram-based text categorization").
    """

    profile: tuple[int, ...]

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(map(Part, ["length", *CHARACTERS, "share of usual letter sequences"]))

    def derive(self, column: Column) -> list[pa.Array]:
        """Missing text has no figures, and empty text only its length."""
        text = as_text(column)
        data, offsets = _bytes(text)
        characters = _sums(data >> 6 != 2, offsets)
        counts = [_sums(_among(data, list(codes), 8), offsets) for codes in CHARACTERS.values()]
        hashes, inside = _trigrams(data, offsets)
        usual = _sums(_among(hashes, list(self.profile), HASH_BITS) & inside, offsets)
        with np.errstate(invalid="ignore"):
            shares = [*(count / characters for count in counts), usual / _sums(inside, offsets)]
        return list(map(numeric, [as_numbers(pc.utf8_length(text)), *shares]))


def learn_prose(column: Column) -> Prose:
    hashes, inside = _trigrams(*_bytes(as_text(sample(column))))
    counts = np.bincount(hashes[inside], minlength=1)
    commonest = np.argsort(-counts, kind="stable")[:PROFILE]
    # A trigram that is among the commonest by chance would be rarer in later rows.
    return Prose(tuple(sorted(commonest[counts[commonest] >= FEWEST_SEEN].tolist())))


def _bytes(text: pa.Array) -> tuple[Ints, Ints]:
    """The start of each text, end to end, and where each begins."""
    starts = pc.binary_slice(text.fill_null("").cast(pa.large_binary()), 0, FIRST_BYTES)
    offsets = np.concatenate([[0], np.cumsum(pc.binary_length(starts).to_numpy())])
    return np.frombuffer(starts.buffers()[2] or b"", np.uint8, offsets[-1]), offsets


def _trigrams(data: Ints, offsets: Ints) -> tuple[Ints, Mask]:
    """The hash of the three bytes from each place on, in any case, and whether they are of one text."""
    padded = np.concatenate([data | 0x20, np.zeros(2, np.uint8)]).astype(np.uint32)
    hashes = (padded[:-2] << 16 | padded[1:-1] << 8 | padded[2:]) * np.uint32(2_654_435_761) >> 32 - HASH_BITS
    inside, last_two = np.ones(len(data), bool), np.concatenate([offsets - 1, offsets - 2])
    inside[last_two[last_two >= 0]] = False
    return hashes, inside


def _among(values: Ints, chosen: list[int], bits: int) -> Mask:
    table = np.zeros(2**bits, bool)
    table[chosen] = True
    return table.take(values)


def _sums(marks: Mask, offsets: Ints) -> Floats:
    sums, filled = np.zeros(len(offsets) - 1), np.diff(offsets) > 0
    sums[filled] = np.add.reduceat(marks, offsets[:-1][filled], dtype=np.int32)
    return sums
