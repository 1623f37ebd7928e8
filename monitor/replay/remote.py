"""Replay on a cluster whose workers can open the same paths.

Workers first report how many rows each piece of a file has, and their times. Ordering and windowing then run
here as ever, on the rows' numbers in place of the rows. Last, workers read those rows and summarise them.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from driftkeel.connectors import files
from driftkeel.connectors.locations import File
from driftkeel.connectors.source import Batch, Position, Reject
from driftkeel.connectors.tables import concat
from driftkeel.core.arrays import Floats, Ints
from driftkeel.core.checks.summariser import Summariser
from driftkeel.core.columns.window_summary import WindowSummary
from driftkeel.core.errors import InputError
from driftkeel.core.window import Window
from driftkeel.monitor.cluster import map_ahead
from driftkeel.monitor.pipeline.dropping import drop_columns
from driftkeel.monitor.pipeline.windows.row_queue import RowQueue, window_table
from driftkeel.monitor.replay.inputs import times_of
from driftkeel.monitor.replay.judging import Route
from driftkeel.monitor.settings import StreamSettings

AHEAD = 16
STRETCH_CELLS = 24_000_000
ROW = "\trow"  # no column has this name, because names are stripped


@dataclass(frozen=True)
class Piece:
    """One batch of a file."""

    file: File
    resume: Position | None  # where it starts
    first_row: int
    rows: int


@dataclass(frozen=True)
class WindowPlan:
    """A window with an empty table, its rows' numbers in the input, and the pieces that have them."""

    window: Window
    size: int
    rows: slice | Ints
    pieces: dict[int, Piece]


@dataclass(frozen=True)
class _Finding:
    resume: Position | None
    rows: int
    names: list[str]
    times: Floats | None
    rejects: list[Reject]


def _survey(settings: StreamSettings, file: File) -> list[_Finding]:
    findings, resume = [], None
    for batch in files.read_file(file, settings):
        table, times = batch.table, times_of(batch, settings) if settings.time else None
        findings.append(_Finding(resume, table.num_rows, table.column_names, times, batch.rejects))
        resume = batch.position
    return findings


class Index:
    """Stands in for the input: its batches hold each row's number and, under one name, its time."""

    def __init__(self, found: Sequence[File], settings: StreamSettings, pool: Executor) -> None:
        self._files = [part for file in found for part in files.split(file)]
        self._settings, self._pool = settings, pool
        self._pieces: list[Piece] = []
        self._starts: Ints = np.empty(0, np.int64)
        self.names: dict[str, None] = {}
        self.route = Route[WindowPlan](
            partial(_load, settings), partial(_summarise, settings), lambda _: AHEAD
        )

    def __iter__(self) -> Iterator[Batch]:
        self._pieces, row = [], 0
        surveys = map_ahead(self._pool, partial(_survey, self._settings), self._files, AHEAD)
        for file, findings in zip(self._files, surveys, strict=True):
            for found in findings:
                if found.rows:
                    self._pieces.append(Piece(file, found.resume, row, found.rows))
                    self.names.update(dict.fromkeys(found.names))
                columns = {ROW: np.arange(row, row := row + found.rows)}
                if found.times is not None:
                    micros = np.round(np.nan_to_num(found.times) * 1e6).astype(np.int64)
                    columns[self._settings.time[0]] = pa.array(
                        micros, pa.timestamp("us", "UTC"), np.isnan(found.times)
                    )
                yield Batch(pa.table(columns), found.rejects)

    def stretches(self, sealed: Iterable[list[Window]]) -> Iterator[list[WindowPlan]]:
        """Each task's windows. One ends with a file if it can: entering midway may decode rows twice."""
        stretch: list[WindowPlan] = []
        cells = 0
        for plan in (self._plan(window) for windows in sealed for window in windows):
            if cells >= STRETCH_CELLS or (
                cells >= STRETCH_CELLS / 8 and _file(plan) is not _file(stretch[-1])
            ):
                yield stretch
                stretch, cells = [], 0
            stretch.append(plan)
            cells += plan.size * len(self.names)
        if stretch:
            yield stretch

    def _plan(self, window: Window) -> WindowPlan:
        if len(self._starts) != len(self._pieces):
            self._starts = np.array([piece.first_row for piece in self._pieces])
        rows = window.table[ROW].to_numpy()
        numbers = np.unique(np.searchsorted(self._starts, rows, "right") - 1).tolist()
        bare = replace(window, table=pa.table({}))
        compact = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
        return WindowPlan(bare, len(rows), compact, {number: self._pieces[number] for number in numbers})


def _file(plan: WindowPlan) -> File:
    return next(iter(plan.pieces.values())).file


def _summarise(
    settings: StreamSettings, summariser: Summariser, plans: Sequence[WindowPlan]
) -> list[WindowSummary]:
    return list(map(summariser, _load(settings, plans)))


def _load(settings: StreamSettings, plans: Sequence[WindowPlan]) -> Iterator[Window]:
    """The planned windows with their rows. Only those rows are held, however far apart they lie."""
    wanted = np.concatenate([np.r_[plan.rows] for plan in plans])
    ascending = np.sort(wanted)
    pieces = {number: piece for plan in plans for number, piece in plan.pieces.items()}
    tables = [table for run in _joined(pieces) for table in _read(run, ascending, settings)]
    if sum(map(len, tables)) != len(wanted):
        raise InputError("A file changed while it was being replayed.")
    if (wanted != ascending).any():
        tables = [concat(tables).take(np.searchsorted(ascending, wanted))]
    rows = RowQueue()
    for table in tables:
        rows.append(table)
    for plan in plans:
        yield replace(plan.window, table=drop_columns(window_table(rows.take(plan.size)), settings.drop))


def _joined(pieces: dict[int, Piece]) -> list[Piece]:
    """Neighbours in one file as one piece."""
    runs: list[Piece] = []
    for number, piece in sorted(pieces.items()):
        if number - 1 in pieces and pieces[number - 1].file is piece.file:
            piece = replace(runs[-1], rows=runs.pop().rows + piece.rows)
        runs.append(piece)
    return runs


def _read(piece: Piece, wanted: Ints, settings: StreamSettings) -> Iterator[pa.Table]:
    start, end = piece.first_row, piece.first_row + piece.rows
    for batch in files.read_file(piece.file, settings, piece.resume):
        stop = min(start + batch.table.num_rows, end)
        rows = wanted[slice(*np.searchsorted(wanted, [start, stop]))] - start
        if len(rows):
            unbroken = rows[-1] - rows[0] == len(rows) - 1
            yield batch.table.slice(rows[0], len(rows)) if unbroken else batch.table.take(rows)
        if (start := stop) == end:
            return
