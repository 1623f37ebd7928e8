"""Searches a block of text. Python's own searches for two bytes are slow, and hold the interpreter's lock."""

import numpy as np

from driftkeel.core.arrays import Codes, kernel

LONG = 2**17  # bytes, from which a kernel is worth loading
LINE_FEED, RETURN = b"\n\r"


def count_lines(data: bytes, end: int | None = None) -> int:
    """How many line ends there are before `end`, of any system's kind."""
    if len(data) >= LONG:
        return _count_line_ends(np.frombuffer(data, np.uint8)[:end])
    return data.count(b"\n", 0, end) + data.count(b"\r", 0, end) - data.count(b"\r\n", 0, end)


def has_text(data: bytes, wanted: bytes) -> bool:
    """`wanted in data`, quick where its last two bytes seldom meet."""
    if (
        len(data) >= LONG
        and len(wanted) > 1
        and not _count_pairs(np.frombuffer(data, np.uint8), *wanted[-2:])
    ):
        return False
    return wanted in data


def stripped_length(data: bytes, characters: bytes) -> int:
    """`len(data.rstrip(characters))`, without a copy of all the data."""
    start = max(len(data) - 256, 0)
    kept = len(data[start:].rstrip(characters))
    return start + kept if kept else len(data.rstrip(characters))


def last_line_end(data: bytes) -> int:
    """The offset after the last line end, or 0."""
    return (data.rfind(b"\n") + 1) or (data.rfind(b"\r") + 1)


@kernel
def _count_line_ends(letters: Codes) -> int:
    count, following = np.int32(0), letters[1:]
    for at in range(len(following)):
        ends = (letters[at] == LINE_FEED) | ((letters[at] == RETURN) & (following[at] != LINE_FEED))
        count = np.int32(count + ends)
    return int(count) + (len(letters) > 0 and (letters[-1] == LINE_FEED or letters[-1] == RETURN))


@kernel
def _count_pairs(letters: Codes, first: int, second: int) -> int:
    count, following = np.int32(0), letters[1:]
    for at in range(len(following)):
        count = np.int32(count + ((letters[at] == np.uint8(first)) & (following[at] == np.uint8(second))))
    return int(count)
