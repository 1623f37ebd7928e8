"""What CSV files and worksheets share: finding the table in a grid of text, and typing its columns."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_high

import pyarrow as pa
import pyarrow.compute as pc

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.connectors.values.cells import MISSING, assemble, clean_text, row_text
from driftkeel.connectors.values.numerals import (
    DecimalMarks,
    contains,
    decimal_commas,
    marks_of,
    plain_numbers,
    respell,
    respell_quantities,
)
from driftkeel.core.errors import InputError

Row = Sequence[str]

UNITS_ROW = "the row holds units, not values"
SAMPLE_ROWS = 60
GROUP = 64
SHORT_COLUMN = 2_000
BLANK = " \t,;"  # a spreadsheet that saves a file twice leaves stray separators behind
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
UNIT = re.compile(r"[(\[].*[)\]]|[^\w\s]+|°?[^\W\d]{1,4}\d?(/\w{1,3})?")
FRACTION = re.compile(r"-?\d*[.,]\d+")
DIGIT = re.compile(r"\d")


def is_blank(row: Row) -> bool:
    return not "".join(row).strip(BLANK)


def _filled(row: Row) -> int:
    return sum(cell.strip(BLANK) not in MISSING for cell in row)


def _is_number(cell: str) -> bool:
    return bool(DIGIT.search(cell) and marks_of(cell.strip()))


def _has_number(row: Row) -> bool:
    return any(map(_is_number, row))


def _names(row: Row) -> int:
    """How many columns the row would name. A merged title names one, and an index needs no name."""
    cells = [cell.strip(BLANK) for cell in row]
    return 1 + sum(cell != left and cell not in MISSING for left, cell in pairwise(cells))


def find_header(rows: Sequence[Row], name: str) -> int:
    """Which of a grid's first rows, none of them blank, names the columns. Titles may come before it."""
    typical = median_high(map(_filled, rows[len(rows) // 2 :][:10]))
    wide = [number for number, row in enumerate(rows) if 2 * _filled(row) > typical and not _is_comment(row)]
    body = next((n for n in wide if _has_number(rows[n]) and _filled(rows[n]) >= min(typical, 3)), None)
    above = [
        number for number in wide if body is not None and number < body and not _has_number(rows[number])
    ]
    header = max(above, key=lambda number: _names(rows[number])) if above else next(iter(wide), 0)
    if _is_data(rows[header], rows[-1]):
        if header and typical == 2 and _names_a_series(rows[header - 1]):
            return header - 1
        raise InputError(
            f"{name} has no header: its first row holds numbers. Add a line that names the columns."
        )
    return header


def _names_a_series(row: Row) -> bool:
    """An unnamed index and one column, which is as empty as a title."""
    return len(row) == 2 and is_blank(row[:1])


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#") and _filled(row) == 1


def _is_data(row: Row, later: Row) -> bool:
    """Numbers are names if they are in order, as years and wavelengths are, or are ids above fractions."""
    numbers = [cell.strip() for cell in row if _is_number(cell)]
    if 2 * len(numbers) <= _filled(row):
        return False
    if not any(map(FRACTION.fullmatch, numbers)) and 2 * sum(map(bool, map(FRACTION.fullmatch, later))) > len(
        numbers
    ):
        return False
    try:
        values = [float(number.replace(",", ".")) for number in numbers]
    except ValueError:
        return True
    ordered = sorted(set(values)) in (values, values[::-1])
    return not ordered or (len(values) < 8 and any(map(FRACTION.fullmatch, numbers)))


def has_units_row(body: Sequence[Row]) -> bool:
    """Whether the first row below the header holds units: short words over numbers, and nothing else."""
    if len(body) < 3 or _has_number(body[0]):
        return False
    numeric = [_has_number(cells) for cells in zip(*body[1:4], strict=False)]
    cells = [(cell.strip(), over_numbers) for cell, over_numbers in zip(body[0], numeric, strict=False)]
    units = [cell for cell, over_numbers in cells if over_numbers and cell not in MISSING | {"-"}]
    others = [cell for cell, over_numbers in cells if not over_numbers and cell.strip("-")]
    return bool(units) and all(map(UNIT.fullmatch, units)) and all(cell[0] in "([" for cell in others)


class Grid:
    """Types the text below one header, block by block."""

    def __init__(self, header: Row, options: ReadOptions, delimiter: str | None) -> None:
        self.names = [name if name.strip(BLANK) else "" for name in header]
        self._options = options
        self.marks = DecimalMarks(options.decimal, delimiter, options.proven_marks)

    def respell(self, columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
        """Each column as numbers, or as clean text in which numbers are spelled plainly."""
        numbers = _plain_columns(columns)
        texts = {
            n: clean_text(column, self._options) for n, column in enumerate(columns) if numbers[n] is None
        }
        if self.marks.commas_expected or any(contains(text, b",") for text in texts.values()):
            self.marks.learn(dict(enumerate(columns)) | texts)
        return [self._respell(n, texts.get(n, column), numbers[n]) for n, column in enumerate(columns)]

    def _respell(
        self, position: int, text: pa.ChunkedArray, numbers: pa.ChunkedArray | None
    ) -> pa.ChunkedArray:
        if numbers is not None and numbers.type != pa.float64():
            return numbers
        mark = self.marks.mark(position, self.names[position])
        if mark == "." and (numbers := numbers or plain_numbers(text)):
            return numbers
        if mark == "," and (numbers := decimal_commas(text)):
            return numbers
        text = respell(text, mark)
        text = respell_quantities(text, mark) if self._options.decimal else text
        return plain_numbers(text) or text

    def table(self, columns: Sequence[pa.ChunkedArray]) -> pa.Table:
        """The respelled columns under their names. One with neither name nor values is left out."""
        kept = [n for n, column in enumerate(columns) if self.names[n] or not _is_empty(column)]
        return assemble([self.names[n] for n in kept], [_booleans(columns[n]) for n in kept], self._options)


def _plain_columns(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray | None]:
    """`plain_numbers` of each. A wide table's short columns share calls, in groups."""
    if len(columns) < GROUP or (rows := len(columns[0])) > SHORT_COLUMN:
        return list(map(plain_numbers, columns))
    results: list[pa.ChunkedArray | None] = []
    for start in range(0, len(columns), GROUP):
        group = columns[start : start + GROUP]
        joined = plain_numbers(pa.chunked_array([chunk for column in group for chunk in column.chunks]))
        results += [
            joined.slice(n * rows, rows) if joined else plain_numbers(text) for n, text in enumerate(group)
        ]
    return results


def _is_empty(column: pa.ChunkedArray) -> bool:
    if column.type != pa.string():
        return bool(column.null_count == len(column))
    return not pc.max(pc.binary_length(pc.ascii_trim(column, BLANK))).as_py()


def _booleans(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string() or column[0].as_py() not in ("true", "false", None):
        return column
    return column.cast(pa.bool_()) if set(column.unique().to_pylist()) <= {"true", "false", None} else column


def without_total(text: pa.Table, origin: Callable[[], str]) -> Batch:
    """Sets aside a last row that sums the others: a label that no other row has, then only numbers."""
    if text.num_rows < 3:
        return Batch(text)
    cells = [(column, cell) for column in text.columns if (cell := (column[-1].as_py() or "").strip())]
    if not cells or not TOTAL.fullmatch(cells[0][1]) or not all(_is_number(cell) for _, cell in cells[1:]):
        return Batch(text)
    if pc.any(pc.match_substring(cells[0][0][:-1], cells[0][1])).as_py():
        return Batch(text)
    total = Reject(origin(), "the row is a total of the rows above", row_text(text, text.num_rows - 1))
    return Batch(text[:-1], [total])
