"""Reads numbers from text: plain ones quickly, and those with decimal commas, grouping or a currency sign."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.options import DecimalMark
from driftkeel.core.errors import InputError

EXACT_INTEGERS = 2**53
SAMPLE = 2_000
PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
SIGNS = "$€£¥₹%"
FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")  # noqa: RUF001
SPACES = " '’"  # noqa: RUF001


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    groups = rf"[1-9]\d{{0,2}}(?:[{grouping}{SPACES}]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if grouping == "," else ""
    return re.compile(
        rf"[-+]?(?:{groups}{lakhs}|\d+|(?=[{decimal}]))(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)?", re.ASCII
    )


SPELLINGS: dict[DecimalMark, re.Pattern[str]] = {".": _pattern(".", ","), ",": _pattern(",", ".")}
TO_PLAIN = {".": str.maketrans("", "", "," + SPACES), ",": str.maketrans(",", ".", "." + SPACES)}
NUMBER_LIKE = rf"^[-+(−{SIGNS} ]*[0-9０-９.,．][-+0-9０-９.,．，eE{SPACES}]*[{SIGNS})]?$"  # noqa: RUF001
ADDRESS = re.compile(r"\d+(\.\d+){3}")  # 192.168.100.200


def text_bytes(chunk: pa.StringArray) -> bytes:
    """All of the chunk's text, end to end."""
    if not len(chunk) or chunk.buffers()[2] is None:
        return b""
    offsets = _offsets(chunk)
    return bytes(memoryview(chunk.buffers()[2])[offsets[0] : offsets[-1]])


def _offsets(chunk: pa.StringArray) -> np.ndarray:
    return np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * chunk.offset)


def plain_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as numbers, if every cell is one and none would lose anything, as 01234 and 2**53 + 1 would."""
    chunk = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    if chunk.null_count == len(chunk):
        return pa.chunked_array([pa.nulls(len(chunk))])
    if chunk[0].is_valid and not PLAIN.fullmatch(chunk[0].as_py()):
        return None
    data = text_bytes(chunk)
    marks = data.translate(None, b"0123456789-")
    if not data or marks.translate(None, b".eE+") or _has_leading_zero(chunk, data):
        return None
    try:
        numbers = chunk.cast(pa.float64() if marks else pa.int64())
    except pa.ArrowInvalid:
        return None
    return None if marks and _rounds_an_integer(chunk, numbers) else pa.chunked_array([numbers])


def _has_leading_zero(chunk: pa.StringArray, data: bytes) -> bool:
    offsets = _offsets(chunk)
    starts = (offsets[:-1] - offsets[0])[offsets[1:] - offsets[:-1] > 1]
    characters = np.frombuffer(data, np.uint8)
    seconds = characters[starts[characters[starts] == ord("0")] + 1]
    return bool(((seconds >= ord("0")) & (seconds <= ord("9"))).any())


def _rounds_an_integer(text: pa.StringArray, numbers: pa.Array) -> bool:
    values = np.frombuffer(numbers.buffers()[1], np.float64, len(numbers))
    large = np.flatnonzero(np.abs(values) >= EXACT_INTEGERS)
    return bool(len(large)) and not pc.all(pc.match_substring(text.take(large), ".")).as_py()


def _bare(text: str) -> str:
    """Without a currency or percent sign, and with an accountant's brackets as a minus."""
    text = text if text.isascii() else text.translate(FULL_WIDTH)
    negative = text.startswith(("-", "(")) and text.startswith("(") == text.endswith(")")
    return "-" * negative + (text[1:].removesuffix(")") if negative else text).strip(SIGNS + " ")


def marks_of(text: str) -> set[DecimalMark]:
    """The decimal marks with which `text` is a number."""
    bare = _bare(text)
    if not bare.strip("-") or ADDRESS.fullmatch(bare):
        return set()
    return {mark for mark, spelling in SPELLINGS.items() if spelling.fullmatch(bare)}


def respell(text: pa.ChunkedArray, mark: DecimalMark) -> pa.ChunkedArray:
    """Numbers spelled plainly, other text as it is. `mark` decides only the cells that can be read both ways."""
    candidates = pc.filter(text, pc.match_substring_regex(text, NUMBER_LIKE)).unique()
    if not len(candidates):
        return text
    plain = pa.array([_plain(cell, mark) for cell in candidates.to_pylist()], pa.string())
    return pc.coalesce(plain.take(pc.index_in(text, value_set=candidates)), text)


def _plain(text: str, mark: DecimalMark) -> str:
    marks = marks_of(text)
    return _bare(text).translate(TO_PLAIN[mark if mark in marks else marks.pop()]) if marks else text


class DecimalMarks:
    """Settles whether 1,234 and 1.234 are fractions or thousands, from the other numbers in the same file."""

    def __init__(self, given: DecimalMark | None, *, commas_expected: bool) -> None:
        self._given = given
        self._commas_expected = commas_expected  # whether one column's decimal commas speak for the others
        self._proven: dict[int, set[DecimalMark]] = {}
        self._doubtful: set[int] = set()

    def learn(self, columns: Mapping[int, pa.ChunkedArray]) -> None:
        for position, text in columns.items():
            if not self._given and not self._proven.get(position):
                self._learn_column(position, text)

    def _learn_column(self, position: int, text: pa.ChunkedArray) -> None:
        if not any(_has_mark(text_bytes(chunk)) for chunk in text.chunks):
            return
        if first := text[0].as_py():
            if len(marks := marks_of(first)) == 1:
                self._proven[position] = marks
                return
        numeric = pc.filter(text, pc.match_substring_regex(text, NUMBER_LIKE))
        if 2 * len(numeric) <= len(text) - text.null_count:
            return
        marked = pc.filter(numeric, pc.match_substring_regex(numeric, "[.,]")).unique()
        for cell in marked[:SAMPLE].to_pylist():
            if len(marks := marks_of(cell)) == 1:
                self._proven[position] = marks
                return
            if marks and "," in cell:
                self._doubtful.add(position)

    def mark(self, position: int, name: str) -> DecimalMark:
        if self._given:
            return self._given
        marks = self._proven.get(position) or set().union(*self._proven.values())
        if position in self._doubtful and len(marks) != 1:
            raise InputError(
                f"The commas in {name!r} could be decimal commas or separate thousands, as in 1,234. "
                'Set decimal = "," or "." (--decimal).'
            )
        trusted = self._commas_expected or position in self._doubtful or position in self._proven
        return "," if marks == {","} and trusted else "."


def _has_mark(data: bytes) -> bool:
    return b"." in data or b"," in data
