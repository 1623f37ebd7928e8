"""Reads delimited text. Well-formed blocks go through Arrow's parser, and the others record by record."""

import re
from collections.abc import Iterator
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from driftkeel.connectors import limits
from driftkeel.connectors.formats.columns import unpack
from driftkeel.connectors.formats.dialect import (
    CsvRecord,
    find_delimiter,
    quotes_are_sound,
    sample_records,
    split_records,
)
from driftkeel.connectors.formats.grid import (
    UNITS_ROW,
    Grid,
    find_header,
    has_units_row,
    is_blank,
    without_total,
)
from driftkeel.connectors.formats.scanning import count_lines, has_text, stripped_length
from driftkeel.connectors.formats.text import Mark, Text
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.connectors.values.cells import screen

SEP_LINE = re.compile(rb'"?sep=([ -~\t])"?[\r\n]', re.IGNORECASE)
EVIDENCE_BYTES = 64 * 1024


def read_csv(text: Text, options: ReadOptions, resume: Mark | None = None) -> Iterator[Batch]:
    declared = SEP_LINE.match(text.head)
    delimiter = options.delimiter or (declared[1].decode() if declared else find_delimiter(text.head))
    sample = sample_records(text.head, delimiter, 1)[bool(declared) :]
    if not sample:
        return
    limits.check_columns(max(len(record.cells) for record in sample[:2]))
    header, *body = sample[find_header([record.cells for record in sample], text.name) :]
    if text.growing and not body:  # it may yet turn out to be a title
        return
    reader = _Reader(text.name, delimiter, header, body, options)
    if resume:
        reader.learn(text.head[header.end :])
    start = Mark(text.start.offset + header.end, header.line + count_lines(header.raw))
    yield from text.batches(reader.parse, resume or start)


class _Reader:
    def __init__(
        self, name: str, delimiter: str, header: CsvRecord, body: list[CsvRecord], options: ReadOptions
    ) -> None:
        self._name = name
        self._options = options
        self._delimiter = delimiter
        self._header = header
        self._skipped = int(_has_row_names(header, body))
        self._width = len(header.cells) + self._skipped
        self._grid = Grid(header.cells, options, delimiter)
        self._needed = self._skipped + max(
            (n + 1 for n, name in enumerate(self._grid.names) if name), default=1
        )
        self._units_line = body[0].line if has_units_row([record.cells for record in body[:4]]) else 0
        self._fields = [str(position) for position in range(self._width)]

    def learn(self, earlier: bytes) -> None:
        """Recall how the file spells its numbers, from rows that were read before."""
        text, *_ = self._split(
            earlier[:EVIDENCE_BYTES].rpartition(b"\n")[0], self._header.line + 1, final=True
        )
        if text.num_rows:
            self._grid.marks.learn(dict(enumerate(text.columns[self._skipped :])))

    def parse(self, data: bytes, line: int, final: bool) -> tuple[Batch, int]:
        text = None if line <= self._units_line else self._parse_well_formed(data)
        if text is None or screen(text, str).rejects:
            text, lines, rejects, used = self._split(data, line, final=final)
            screened = screen(text, lambda row: self._origin(lines[row]))
            text, rejects = screened.table, rejects + screened.rejects
        else:
            rejects, used = [], len(data)
        kept = without_total(
            _without_blank_rows(text),
            lambda: self._origin(line + count_lines(data[:used].rstrip(b"\r\n\t ,;"))),
        )
        rejects += kept.rejects
        if not kept.table.num_rows:
            return Batch(pa.table({}), rejects), used
        table = self._grid.table(self._grid.respell(kept.table.columns[self._skipped :]))
        batch = unpack(table, self._options, lambda row: f"{self._name}, row {row + 1} from line {line}")
        return Batch(batch.table, rejects + batch.rejects), used

    def _origin(self, line: int) -> str:
        return f"{self._name}, line {line}"

    def _parse_well_formed(self, data: bytes) -> pa.Table | None:
        """The block as columns of text, if it holds only well-formed records of the right width."""
        end, quoted = stripped_length(data, b"\r\n"), b'"' in data
        if has_text(data, self._header.raw) or (quoted and self._has_doubtful_quotes(data, end)):
            return None
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=self._fields),
                csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(self._fields, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if quoted and table.num_rows != count_lines(data, end) + 1:  # a stray quote may have swallowed lines
            return table if quotes_are_sound(data[:end], self._delimiter) else None
        return table

    def _has_doubtful_quotes(self, data: bytes, end: int) -> bool:
        """Arrow takes a quote after a space for text, and one that is open at the end for closed."""
        last_line = data[data.rfind(b"\n", 0, end) + 1 : end].rpartition(b"\r")[2]
        return has_text(data, self._delimiter.encode() + b' "') or last_line.count(b'"') % 2 == 1

    def _split(self, data: bytes, line: int, *, final: bool) -> tuple[pa.Table, list[int], list[Reject], int]:
        rows, lines, rejects, used = [], [], [], 0
        for record in split_records(data, self._delimiter, line, final=final, width=self._width):
            used = record.end
            if is_blank(record.cells) or record.cells == self._header.cells:
                continue
            if fault := self._fault(record):
                text = record.raw.rstrip(b"\r\n").decode(errors="backslashreplace")
                rejects.append(Reject(self._origin(record.line), fault, text))
            else:
                rows.append(record.cells + [""] * (self._width - len(record.cells)))
                lines.append(record.line)
        columns = [pa.array([row[n] or None for row in rows], pa.string()) for n in range(self._width)]
        return pa.Table.from_arrays(columns, self._fields), lines, rejects, used

    def _fault(self, record: CsvRecord) -> str | None:
        found = len(record.cells)
        if record.line == self._units_line:
            return UNITS_ROW
        if record.fault or found == self._width:
            return record.fault
        if found < self._needed or not is_blank(record.cells[self._width :]):
            return f"expected {self._width} fields, found {found}"
        return None


def _has_row_names(header: CsvRecord, body: list[CsvRecord]) -> bool:
    """R writes a quoted, distinct name before each row, and none in the header."""
    named = [
        record for record in body if len(record.cells) == len(header.cells) + 1 and record.raw[:1] == b'"'
    ]
    distinct = {record.cells[0] for record in named}
    return 2 * len(distinct) > max(len(body), 2) and any(record.cells[-1].strip() for record in named)


def _without_blank_rows(text: pa.Table) -> pa.Table:
    if text.num_columns > 1 and any(not column.null_count for column in text.columns[:-1] or text.columns):
        return text
    filled = reduce(
        pc.or_, (pc.match_substring_regex(column, r"[^\s,;]").fill_null(False) for column in text.columns)
    )
    return text.filter(filled)
