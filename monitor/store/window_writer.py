"""Cuts the journal's rows into windows, writes those as Parquet files, and logs steps for the analysis.

A window is `sealed` once it takes no more rows. Each round of work is one transaction.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import pyarrow as pa

from driftkeel.core.arrays import Mask
from driftkeel.core.window import Window
from driftkeel.monitor.pipeline.dropping import drop_columns
from driftkeel.monitor.pipeline.windows.ending import flush
from driftkeel.monitor.pipeline.windows.row_queue import merge_alike
from driftkeel.monitor.pipeline.windows.windower import Windower, WindowerState
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.archive import Archive
from driftkeel.monitor.store.disk import decode_table, read_file
from driftkeel.monitor.store.errors import DamageError
from driftkeel.monitor.store.label_matching import LabelBatch
from driftkeel.monitor.store.labels import LabelStore
from driftkeel.monitor.store.parquet import decode_windows
from driftkeel.monitor.store.retention_clock import RetentionClock
from driftkeel.monitor.store.steps import Kind, log_step

ROUND_WINDOWS = 64
ROUND_BYTES = 16 * 2**20
ROUND_LABELS = 20_000
LOOSE_ENTRIES = 1000  # past this many, they are merged into the open rows, which keeps restarts quick


class QueuedFile(NamedTuple):
    """A window file whose rows a rebuild feeds in again. It is the data of a journal entry of kind "file"."""

    path: str
    checksum: int | None


@dataclass
class _PendingCommit:
    """The windows, labels and commands that one round has taken from the journal."""

    actions: list[Window | LabelBatch | journal.Entry] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    spent_files: list[str] = field(default_factory=list)
    lost_rows: int = 0
    bytes: int = 0
    labels: int = 0

    @property
    def full(self) -> bool:
        return len(self.windows) >= ROUND_WINDOWS or self.bytes >= ROUND_BYTES or self.labels >= ROUND_LABELS

    def seal(self, windows: list[Window]) -> None:
        self.windows += windows
        self.actions += windows


class WindowWriter:
    """Owns a durable stream's Windower. After a failure it reloads that from disk. Not thread-safe."""

    def __init__(self, archive: Archive, settings: StreamSettings, age: RetentionClock) -> None:
        catalogue = archive.catalogue
        self._catalogue, self._archive, self._settings, self._age = catalogue, archive, settings, age
        self._labels = LabelStore(catalogue, settings)
        self._cursor = journal.START  # the last entry taken up
        self._consistent = False  # whether memory agrees with the disk
        self._load()

    @property
    def idle(self) -> bool:
        return self.has_taken(self._catalogue.counters["journal_entries"])

    def has_taken(self, entry: int) -> bool:
        """Whether the journal has been processed up to entry number `entry`."""
        return self._consistent and self._cursor >= entry

    def advance(self) -> list[Window]:
        """Process a bounded number of journal entries, and return the windows that they sealed."""
        if not self._consistent:
            self._load()
        self._consistent = False
        rows_sealed, work = self._windower.sealed_rows, _PendingCommit()
        last = self._catalogue.counters["journal_entries"]
        for number, entry in journal.read(self._catalogue, self._cursor):
            self._cursor = number
            self._take(entry, work)
            if work.full or self._cursor >= last:
                break
        else:
            self._cursor = last
        self._commit(work, rows_sealed)
        self._publish()
        return work.windows

    def open_tables(self) -> list[pa.Table]:
        """The rows that have been read from the journal and are in no window yet."""
        return self._windower.open_tables()

    def open_windows(self) -> list[Window]:
        """What a flush would seal now."""
        (copy := Windower(self._settings)).restore(*self._windower.dump())
        return flush(copy, self._settings)

    def open_time(self) -> float | None:
        return self._windower.open_time()

    def remove(self, chosen: Callable[[pa.Table], Mask]) -> None:
        """Erase the open rows that `chosen` picks, from the journal too."""
        self._consistent = False
        removed = self._windower.remove(chosen)
        with self._catalogue.transaction():
            for counter in "erased_rows", "unnumbered_rows":
                self._catalogue.count(counter, removed)
            self._catalogue.run("DELETE FROM journal WHERE number <= ?", self._cursor)
            self._save_windower(self._dump_windower())
        self._publish()

    def _load(self) -> None:
        self._windower = Windower(self._settings)
        self._cursor, self._loose_entries = journal.START, 0
        if state := self._catalogue.get("windower", WindowerState):
            stored = [data for (data,) in self._catalogue.run("SELECT data FROM open_rows ORDER BY number")]
            try:
                self._windower.restore(
                    state, [drop_columns(decode_table(data), self._settings.drop) for data in stored]
                )
            except DamageError as error:
                self._archive.keep_damaged(f"open-rows-{state.windows:09d}.arrow", b"".join(stored), error)
                self._restart_after(state)
        self._publish()

    def _restart_after(self, state: WindowerState) -> None:
        self._windower.windows, self._windower.sealed_rows = state.windows, state.sealed_rows
        with self._catalogue.transaction():
            self._catalogue.count("rows", -self._catalogue.value("SELECT sum(row_count) FROM open_rows"))
            self._save_windower(self._dump_windower())

    def _publish(self) -> None:
        self.windows, self.open_rows = self._windower.windows, self._windower.open_rows
        self.misplaced_rows = self._windower.misplaced_rows
        self.sealed_rows, self._consistent = self._windower.sealed_rows, True

    def _take(self, entry: journal.Entry, work: _PendingCommit) -> None:
        self._loose_entries += 1
        work.bytes += len(entry.data)
        try:
            if entry.kind == "rows":
                self._add(decode_table(entry.data), work)
            elif entry.kind == "labels":
                work.labels += entry.row_count
                work.actions.append(LabelBatch(decode_table(entry.data), self.open_tables()))
            elif entry.kind == "flush":
                work.seal(self._windower.flush())
            elif entry.kind == "file":
                self._add_file(entry, work)
            else:
                work.actions.append(entry)
        except DamageError as error:
            self._archive.keep_damaged(f"journal-{self._cursor:09d}.arrow", entry.data, error)
            work.lost_rows += entry.row_count if entry.kind == "rows" else 0

    def _add(self, table: pa.Table, work: _PendingCommit) -> None:
        work.seal(self._windower.add_stored(drop_columns(table, self._settings.drop)))

    def _add_file(self, entry: journal.Entry, work: _PendingCommit) -> None:
        old = msgspec.json.decode(entry.data, type=QueuedFile)
        path = self._archive.folder / old.path
        work.spent_files.append(old.path)
        try:
            windows = decode_windows(read_file(path, old.checksum))
        except DamageError as error:
            self._archive.set_aside_damaged(path, error)
            work.lost_rows += entry.row_count
            return
        for window in windows:
            work.bytes += window.table.nbytes
            self._add(window.table, work)

    def _commit(self, work: _PendingCommit, rows_sealed: int) -> None:
        catalogue, age = self._catalogue, self._age()
        # Rows that sealed nothing can stay in the journal, which spares rewriting the open rows.
        cuts = bool(work.windows or work.spent_files or work.lost_rows)
        cuts |= self._loose_entries > max(LOOSE_ENTRIES, self._windower.open_rows // 16)
        if not (cuts or work.actions or work.labels):
            return
        dumped = self._dump_windower() if cuts else None
        with self._archive.change([[window] for window in work.windows], age):
            for path in work.spent_files:
                self._archive.move(path, None)
            if dumped:
                self._save_windower(dumped)
            self._log(work, rows_sealed, age)
            catalogue.count("rows", -work.lost_rows)
            catalogue.count("labels", -work.labels)
            spent = "" if dumped else "AND kind NOT IN ('rows', 'flush')"
            catalogue.run(f"DELETE FROM journal WHERE number <= ? {spent}", self._cursor)

    def _log(self, work: _PendingCommit, rows_sealed: int, age: float) -> None:
        for action in work.actions:
            if isinstance(action, Window):
                self._labels.admit(action, age)
                rows_sealed += action.table.num_rows
            elif isinstance(action, journal.Entry):
                kind: Kind = "accept" if action.kind == "accept" else "rebuilt"
                log_step(self._catalogue, kind, rows_sealed, detail=action.data)
            else:
                self._labels.receive(action, rows_sealed, age)

    def _dump_windower(self) -> tuple[WindowerState, list[journal.Entry]]:
        state, pieces = self._windower.dump()
        return state, [
            entry for table in merge_alike(pieces) for entry in journal.table_entries("rows", table)
        ]

    def _save_windower(self, dumped: tuple[WindowerState, list[journal.Entry]]) -> None:
        state, entries = dumped
        self._catalogue.put("windower", state)
        self._catalogue.run("DELETE FROM open_rows")
        rows = ((entry.row_count, entry.data) for entry in entries)
        self._catalogue.run_many("INSERT INTO open_rows VALUES (NULL, ?, ?)", rows)
        self._loose_entries = 0
