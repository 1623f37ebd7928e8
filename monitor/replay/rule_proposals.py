"""Rules that a sample keeps with room to spare, for a config to offer as comments."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from driftkeel.core.columns.kinds import IDENTIFIER
from driftkeel.core.columns.values import Column, as_finite, as_text
from driftkeel.core.names import find
from driftkeel.core.report import StreamReport
from driftkeel.monitor.settings import StreamSettings

MOST_ALLOWED = 12
FEWEST_EACH = 20  # rows of each category, so that no rare or personal value is quoted


def propose_rules(
    table: pa.Table, report: StreamReport, settings: StreamSettings
) -> Iterator[dict[str, Any]]:
    for name, kind in report.columns.items():
        if name not in table.column_names or find(name, [settings.target or ""]):
            continue
        column, limits = table[name], dict[str, Any]()
        if kind == "numeric":
            limits = _range(column)
        elif kind == "categorical":
            limits = _allowed(column)
        elif report.ignored.get(name) == IDENTIFIER.reason or find(name, [settings.id or ""]):
            limits = {"unique": True} if len(as_text(column).unique()) == len(column) else {}
        if kind != "ignored" and (missing := _missing(column)) < 0.5:
            limits["max_missing"] = missing
        if limits:
            yield {"column": name} | limits
    if not isinstance(settings.window, int) and (rows := report.rows // report.windows // 10):
        yield {"figure": "rows", "min": _round(rows, up=False)}


def _range(column: Column) -> dict[str, Any]:
    """Half the range more on either side, but a column without negative values stays so."""
    numbers = as_finite(column)
    low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    if not 0 < (room := high / 2 - low / 2) < 1e300:
        return {}
    low, high = max(low - room, 0) if low >= 0 else low - room, 1 if low >= 0 and high <= 1 else high + room
    return {"min": _round(low, up=False), "max": _round(high, up=True)}


def _allowed(column: Column) -> dict[str, Any]:
    values, counts = as_text(column).drop_null().value_counts().flatten()
    common = 1 < len(values) <= MOST_ALLOWED and counts.to_numpy().min() >= FEWEST_EACH
    return {"allowed": sorted(values.to_pylist())} if common else {}


def _missing(column: Column) -> float:
    share: float = as_text(column).null_count / len(column)
    return math.ceil(200 * share + 1) / 100


def _round(value: float, up: bool) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(abs(value))) - 1) if abs(value) > 1e-300 else 1.0
    rounded = float(f"{(math.ceil if up else math.floor)(value / step) * step:.3g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded
