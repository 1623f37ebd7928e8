"""Puts rows in event-time order in bounded memory. Rows of one time keep their order."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from driftkeel.connectors.source import Batch
from driftkeel.connectors.tables import concat
from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.errors import InputError
from driftkeel.monitor.replay.inputs import times_of
from driftkeel.monitor.settings import StreamSettings

RUN_BYTES = 96 * 2**20  # sorted in memory at once
BLOCK_BYTES = 2**20  # read from each run at once
FAN_IN = 32  # runs merged at once
KEY = "\tsort key"  # no column has this name, because names are stripped

Timed = tuple[pa.Table, Floats]


class OutOfOrderError(Exception):
    """A row is earlier than the one before it."""


def check_order(batches: Iterable[Batch], settings: StreamSettings) -> Iterator[Batch]:
    """The same batches, up to the first that is out of order."""
    latest = -np.inf
    for batch, times in _with_times(batches, settings):
        if len(times):
            if times[0] < latest or (times[1:] < times[:-1]).any():
                raise OutOfOrderError
            latest = times[-1]
        yield batch


def sort_by_time(batches: Iterable[Batch], settings: StreamSettings) -> Iterator[Batch]:
    """A merge sort. What does not fit in one run goes through a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="driftkeel-sort-") as folder:
        names = (Path(folder, str(number)) for number in count())
        runs: list[Path] = []
        held: list[Timed] = []
        size = 0
        for batch, times in _with_times(batches, settings):
            if batch.rejects:
                yield Batch(batch.table.slice(0, 0), batch.rejects)
            if len(times):
                held.append((batch.table, times))
                size += batch.table.nbytes + 3 * times.nbytes
            if size >= RUN_BYTES:
                runs.append(_write(_sorted(held), next(names)))
                held, size = [], 0
        while len(runs) > FAN_IN:
            groups = (runs[start : start + FAN_IN] for start in range(0, len(runs), FAN_IN))
            runs = [_write(_merge(map(_read, group)), next(names)) for group in groups]
        if runs and held:
            runs.append(_write(_sorted(held), next(names)))
            held = []
        yield from (Batch(table) for table, _ in (_merge(map(_read, runs)) if runs else _sorted(held)))


def _with_times(batches: Iterable[Batch], settings: StreamSettings) -> Iterator[tuple[Batch, Floats]]:
    """A row without a usable time stays behind the row before it."""
    last, rows = -np.inf, 0
    for batch in batches:
        times = times_of(batch, settings)
        rows += len(times)
        if (unknown := np.isnan(times)).any():
            places = np.where(unknown, 0, np.arange(1, len(times) + 1))
            times = np.concatenate([[last], times])[np.maximum.accumulate(places)]
        last = times[-1] if len(times) else last
        yield batch, times
    if settings.time and rows and last == -np.inf:
        raise InputError(f"time: no row has a usable time in {settings.time[0]!r}.")


def _sorted(parts: list[Timed]) -> Iterator[Timed]:
    if not parts:
        return
    table, times = concat(table for table, _ in parts), np.concatenate([times for _, times in parts])
    order: Ints = np.argsort(times, kind="stable")
    yield table.take(order), times[order]


def _write(parts: Iterable[Timed], path: Path) -> Path:
    """Each part is an Arrow stream of its own, because their schemas may differ."""
    with pa.OSFile(str(path), "wb") as file:
        for table, times in parts:
            with pa.ipc.new_stream(file, (table := table.append_column(KEY, [times])).schema) as writer:
                writer.write_table(table, max(BLOCK_BYTES * table.num_rows // table.nbytes, 64))
    return path


def _read(path: Path) -> Iterator[Timed]:
    with pa.OSFile(str(path)) as file:
        while file.tell() < file.size():
            for block in pa.ipc.open_stream(file):
                yield pa.Table.from_batches([block]).drop_columns(KEY), block[KEY].to_numpy()
    path.unlink()


class _SortedRun:
    """The next rows of a sorted run: at least a block of them, unless it ends."""

    def __init__(self, blocks: Iterator[Timed]) -> None:
        self._blocks = blocks
        self._held: list[Timed] = []

    def horizon(self) -> float | None:
        """No row that is still unread is earlier than this. None when all rows have been taken."""
        while len(self._held) < 2 and (block := next(self._blocks, None)):
            self._held.append(block)
        return self._held[-1][1][-1] if self._held else None

    def take(self, until: float, inclusive: bool) -> Iterator[Timed]:
        blocks, self._held = self._held, []
        for table, times in blocks:
            cut = int(np.searchsorted(times, until, "right" if inclusive else "left"))
            if cut < len(times):
                self._held.append((table.slice(cut), times[cut:]))
            if cut:
                yield table.slice(0, cut), times[:cut]


def _merge(sources: Iterable[Iterator[Timed]]) -> Iterator[Timed]:
    runs = [_SortedRun(blocks) for blocks in sources]
    while horizons := [
        (time, number) for number, run in enumerate(runs) if (time := run.horizon()) is not None
    ]:
        until, owner = min(horizons)
        # The owner may have more rows of that time, and they go before those of later runs.
        yield from _sorted(
            [part for number, run in enumerate(runs) for part in run.take(until, number <= owner)]
        )
