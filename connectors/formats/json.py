"""Reads JSON Lines and JSON documents."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any

from driftkeel.connectors import limits
from driftkeel.connectors.formats.columns import read_typed
from driftkeel.connectors.formats.flat_json import parse_flat
from driftkeel.connectors.formats.json_value import DECODER, parse
from driftkeel.connectors.formats.records import read_records
from driftkeel.connectors.formats.text import Mark, Text
from driftkeel.connectors.logs.entries import find_entry
from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.errors import InputError, LimitError

WRAPPERS = ("rows", "records", "data", "instances")
# These describe the document, not its records.
PAGING = {"schema", "meta", "links", "page", "pages", "per_page", "next", "previous", "has_more"}
DOCUMENT_ROWS = 16_384
ARRAY_BYTES = 2 * limits.MIB
TRIES = 4
FIRST_KEY = re.compile(rb'\s*\[\s*(\{\s*"[^"]{0,100}")')
ONE_LINE_OBJECT = re.compile(rb"(?:\A|[\r\n])\{[^\r\n]*\}[ \t,]*(?:[\r\n]|\Z)")
DOCUMENT_START = re.compile(rb"\s*(\[|\{[ \t]*[\r\n]|\{[^\r\n]*[\[,][ \t]*[\r\n]+[ \t])")


def rows_of(document: Any) -> list[Any]:
    """The records in a document: an array of them, one of them, or a layout that pandas writes."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if not document or find_entry(document):
        return [document]
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(rows, list):
        keys = list(map(str, names))
        return [dict(zip(keys, row, strict=True)) if _is_list(row, len(keys)) else row for row in rows]
    for key in WRAPPERS:
        rows = document.get(key)
        if isinstance(rows, list) and (isinstance(rows[0], dict) if rows else len(document) == 1):
            return _with_fields(
                rows, {name: document[name] for name in document if name != key and name not in PAGING}
            )
    return _rows_of_columns(document) or [document]


def _with_fields(rows: list[Any], fields: dict[str, Any]) -> list[Any]:
    """Fields beside the records hold for each, as `document.<name>` where it has that name too."""
    if not fields:
        return rows
    limits.check_repeated(fields, len(rows))
    return [
        {f"document.{name}" if name in row else name: value for name, value in fields.items()} | row
        if isinstance(row, dict)
        else row
        for row in rows
    ]


def _is_list(value: object, length: int) -> bool:
    return isinstance(value, list) and len(value) == length


def _rows_of_columns(document: dict[str, Any]) -> list[Any] | None:
    columns = list(document.values())
    first = columns[0]
    if isinstance(first, list) and all(_is_list(column, len(first)) for column in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if not all(isinstance(column, dict) and column.keys() == first.keys() for column in columns):
        return None
    if all(map(str.isdecimal, first)):
        return [{name: column[index] for name, column in document.items()} for index in first]
    return columns if all(map(str.isdecimal, document)) else None


def is_lines(text: Text, *, expected: bool) -> bool:
    """Whether the text has a record on each line, whatever its name or media type lead one to expect."""
    if DOCUMENT_START.match(text.head):
        return False
    first = ONE_LINE_OBJECT.search(text.head, 0, limits.MIB)
    return expected or bool(first and text.head[first.end() :].lstrip().startswith(b"{"))


def read_document(text: Text, options: ReadOptions) -> Iterator[Batch]:
    before = 0
    for rows in _document_rows(text):
        for start in range(0, len(rows), DOCUMENT_ROWS):
            origin = partial(_record_origin, text.name, before + start)
            yield read_records(rows[start : start + DOCUMENT_ROWS], options, origin)
        before += len(rows)


def _record_origin(name: str, before: int, row: int) -> str:
    return f"{name}, record {before + row + 1}"


def _document_rows(text: Text) -> Iterator[list[Any]]:
    """An array is parsed a block at a time, and any other document whole."""
    is_array = text.head.lstrip().startswith(b"[")
    pending, lines_before = b"", 0
    for chunk in text.chunks(text.start.offset):
        if is_array and len(pending) >= ARRAY_BYTES:
            rows, used = _leading_elements(pending)
            if used:
                yield rows
                pending, lines_before = b"[" + pending[used:], lines_before + pending.count(b"\n", 0, used)
            elif len(pending) > limits.LINE_BYTES:
                raise LimitError(
                    f"{text.name} is not a valid array of objects after line {lines_before + 1}, "
                    f"or one is longer than the limit of {limits.LINE_BYTES // limits.MIB} MiB."
                )
        pending += chunk
        limits.check_bytes(len(pending), limits.BODY_BYTES, f"{text.name}, one JSON object rather than many,")
    if pending.strip():
        yield _parse_document(pending, text.name, lines_before)


def _leading_elements(array: bytes) -> tuple[list[Any], int]:
    """The whole elements at the start of an array that is cut short, and the bytes up to the next one.

    What precedes a comma parses as an array only if the comma is between two elements. The likeliest
    commas are those followed by the same first key as the first element.
    """
    opening = FIRST_KEY.match(array)
    for following in ([re.escape(opening[1])] if opening else []) + [rb"\{"]:
        commas = re.compile(rb"\}\s*,(?=\s*%s)" % following).finditer(array, len(array) // 2)
        for comma in reversed(deque(commas, TRIES)):
            with suppress(InputError):
                return parse(array[: comma.end() - 1] + b"]"), comma.end()
    return [], 0


def _parse_document(data: bytes, name: str, lines_before: int) -> list[Any]:
    """The records of one document, or of several in a row, as jq prints them."""
    with suppress(ValueError, RecursionError):
        return [row for document in DECODER.decode_lines(data) for row in rows_of(document)]
    try:
        return rows_of(parse(b"\n" * lines_before + data))
    except InputError as error:
        raise type(error)(f"{name}: {error}.") from None


def read_lines(text: Text, options: ReadOptions, resume: Mark | None = None) -> Iterator[Batch]:
    return text.batches(partial(_parse_lines, text.name, options), resume or text.start)


def _parse_lines(name: str, options: ReadOptions, data: bytes, first: int, _final: bool) -> tuple[Batch, int]:
    # `readlines` is four times as fast, but knows only line feeds.
    if (table := parse_flat(data.splitlines() if b"\r" in data else BytesIO(data).readlines())) is not None:
        return read_typed(table, options, lambda row: f"{name}, line {first + row}"), len(data)
    lines, rejects = [] if data.isspace() else data.splitlines(), []
    try:
        records = list(map(DECODER.decode, lines))
        numbers: range | list[int] = range(first, first + len(lines))
    except (ValueError, RecursionError):
        records, numbers = [], []
        for number, line in enumerate(lines, first):
            try:
                if line.strip():
                    records.append(parse(line.rstrip(b", \t")))
                    numbers.append(number)
            except InputError as error:
                rejects.append(
                    Reject(f"{name}, line {number}", str(error), line.decode(errors="backslashreplace"))
                )
    batch = read_records(records, options, lambda row: f"{name}, line {numbers[row]}")
    return Batch(batch.table, rejects + batch.rejects), len(data)
