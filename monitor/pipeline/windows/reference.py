"""Cuts training data into windows, so that it can be a stream's baseline."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pyarrow as pa

from driftkeel.connectors.values.times import event_times, settle
from driftkeel.core.columns.kinds import understand
from driftkeel.core.columns.values import Column, as_finite, as_text, holds_numbers
from driftkeel.core.detection.baseline import WARM_UP
from driftkeel.core.errors import InputError
from driftkeel.core.names import find
from driftkeel.core.window import Window
from driftkeel.monitor.settings import StreamSettings

MOST_WINDOWS = 512
FEWEST_ROWS = 80


def reference_windows(table: pa.Table, settings: StreamSettings) -> list[Window]:
    """Windows of about the stream's size, in time order where the table has event times."""
    check_size(table)
    table, times = in_time_order(table, settings)
    if np.isnan(times).all() and is_arranged(table, settings.target):
        table = table.take(np.random.default_rng(settings.seed).permutation(table.num_rows))
    cuts = _cuts(times, settings)
    spans = [
        None if np.isnan(time) else float(time)
        for time in times[np.stack([cuts[:-1], cuts[1:] - 1], 1).ravel()]
    ]
    return [
        Window(number, int(first), table[first:end], spans[2 * number], spans[2 * number + 1])
        for number, (first, end) in enumerate(pairwise(cuts))
    ]


def check_size(table: pa.Table) -> None:
    if table.num_rows < FEWEST_ROWS:
        raise InputError(f"reference: it has {table.num_rows} rows, and needs at least {FEWEST_ROWS}.")


def in_time_order(table: pa.Table, settings: StreamSettings) -> tuple[pa.Table, np.ndarray]:
    """The rows and their event times, which are NaN where there are none."""
    if not (settings.time and all(find(name, table.column_names) for name in settings.time)):
        return table, np.full(table.num_rows, np.nan)
    times = event_times(table, settings.time, settle(table, settings.time, settings))
    order = np.argsort(times, kind="stable")
    return table.take(order), times[order]


def check_reference(table: pa.Table, settings: StreamSettings, columns: Collection[str]) -> None:
    """Refuse training data that is too small, or that is of another stream than the one with `columns`."""
    reference_windows(table, settings)
    if columns and not any(find(name, table.column_names) for name in columns):
        raise InputError("reference: it has none of the stream's columns.")


def _cuts(times: np.ndarray, settings: StreamSettings) -> np.ndarray:
    rows, window = len(times), settings.window
    if not isinstance(window, int) and not np.isnan(times).any():
        changes = np.flatnonzero(np.diff(times // window.total_seconds())) + 1
        if len(changes) >= WARM_UP:
            return np.array([0, *changes, rows])[-MOST_WINDOWS - 1 :]
    # A small table is cut finer than the stream: a baseline needs windows more than it needs large ones.
    count = rows // (window if isinstance(window, int) else 500)
    count = min(max(count, min(rows // 50, 4 * WARM_UP), WARM_UP), MOST_WINDOWS)
    return np.linspace(0, rows, count + 1).astype(np.int64)


def is_arranged(table: pa.Table, target: str | None) -> bool:
    """Training files are often sorted by the target or a feature. Their order then says nothing about how a
    stream varies."""
    name = target and find(target, table.column_names)
    ordered = (n for n in table.column_names if holds_numbers(table[n].type) and _sorted(table[n]))
    return bool(name and _grouped(table[name])) or any(
        understand(n, table[n]).kind != "ignored" for n in ordered
    )


def _sorted(column: Column) -> bool:
    numbers = as_finite(column)
    numbers = numbers[~np.isnan(numbers)]
    return bool((numbers[1:] > numbers[:-1]).any() != (numbers[1:] < numbers[:-1]).any())


def _grouped(column: Column) -> bool:
    codes = as_text(column).dictionary_encode(null_encoding="encode").indices.to_numpy()
    shares = np.bincount(codes) / len(codes)
    return bool(np.mean(codes[1:] != codes[:-1]) < 0.02 * (1 - shares @ shares))
