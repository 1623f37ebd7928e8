"""The rows to replay: files, or what Python holds. Both can be read more than once."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from driftkeel.connectors import files
from driftkeel.connectors.frames import river_batches, to_batch
from driftkeel.connectors.source import Batch
from driftkeel.connectors.values.times import event_times, is_settled, settle
from driftkeel.core.arrays import Floats
from driftkeel.core.errors import InputError
from driftkeel.core.names import require
from driftkeel.monitor.progress import Progress
from driftkeel.monitor.settings import StreamSettings

HELD_BATCHES = 2
BATCH_CELLS = 2_000_000


class Files:
    """The first batches are kept, so that a look at the start costs nothing and a small file is read once."""

    def __init__(self, paths: Sequence[str], settings: StreamSettings) -> None:
        self.paths, self._settings = paths, settings
        self.files = files.locate(paths)
        self.rows = files.count_rows(paths)
        self._rest: Iterator[Batch] | None = files.read_batches(paths, settings)
        self._head = list(islice(self._rest, HELD_BATCHES))
        # Only JSON can gain a column within one file.
        self.keeps_columns = len(self.files) == 1 and self.files[0].format in ("Parquet", "CSV")

    def __iter__(self) -> Iterator[Batch]:
        yield from self._head
        if len(self._head) == HELD_BATCHES:
            rest, self._rest = self._rest, None
            yield from rest or islice(files.read_batches(self.paths, self._settings), HELD_BATCHES, None)


class InMemory:
    keeps_columns = False

    def __init__(self, data: Any, settings: StreamSettings) -> None:
        self._batches = list(to_batches(data, settings))
        self.rows = sum(batch.table.num_rows for batch in self._batches)
        if not self._batches:
            raise InputError("There are no rows to replay.")

    def __iter__(self) -> Iterator[Batch]:
        return iter(self._batches)


@dataclass
class Feed:
    """An input as the pipeline takes it: with progress shown, and a misspelt column reported at its end."""

    source: Iterable[Batch]
    rows: int | None
    wanted: dict[str, str]  # each column that the user named, and the setting that names it
    progress: Progress

    def __iter__(self) -> Iterator[Batch]:
        seen: dict[str, None] = {}
        for batch in self.counted(self.source):
            seen.update(dict.fromkeys(batch.table.column_names))
            yield batch
        self.require(getattr(self.source, "names", seen))  # a cluster's index has names of its own

    def require(self, names: Collection[str]) -> None:
        for name, setting in self.wanted.items() if names else ():
            require(name, names, setting)

    def counted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        done = 0
        for batch in batches:
            yield batch
            self.progress(done := done + batch.table.num_rows, self.rows)


def open_input(data: Any, settings: StreamSettings) -> Files | InMemory:
    paths = as_paths(data)
    return Files(paths, settings) if paths else InMemory(data, settings)


def as_paths(data: Any) -> list[str]:
    """The paths that `data` is, or none if it is rows."""
    given = data if isinstance(data, list | tuple) else [data]
    return list(map(os.fspath, given)) if all(isinstance(each, str | os.PathLike) for each in given) else []


def to_batches(data: Any, settings: StreamSettings) -> Iterator[Batch]:
    """A data frame, an Arrow table, a mapping, records, or a river stream of (features, label) pairs."""
    is_table = (
        isinstance(data, Mapping | str)
        or hasattr(data, "__arrow_c_stream__")
        or hasattr(type(data), "columns")
    )
    if isinstance(data, Iterable) and not is_table:
        rows = iter(data)
        first = list(islice(rows, 1))
        data = chain(first, rows)
        if first and isinstance(first[0], tuple):
            yield from river_batches(data, settings.target, settings)
            return
    batch = to_batch(data, settings)
    table = batch.table
    step = max(BATCH_CELLS // max(table.num_columns, 1), 1)
    yield from (Batch(table.slice(start, step)) for start in range(0, table.num_rows, step))
    if batch.rejects:
        yield Batch(table.slice(0, 0), batch.rejects)


def settle_times(batches: Iterable[Batch], settings: StreamSettings) -> StreamSettings:
    """`settings`, with what the whole input proves about its times. Reads only as far as that takes."""
    seen: dict[str, None] = {}
    for batch in batches if settings.time else ():
        seen.update(dict.fromkeys(batch.table.column_names))
        settings = settle(batch.table, settings.time, settings)
        if is_settled(batch.table, settings.time, settings):
            return settings
    for column in settings.time if seen else ():
        require(column, seen, "time")
    return settings


def times_of(batch: Batch, settings: StreamSettings) -> Floats:
    """Each row's event time, or NaN."""
    if not settings.time:
        return np.full(batch.table.num_rows, np.nan)
    return event_times(batch.table, settings.time, settings)
