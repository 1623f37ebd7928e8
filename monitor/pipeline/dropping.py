"""Applies the `drop` and `missing` settings to rows. Dropped columns go before anything is stored."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pyarrow as pa

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Reject
from driftkeel.connectors.values.cells import tidy
from driftkeel.connectors.values.numerals import PLAIN, marks_of, plain_numbers
from driftkeel.monitor.pipeline.rare_columns import without_rare
from driftkeel.monitor.settings import StreamSettings, is_within

WITHHELD = "(not kept, because it may hold a dropped column)"


def drop_columns(table: pa.Table, drop: Collection[str]) -> pa.Table:
    if not drop:
        return table
    kept = table.select([at for at, name in enumerate(table.column_names) if not is_within(name, drop)])
    return without_rare(kept, lambda name: is_within(name, drop))


def drop_from_reject(reject: Reject, drop: Collection[str]) -> Reject:
    return replace(reject, text=drop_from_text(reject.text, drop))


def drop_from_text(text: str, drop: Collection[str]) -> str:
    """A rejected row's text without the dropped columns. Text that is no JSON object is withheld whole."""
    if not (drop and text):
        return text
    if (record := read_record(text)) is None:
        return WITHHELD
    kept = {
        name: WITHHELD if isinstance(value, dict | list) else value
        for name, value in record.items()
        if not is_within(name, drop)
    }
    return json.dumps(kept, ensure_ascii=False)


def read_record(text: str) -> dict[str, Any] | None:
    """A rejected row's cells, if its text is a JSON object."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def as_configured(table: pa.Table, settings: StreamSettings) -> pa.Table:
    """Stored rows as the analysis sees them: without dropped columns, and with nulls for `missing` codes."""
    return without_codes(drop_columns(table, settings.drop), settings)


def without_codes(table: pa.Table, options: ReadOptions) -> pa.Table:
    """With nulls for the `missing` codes. A column that only a code made text is numbers again."""
    if not (options.missing and table.num_columns):
        return table
    clean = tidy(table, ReadOptions(missing=options.missing, not_missing=options.not_missing))
    if clean.shape != table.shape:
        return clean
    for at, (before, column) in enumerate(zip(table.columns, clean.columns, strict=True)):
        if column.type == pa.string() and column.null_count > before.null_count:
            clean = clean.set_column(at, clean.column_names[at], plain_numbers(column) or column)
    return clean


def keeping_codes(settings: StreamSettings) -> StreamSettings:
    """Settings for reading rows to store. These keep their `missing` codes, so the setting can be undone.

    A code such as "-9,9" still applies at once, because reading would respell it.
    """
    respelled = (code for code in settings.missing if isinstance(code, str) and not PLAIN.fullmatch(code))
    return settings.model_copy(update={"missing": tuple(filter(marks_of, respelled))})
