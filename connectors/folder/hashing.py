"""Hashes rows by their values, whichever format, column order and batch they came in.

A row's hash is the sum of its cells' hashes. Its check is the same sum with a weight for each column, so two
rows differ in one cell alone when their checks differ by that column's weight times the difference of their
hashes. Hashes are stored: changing how they are made needs a new VERSION.
"""

import hashlib
import math
from collections.abc import Container, Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftkeel.core.arrays import Ints, Mask, kernel
from driftkeel.core.columns.values import as_numbers, as_text
from driftkeel.core.names import fold

VERSION = 1
Hashes = NDArray[np.uint64]
Rows = NDArray[np.void]
ROW = np.dtype([("hash", "<u8"), ("check", "<u4")])
NO_ROWS: Rows = np.empty(0, ROW)
RUN = 16  # consecutive rows, which identify a place in a file even where single rows repeat

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
EXACT_DIGITS = 15
MULTIPLIER = 0x9E3779B97F4A7C15


def hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


@lru_cache(maxsize=4096)
def column_key(name: str) -> int:
    return hash_text(fold(name))


def _weight(key: int) -> np.uint32:
    return np.uint32(key >> 32 | 1)


def hash_rows(table: pa.Table, only: Container[int] | None = None) -> Rows:
    """A missing value counts as an absent column. `only` holds the keys of the columns to include."""
    hashes, checks = np.zeros(table.num_rows, np.uint64), np.zeros(table.num_rows, np.uint32)
    for key, column in zip(map(column_key, table.column_names), table.columns, strict=True):
        if (only is None or key in only) and column.null_count < len(column):
            _add_cells(*_codes(column), np.uint64(key), _weight(key), hashes, checks)
    rows = np.empty(table.num_rows, ROW)
    rows["hash"], rows["check"] = hashes, checks
    return rows


def without_column(rows: Rows, key: int) -> Rows:
    """Hashes of 32 bits, to which that column's cells add nothing."""
    narrowed = np.zeros(len(rows), ROW)
    narrowed["hash"] = rows["check"] - rows["hash"].astype(np.uint32) * _weight(key)
    return narrowed


def differ_in_one_cell(rows: Rows, others: Rows, columns: Iterable[int]) -> Mask:
    by_hash, by_check = (rows["hash"] - others["hash"]).astype(np.uint32), rows["check"] - others["check"]
    found = np.zeros(len(rows), bool)
    for key in columns:
        found |= by_hash * _weight(key) == by_check
    return found


def hash_runs(hashes: Hashes, width: int) -> Hashes:
    """A hash of each run of `width` consecutive rows. The width is a power of two."""
    for step in range(width.bit_length() - 1):
        first = hashes[: -(1 << step)]
        hashes = (first ^ first >> np.uint64(29)) * np.uint64(MULTIPLIER + 2 * step) + hashes[1 << step :]
    return hashes


def digit_bits(table: pa.Table) -> float:
    """How hard a typical row is to guess, from the digits of its cells. A first digit is free."""
    digits = 0
    for column in table.columns:
        values = column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column
        cells = set(as_text(values).drop_null().to_pylist())
        if len(cells) > 1 or table.num_rows == 1:
            digits += sum(max(sum(map(str.isdigit, cell)) - 1, 0) for cell in cells)
    return digits * math.log2(10) / int(table.num_rows)


def _codes(column: pa.ChunkedArray) -> tuple[Hashes, Mask]:
    """A code for each cell, and whether it has a value. A number has one code, as integer, float or text."""
    kind = column.type
    if pa.types.is_floating(kind):
        numbers = as_numbers(column) + 0.0  # which also makes -0.0 zero
        return numbers.view(np.uint64), np.isfinite(numbers)
    valid = np.array(column.is_valid()) if column.null_count else np.ones(len(column), bool)
    if pa.types.is_nested(kind):
        return _list_codes(column), valid
    if not (pa.types.is_integer(kind) or pa.types.is_timestamp(kind)):
        return _text_codes(column.cast(pa.large_string()).combine_chunks()), valid
    whole = column.cast(pa.int64(), safe=False)
    integers = (whole.fill_null(0) if whole.null_count else whole).to_numpy()
    if pa.types.is_timestamp(kind):
        return (integers * NANOSECONDS[kind.unit]).view(np.uint64), valid
    floats = integers.astype(np.float64)
    return np.where(np.abs(floats) < 2**53, floats.view(np.uint64), integers.view(np.uint64)), valid


def _list_codes(lists: pa.ChunkedArray) -> Hashes:
    """The readers leave nothing nested but lists of numbers or of text."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    ends = np.cumsum(lengths)
    codes, valid = _codes(pc.list_flatten(lists))
    places = (np.arange(len(codes)) - np.repeat(ends - lengths, lengths)).view(np.uint64)
    items = np.zeros(len(codes) + 1, np.uint64)
    placed = np.where(valid, codes, 0) + (places + np.uint64(1)) * np.uint64(MULTIPLIER)
    _add_cells(
        placed, np.ones_like(valid), np.uint64(0), np.uint32(0), items[1:], np.zeros(len(codes), np.uint32)
    )
    sums = np.cumsum(items)
    result: Hashes = sums[ends] - sums[ends - lengths]
    return result


def _text_codes(text: pa.Array) -> Hashes:
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    codes, numeric = _hash_strings(np.frombuffer(data or b"", np.uint8).copy(), ends.copy())
    if numeric.any():
        numbers = as_numbers(text.filter(numeric)) + 0.0
        codes[numeric] = np.where(np.isfinite(numbers), numbers.view(np.uint64), codes[numeric])
    return codes


@kernel
def _hash_strings(data: NDArray[np.uint8], ends: Ints) -> tuple[Hashes, Mask]:
    """Also tells which may spell a number, leaving out 007 and integers too long for a float."""
    codes, numeric = np.empty(len(ends) - 1, np.uint64), np.empty(len(ends) - 1, np.bool_)
    for row in range(len(codes)):
        start, stop = ends[row], ends[row + 1]
        code, digits, marks = np.uint64(MULTIPLIER), 0, 0
        for at in range(start, stop):
            byte = data[at]
            code = (code ^ (code >> np.uint64(32)) ^ np.uint64(byte)) * np.uint64(MULTIPLIER)
            digits += 48 <= byte <= 57
            marks += byte == 46 or byte == 101 or (byte == 45 and (at == start or data[at - 1] == 101))
        is_id = marks == 0 and (digits > EXACT_DIGITS or (digits > 1 and data[start] == 48))
        codes[row], numeric[row] = code, digits > 0 and digits + marks == stop - start and not is_id
    return codes, numeric


@kernel
def _add_cells(
    codes: Hashes, valid: Mask, key: np.uint64, weight: np.uint32, hashes: Hashes, checks: NDArray[np.uint32]
) -> None:
    for row in range(len(codes)):
        cell = codes[row] ^ key  # then the finaliser of SplitMix64
        cell = (cell ^ (cell >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        cell = (cell ^ (cell >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        cell = (cell ^ (cell >> np.uint64(31))) * np.uint64(valid[row])
        hashes[row] += cell
        checks[row] += np.uint32(cell * np.uint64(weight))
