"""Takes the columns that `drop` names out of rows, before anything keeps them."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pyarrow as pa

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Reject
from driftkeel.connectors.values.cells import tidy
from driftkeel.monitor.settings import StreamSettings, is_within

WITHHELD = "(not kept, because it may hold a dropped column)"


def drop_columns(table: pa.Table, drop: Collection[str]) -> pa.Table:
    if not drop:
        return table
    return table.select([at for at, name in enumerate(table.column_names) if not is_within(name, drop)])


def drop_from_reject(reject: Reject, drop: Collection[str]) -> Reject:
    return replace(reject, text=drop_from_text(reject.text, drop))


def drop_from_text(text: str, drop: Collection[str]) -> str:
    """A JSON object keeps its other plain values. In any other text, nothing tells which cell is whose."""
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
    """Stored rows, which may be from before a column was dropped or a missing-value code was declared."""
    table = drop_columns(table, settings.drop)
    codes = ReadOptions(missing=settings.missing, not_missing=settings.not_missing)
    return tidy(table, codes) if codes.missing else table
