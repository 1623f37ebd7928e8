"""Reads numbers from text: plain ones quickly, and those with decimal commas, grouping or a currency sign."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.options import DecimalMark, ProvenMarks
from driftkeel.core.columns.quantities import ANY_QUANTITY, QUANTITY
from driftkeel.core.errors import InputError
from driftkeel.core.names import fold

EXACT_INTEGERS = 2**53
SAMPLE = 2_000
REMEMBERED_COLUMNS = 10_000
PLAIN = re.compile(r"[-+]?((\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?|[iI]nf(inity)?)", re.ASCII)
INFINITY = re.compile(rb"[iI]nf(inity)?")
SIGNS = "$€£¥₹%"
FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")  # noqa: RUF001
SPACES = " '’"  # noqa: RUF001


def _pattern(decimal: str, grouping: str) -> str:
    groups = rf"[1-9]\d{{0,2}}(?:[{grouping}{SPACES}]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if grouping == "," else ""
    return rf"[-+]?(?:(?:{groups}{lakhs}|\d+)(?:[{decimal}]\d+)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


SPELLINGS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(_pattern(".", ","), re.ASCII),
    ",": re.compile(_pattern(",", "."), re.ASCII),
}
TO_PLAIN = {".": str.maketrans("", "", "," + SPACES), ",": str.maketrans(",", ".", "." + SPACES)}
NUMBER_LIKE = rf"^[-+(−{SIGNS} ]*[0-9０-９.,．][-+0-9０-９.,．，eE{SPACES}]*[{SIGNS})]?$"  # noqa: RUF001
ADDRESS = re.compile(r"\d+(\.\d+){3}")  # 192.168.100.200


def text_bytes(chunk: pa.StringArray) -> bytes:
    """All of the chunk's text, end to end."""
    if not len(chunk) or chunk.buffers()[2] is None:
        return b""
    offsets = text_offsets(chunk)
    return bytes(memoryview(chunk.buffers()[2])[offsets[0] : offsets[-1]])


def contains(text: pa.ChunkedArray, character: bytes) -> bool:
    return any(character in text_bytes(chunk) for chunk in text.chunks)


def text_offsets(chunk: pa.StringArray) -> np.ndarray:
    return np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * chunk.offset)


def plain_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as numbers, if every cell is one and none would lose digits, as 01234 would."""
    chunk = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    if chunk.null_count == len(chunk):
        return pa.chunked_array([pa.nulls(len(chunk))])
    if chunk[0].is_valid and not PLAIN.fullmatch(chunk[0].as_py()):
        return None
    data = text_bytes(chunk)
    marks = data.translate(None, b"0123456789-")
    marks = INFINITY.sub(b".", marks) if b"nf" in marks else marks
    if not data or marks.translate(None, b".eE+") or _has_leading_zero(chunk, data):
        return None
    try:
        numbers = chunk.cast(pa.float64() if marks else pa.int64())
    except pa.ArrowInvalid:
        return None
    return None if marks and _rounds_an_integer(chunk, numbers) else pa.chunked_array([numbers])


def _has_leading_zero(chunk: pa.StringArray, data: bytes) -> bool:
    offsets = text_offsets(chunk)
    if len(data) == len(chunk) - chunk.null_count:
        return False
    starts = (offsets[:-1] - offsets[0])[offsets[1:] - offsets[:-1] > 1]
    characters = np.frombuffer(data, np.uint8)
    seconds = characters[starts[characters[starts] == ord("0")] + 1]
    return bool(((seconds >= ord("0")) & (seconds <= ord("9"))).any())


def _rounds_an_integer(text: pa.StringArray, numbers: pa.Array) -> bool:
    values = np.frombuffer(numbers.buffers()[1], np.float64, len(numbers))
    large = np.flatnonzero(np.abs(values) >= EXACT_INTEGERS)
    return bool(len(large)) and not pc.all(pc.match_substring_regex(text.take(large), r"\.|nf")).as_py()


def _bare(text: str) -> str:
    """Without a currency or percent sign, and with an accountant's brackets or last minus as a first."""
    text = text if text.isascii() else text.translate(FULL_WIDTH)
    text = f"-{text[:-1]}" if text.endswith("-") else text
    negative = text.startswith(("-", "(")) and text.startswith("(") == text.endswith(")")
    return "-" * negative + (text[1:].removesuffix(")") if negative else text).strip(SIGNS + " ")


def marks_of(text: str) -> set[DecimalMark]:
    """The decimal marks with which `text` is a number."""
    bare = _bare(text)
    if not bare.strip("-") or ADDRESS.fullmatch(bare):
        return set()
    return {mark for mark, spelling in SPELLINGS.items() if spelling.fullmatch(bare)}


def respell(text: pa.ChunkedArray, mark: DecimalMark) -> pa.ChunkedArray:
    """Numbers spelled plainly, other text as it is. `mark` decides only cells that can be read both ways."""
    chunk = text.combine_chunks()
    data = text_bytes(chunk)
    signs = b",$%(' ." if mark == "," else b",$%(' "
    decorated = any(sign in data for sign in signs) or (b"-" in data and pc.ends_with(chunk, "-").true_count)
    if data.isascii() and not (decorated and any(digit in data for digit in b"0123456789")):
        return text
    usual = pc.match_substring_regex(chunk, rf"^\$?{SPELLINGS[mark].pattern}%?$")
    if b"." in data and mark == ",":
        usual = pc.and_not(usual, pc.match_substring_regex(chunk, f"^{ADDRESS.pattern}$"))
    if usual.true_count:
        chunk = pc.if_else(usual, _without_decoration(chunk, data, mark), chunk)
    others = chunk.filter(pc.invert(usual))
    others = others.filter(pc.match_substring_regex(others, NUMBER_LIKE)).unique()
    if len(others):
        plain = pa.array([_plain(cell, mark) for cell in others.to_pylist()], pa.string())
        chunk = pc.if_else(usual, chunk, pc.coalesce(plain.take(pc.index_in(chunk, value_set=others)), chunk))
    return pa.chunked_array([chunk])


def respell_quantities(text: pa.ChunkedArray, mark: DecimalMark) -> pa.ChunkedArray:
    """Cells such as "1,234 kg" with their numbers spelled plainly, now that the decimal mark is given."""
    if not (contains(text, b",") or contains(text, b".")):
        return text
    levels = text.unique()
    levels = levels.filter(pc.match_substring_regex(levels, QUANTITY))
    before, numerals, after = pc.extract_regex(levels, ANY_QUANTITY).flatten()
    plain = pc.binary_join_element_wise(before, respell(pa.chunked_array([numerals]), mark), after, "")
    has_unit = pc.not_equal(pc.binary_join_element_wise(before, after, ""), "")  # others are plain already
    return pc.coalesce(pc.if_else(has_unit, plain, None).take(pc.index_in(text, value_set=levels)), text)


def _without_decoration(chunk: pa.StringArray, data: bytes, mark: DecimalMark) -> pa.StringArray:
    """Every cell with `mark` as a point, and without grouping or signs. It suits only numbers."""
    dropped = f"$%{SPACES}{',' if mark == '.' else '.'}".encode()
    kept = data.translate(bytes.maketrans(mark.encode(), b"."), dropped)
    offsets = text_offsets(chunk) - text_offsets(chunk)[0]
    if len(kept) < len(data):
        is_dropped = np.isin(np.arange(256), list(dropped))[np.frombuffer(data, np.uint8)]
        offsets -= np.searchsorted(np.flatnonzero(is_dropped), offsets).astype(np.int32)
    return pa.StringArray.from_buffers(len(chunk), pa.py_buffer(offsets), pa.py_buffer(kept))


def decimal_commas(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """`plain_numbers` for a column with nothing unusual but its decimal commas."""
    chunk = text.combine_chunks()
    data = text_bytes(chunk)
    if data.translate(None, b"0123456789,-") or pc.any(pc.ends_with(chunk, ",")).as_py():
        return None
    offsets = pa.py_buffer(text_offsets(chunk) - text_offsets(chunk)[0])
    points = pa.StringArray.from_buffers(len(chunk), offsets, pa.py_buffer(data.replace(b",", b".")))
    return plain_numbers(
        pa.chunked_array([pc.if_else(chunk.is_valid(), points, chunk) if chunk.null_count else points])
    )


def _plain(text: str, mark: DecimalMark) -> str:
    marks = marks_of(text)
    return _bare(text).translate(TO_PLAIN[mark if mark in marks else marks.pop()]) if marks else text


def _any_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


class DecimalMarks:
    """Settles whether 1,234 and 1.234 are fractions or thousands, from the other numbers in the same file.

    `earlier` is what a stream's other files have settled. It holds unless a column itself proves otherwise.
    """

    def __init__(self, given: DecimalMark | None, delimiter: str | None, earlier: ProvenMarks) -> None:
        self._given = given
        self._earlier = earlier
        self._delimiter = delimiter
        self.commas_expected = delimiter != ","  # whether one column's decimal commas speak for the others
        self._proven: dict[int, set[DecimalMark]] = {}
        self._anywhere: set[DecimalMark] = set()
        self._doubtful: dict[int, str] = {}  # a cell that could be read both ways

    def learn(self, columns: Mapping[int, pa.ChunkedArray]) -> None:
        for position, text in columns.items():
            if not self._given and not self._proven.get(position):
                self._learn_column(position, text)
                self._anywhere |= self._proven.get(position, set())

    def _learn_column(self, position: int, text: pa.ChunkedArray) -> None:
        if not (contains(text, b".") or contains(text, b",")):
            return
        cells = text.drop_null()
        if len(marks := marks_of(cells[0].as_py())) == 1:
            self._proven[position] = marks
            return
        if not contains(text, b","):
            cells = cells[:SAMPLE]
        numeric = cells.filter(pc.match_substring_regex(cells, NUMBER_LIKE))
        if 2 * len(numeric) <= len(cells):
            return
        unsettled = pc.match_substring_regex(numeric, r"^[-+]?(\d+|[1-9]\d{0,2}[.,]\d{3})$")
        for cell in numeric.filter(pc.invert(unsettled))[:SAMPLE].to_pylist():
            if len(marks := marks_of(cell)) == 1:
                self._proven[position] = marks
                return
        if _any_match(numeric, r"^\D*[1-9]\d{0,2},\d{3}\D*$"):
            self._doubtful[position] = "1,234"
        elif _any_match(numeric, r"^\D*[1-9]\d{0,2}\.\d{3}\D*$") and self._groups_with_points(numeric):
            self._doubtful[position] = "1.234"

    def _groups_with_points(self, numeric: pa.ChunkedArray) -> bool:
        """Whether 1.234 is as likely to be thousands: between semicolons, or among numbers such as 987."""
        return self._delimiter == ";" or (self.commas_expected and _any_match(numeric, r"^-?\d{3}$"))

    def mark(self, position: int, name: str) -> DecimalMark:
        if self._given:
            return self._given
        file = self._delimiter or "\n"
        column, earlier = file + fold(name), self._earlier
        known = earlier.get(column, frozenset())
        marks = self._proven.get(position) or (known if len(known) == 1 else self._anywhere)
        marks = marks or earlier.get(file, frozenset())
        if position in self._doubtful and len(marks) != 1:
            raise InputError(
                f"The numbers in {name!r} could be fractions or thousands, as in {self._doubtful[position]}. "
                'Set decimal = "," or "." (--decimal).'
            )
        settled = position in self._doubtful or position in self._proven
        if settled and len(earlier) < REMEMBERED_COLUMNS:
            earlier[column] = known.union(marks)
            earlier[file] = earlier.get(file, frozenset()).union(marks)
        return "," if marks == {","} and (self.commas_expected or settled) else "."
