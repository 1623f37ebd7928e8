"""Reads the table in a workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from driftkeel.connectors import limits
from driftkeel.connectors.formats.columns import unpack
from driftkeel.connectors.formats.grid import (
    SAMPLE_ROWS,
    UNITS_ROW,
    Grid,
    find_header,
    has_units_row,
    is_blank,
    without_total,
)
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.connectors.values.cells import Origin, spell
from driftkeel.connectors.values.numerals import EXACT_INTEGERS, plain_numbers
from driftkeel.core.errors import InputError
from driftkeel.core.names import require

FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^<>/]*>')


def read_excel(stream: pa.NativeFile, name: str, options: ReadOptions) -> Iterator[Batch]:
    data = stream.read(limits.DECODED_BYTES + 1)
    limits.check_bytes(len(data), limits.DECODED_BYTES, name)
    try:
        _check_size(data, name)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), name, options.sheet)
        rows = sheet.to_python() if sheet else []
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}.") from None
    if sheet and sheet.start:
        filled = {
            n: row
            for n, row in enumerate(rows, sheet.start[0] + 1)
            if not all(isinstance(cell, str) for cell in row) or not is_blank(_spell_row(row))
        }
        if filled:
            yield _read_rows(filled, f"{name}, sheet {sheet.name}", options)


def _check_size(data: bytes, name: str) -> None:
    """A sheet is loaded as a full rectangle, so two far corners of a tiny file could exhaust memory."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(
            sum(part.file_size for part in archive.infolist()), limits.DECODED_BYTES, f"{name}, unzipped,"
        )
        for part in archive.namelist():
            if "worksheets/" in part and part.endswith(".xml"):
                letters, last_row = set(), 0
                for cell in FILLED_CELL.finditer(archive.read(part)):
                    letters.add(cell[1])
                    last_row = max(last_row, int(cell[2]))
                limits.check_shape(last_row, max(map(_column_number, letters), default=0))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(workbook: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet | None:
    """The sheet asked for, or else the one that holds far more than any other."""
    if wanted is not None:
        return workbook.get_sheet_by_name(
            require(wanted, workbook.sheet_names, "sheet", "sheet"), load_merged_cells=False
        )
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
    if largest is None or not largest.height:
        return None
    rivals = [
        sheet.name
        for sheet in sheets
        if sheet.height > 1
        and (sheet.width == largest.width or 4 * sheet.height * sheet.width > largest.height * largest.width)
    ]
    if len(rivals) > 1:
        raise InputError(f"{name} has several tables. Set sheet (--sheet) to one of: {', '.join(rivals)}")
    return largest


def _spell(value: Any) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS:
        value = int(value)
    return spell(value) or ""


def _spell_row(row: Sequence[Any]) -> list[str]:
    return list(map(_spell, row))


def _read_rows(rows: dict[int, list[Any]], name: str, options: ReadOptions) -> Batch:
    numbers = list(rows)
    sample = [_spell_row(rows[number]) for number in numbers[:SAMPLE_ROWS]]
    header = find_header(sample, name)
    numbers, rejects = numbers[header + 1 :], []
    if has_units_row(sample[header + 1 :]):
        origin = f"{name}, row {numbers.pop(0)}"
        rejects.append(Reject(origin, UNITS_ROW, ",".join(sample[header + 1])))
    if not numbers:
        return Batch(pa.table({}), rejects)
    batch = _read_body(
        sample[header],
        [rows[number] for number in numbers],
        options,
        lambda row: f"{name}, row {numbers[row]}",
    )
    return Batch(batch.table, rejects + batch.rejects)


def _read_body(header: list[str], rows: list[list[Any]], options: ReadOptions, origin: Origin) -> Batch:
    cells = list(zip(*rows, strict=True))
    text = pa.table({str(n): _text(map(_spell, column)) for n, column in enumerate(cells)})
    kept = without_total(text, lambda: origin(len(rows) - 1))
    grid = Grid(header, options, None)
    # Only cells stored as text can hold a decimal comma or a separator of thousands.
    typed_in = [
        _text(cell if isinstance(cell, str) else "" for cell in column[: kept.table.num_rows])
        for column in cells
    ]
    columns = map(_overlay, typed_in, grid.respell(typed_in), kept.table.columns)
    batch = unpack(grid.table(list(columns)), options, origin)
    return Batch(batch.table, kept.rejects + batch.rejects)


def _text(cells: Iterator[str]) -> pa.ChunkedArray:
    return pa.chunked_array([[cell or None for cell in cells]], pa.string())


def _overlay(typed_in: pa.ChunkedArray, respelled: pa.ChunkedArray, text: pa.ChunkedArray) -> pa.ChunkedArray:
    merged = pc.if_else(typed_in.is_valid(), respelled.cast(pa.string()), text)
    return plain_numbers(merged) or merged
