"""Chooses the reader for a format, and resumes it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import pyarrow as pa

from driftkeel.connectors.formats.columns import read_typed
from driftkeel.connectors.formats.text import Mark, Text
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Position
from driftkeel.core.errors import InputError

Format = Literal["CSV", "JSON", "JSON Lines", "Parquet", "Arrow", "Excel"]
TEXT_FORMATS = ("CSV", "JSON", "JSON Lines")


@dataclass(frozen=True)
class ReadScope:
    """Which part of a stream to read."""

    resume: Position = field(default_factory=dict)  # what follows the batch that had this position
    growing: bool = False  # not a last line that has no line end
    row_group: int | None = None  # of Parquet
    edit: Callable[[pa.Table, int], pa.Table] | None = (
        None  # takes Parquet's rows, and the first one's number
    )


def read(
    stream: pa.NativeFile, form: Format, name: str, options: ReadOptions, part: ReadScope
) -> Iterator[Batch]:
    try:
        yield from _read(stream, form, name, options, part)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) or "AWS Error" in str(error):
            raise
        raise damaged(name, form, error) from None


def damaged(name: str, form: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged, cut short or not {form}: {str(error).partition(chr(10))[0][:200]}")


def _read(
    stream: pa.NativeFile, form: Format, name: str, options: ReadOptions, part: ReadScope
) -> Iterator[Batch]:
    resume, growing = part.resume, part.growing
    mark = Mark(**resume) if "offset" in resume else None
    if form == "CSV":
        from driftkeel.connectors.formats.csv import read_csv

        return read_csv(Text(stream, name, options.encoding, growing=growing), options, mark)
    if form in TEXT_FORMATS:
        from driftkeel.connectors.formats import json

        text = Text(stream, name, options.encoding, growing=growing)
        if mark or json.is_lines(text, expected=form == "JSON Lines"):
            batches = json.read_lines(text, options, mark)
            # A position in rows is from when the file's only line passed for a document.
            return _after(batches, resume) if "rows" in resume else batches
        return _after(json.read_document(text, options), resume)
    if form == "Excel":
        from driftkeel.connectors.formats.excel import read_excel

        return _after(read_excel(stream, name, options), resume)
    if form == "Arrow":
        from driftkeel.connectors.formats.arrow import read_arrow

        return _after(_typed(read_arrow(stream), name, options, part), resume)
    from driftkeel.connectors.formats.parquet import read_parquet

    return _after(_typed(read_parquet(stream, part.row_group), name, options, part), resume)


def _typed(tables: Iterable[pa.Table], name: str, options: ReadOptions, part: ReadScope) -> Iterator[Batch]:
    before = 0
    for table in tables:
        rows = part.edit(table, before) if part.edit else table
        yield read_typed(rows, options, partial(_row_origin, name, before))
        before += table.num_rows


def _row_origin(name: str, before: int, row: int) -> str:
    return f"{name}, row {before + row + 1}"


def _after(batches: Iterable[Batch], resume: Position) -> Iterator[Batch]:
    """Resumes a format that cannot be entered midway, by dropping what was delivered before."""
    rows = rejects = 0
    for batch in batches:
        table = batch.table.slice(min(max(resume.get("rows", 0) - rows, 0), batch.table.num_rows))
        unseen = batch.rejects[max(resume.get("rejects", 0) - rejects, 0) :]
        rows, rejects = rows + batch.table.num_rows, rejects + len(batch.rejects)
        if table.num_rows or unseen:
            yield Batch(table, unseen, {"rows": rows, "rejects": rejects})
