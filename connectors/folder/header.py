"""Gives a CSV log its header back, where rotation has left it without one."""

from contextlib import suppress
from statistics import mode

from msgspec.structs import replace

from driftkeel.connectors import limits
from driftkeel.connectors.files import SIGNATURES
from driftkeel.connectors.folder.snapshot import FileSnapshot
from driftkeel.connectors.folder.version import FileVersion
from driftkeel.connectors.formats.dialect import CsvRecord, find_delimiter, sample_records
from driftkeel.connectors.formats.grid import find_header
from driftkeel.connectors.locations import format_of
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.values.numerals import marks_of
from driftkeel.core.errors import InputError
from driftkeel.core.names import fold

SAMPLE_BYTES = 16 * 1024


def is_csv(snapshot: FileSnapshot, version: FileVersion) -> bool:
    if form := format_of(version.suffix):
        return form == "CSV"
    start = snapshot.start(16)
    return not start.lstrip().startswith((b"{", b"[", *SIGNATURES))


def with_header(
    snapshot: FileSnapshot, version: FileVersion, earlier: bytes, options: ReadOptions, *, settled: bool
) -> FileVersion:
    """The version with its `padding` and `header` set. A file without a header gets `earlier`, that of its
    log."""
    with suppress(InputError):  # reading the file will say what is wrong
        padding = version.padding if version.resume else _padding(snapshot, version)
        version = replace(version, padding=padding, header=b"", headless=False)
        if not is_csv(snapshot, version) or b"\0" in (lines := _first_lines(snapshot, version.padding)):
            return version
        if earlier and _lacks(earlier, lines, options, settled=settled):
            return replace(version, header=earlier, headless=True)
        if records := _records(lines, lines, options):
            header = records[find_header([record.cells for record in records], snapshot.file.name)]
            return replace(version, header=header.raw)
    return version


def _padding(snapshot: FileSnapshot, version: FileVersion) -> int:
    """How many null bytes precede the text. A log that is truncated while open without O_APPEND has them."""
    if format_of(version.suffix) not in ("CSV", "JSON Lines", "JSON", None) or snapshot.start(4) != bytes(4):
        return 0
    offset = 0
    while (block := snapshot.decompressed.read(limits.MIB, offset)) and not block.lstrip(b"\0"):
        offset += len(block)
    return offset + len(block) - len(block.lstrip(b"\0"))


def _first_lines(snapshot: FileSnapshot, padding: int) -> bytes:
    for length in SAMPLE_BYTES, limits.MIB, limits.LINE_BYTES:
        start = snapshot.decompressed.read(length, padding) if padding else snapshot.start(length)
        if len(start) < length or start.count(b"\n") > 5:
            break
    return start[: start.rfind(b"\n") + 1] or start


def _records(lines: bytes, evidence: bytes, options: ReadOptions) -> list[CsvRecord]:
    return sample_records(lines, options.delimiter or find_delimiter(evidence), 1)


def _lacks(header: bytes, lines: bytes, options: ReadOptions, *, settled: bool) -> bool:
    """Whether the lines are rows of that header's width, with no header of their own."""
    if lines.startswith(header):
        return False
    first, *records = _records(header + lines, header + lines, options)
    names = set(map(fold, first.cells))
    if not records or mode(len(record.cells) for record in reversed(records)) != len(first.cells):
        return False
    if any(2 * len(names & set(map(fold, record.cells))) >= len(names) for record in records):
        return False
    numeric = [_has_number(record) for record in records if len(record.cells) == len(first.cells)]
    return numeric[0] or (not any(numeric) and (settled or len(numeric) > 1))


def _has_number(record: CsvRecord) -> bool:
    return any(any(map(str.isdigit, cell)) and marks_of(cell.strip()) for cell in record.cells)
