"""Splits delimited text into records, and finds its delimiter."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from driftkeel.connectors import limits
from driftkeel.connectors.formats.grid import SAMPLE_ROWS, is_blank
from driftkeel.connectors.formats.scanning import count_lines
from driftkeel.connectors.formats.text import NOT_UTF8

DELIMITERS = ",;\t|"
LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n|\Z)")
BLANK_LINES = re.compile(rb"[ \t,;\r\n]*[\r\n]")
QUOTED = rb'"(?:[^"]++|"")*+'
SAMPLE_BYTES = 256 * 1024


@dataclass(frozen=True)
class CsvRecord:
    line: int
    end: int  # the offset after its line end
    raw: bytes
    cells: list[str]
    fault: str | None = None


@cache
def _patterns(delimiter: str) -> tuple[re.Pattern[bytes], re.Pattern[bytes], re.Pattern[str]]:
    """A well-formed record, a record cut off inside quotes, and one field."""
    mark = re.escape(delimiter.encode())
    pad = b"" if delimiter == " " else b" *+"
    field = rb'(?:%s%s"%s|(?!%s")[^%s\r\n]*+)' % (pad, QUOTED, pad, pad, mark)
    fields = rb"(?:%s%s)*+" % (field, mark)
    one = rb'(?:%s"((?:[^"]++|"")*+)"%s|([^%s]*+))%s' % (pad, pad, mark, mark)
    return (
        re.compile(fields + field + rb"(?:\r\n?|\n|\Z)"),
        re.compile(fields + pad + QUOTED + rb"\Z"),
        re.compile(one.decode()),
    )


def split_records(
    data: bytes, delimiter: str, line: int, *, final: bool = True, width: int | None = None
) -> Iterator[CsvRecord]:
    """The records of `data`. Unless `final`, it stops before one whose quotes may close in the next block.

    A stray quote costs its own line only: the lines that it would swallow are read as records.
    """
    well_formed, cut_off, _ = _patterns(delimiter)
    start = 0
    while start < len(data):
        if blank := BLANK_LINES.match(data, start):
            start = blank.end()
            yield CsvRecord(line, start, b"", [])
            line += count_lines(blank[0])
            continue
        raw = LINE.match(data, start)[0]  # type: ignore[index]
        fault, lines = None, 1
        if b'"' in raw:
            whole = well_formed.match(data, start)
            if whole and (whole[0] == raw or width in (None, len(_split(whole[0], delimiter)))):
                raw, lines = whole[0], max(count_lines(whole[0]), 1)
            elif not final and len(data) - start < 2 * limits.CELL_BYTES and cut_off.match(data, start):
                return
            elif raw.count(b'"') % 2:
                fault = "a quote is not closed"
        start += len(raw)
        cells = _split(raw, delimiter)
        if not raw.isascii() and raw.decode(errors="replace").encode() != raw:
            fault = NOT_UTF8
        yield CsvRecord(line, start, raw, cells, fault)
        line += lines


def quotes_are_sound(data: bytes, delimiter: str) -> bool:
    """Whether every quote opens a field, closes one, or is doubled within one."""
    inside = rb"[^%s\r\n]" % re.escape(delimiter.encode())
    return bool(re.fullmatch(rb'(?:[^"]*+(?<!%s)%s"(?!%s))*+[^"]*+' % (inside, QUOTED, inside), data))


def _split(raw: bytes, delimiter: str) -> list[str]:
    text = raw.rstrip(b"\r\n").decode(errors="replace")
    if '"' not in text:
        return text.split(delimiter)
    return [
        bare or quoted.replace('""', '"')
        for quoted, bare in _patterns(delimiter)[2].findall(text + delimiter)
    ]


def sample_records(head: bytes, delimiter: str, line: int) -> list[CsvRecord]:
    """The first records that are not blank."""
    sample: list[CsvRecord] = []
    for record in islice(
        (r for r in split_records(head, delimiter, line) if not is_blank(r.cells)), SAMPLE_ROWS
    ):
        sample.append(record)
        if len(record.raw) * len(sample) > SAMPLE_BYTES and len(sample) > 5:
            break
    return sample


def find_delimiter(head: bytes) -> str:
    """The delimiter that splits the most records into the same number of fields."""
    present = [delimiter for delimiter in DELIMITERS if delimiter.encode() in head[:SAMPLE_BYTES]]
    if present in ([], [","]):
        return ","
    scores = {delimiter: _consistency(sample_records(head, delimiter, 1)) for delimiter in present}
    best = max(scores, key=lambda delimiter: scores[delimiter])
    return best if scores[best][0] else ","


def _consistency(records: list[CsvRecord]) -> tuple[int, int]:
    """How many records share the commonest width above one, and that width."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1 and not record.fault)
    width, rows = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return (rows, width) if 2 * rows > len(records) or rows > 1 else (0, 0)
