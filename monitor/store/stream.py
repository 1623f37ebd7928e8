"""A stream whose rows, windows and incidents are stored in a data folder.

`append` writes rows to the journal. `advance` seals them into Parquet windows and analyses those. The daemon
calls the two from different threads, and `add` does both in turn.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pyarrow as pa

from driftkeel.connectors.source import Batch, Position, Reject, Role
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.report import MutedPeriod, Note, Rebaseline, RecurrenceProfile, StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.sampling import ProfileInput
from driftkeel.monitor.pipeline.rare_columns import RARE, REASON
from driftkeel.monitor.pipeline.stream import REJECTS_KEPT
from driftkeel.monitor.pipeline.time_arguments import Moment, Period, to_event_time
from driftkeel.monitor.pipeline.windows.ending import too_few
from driftkeel.monitor.pipeline.windows.reference import check_reference, reference_windows
from driftkeel.monitor.receipts import Erased
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.analysis_runner import AnalysisRunner
from driftkeel.monitor.store.archive import Archive
from driftkeel.monitor.store.baselines import BaselineStore
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.erasure import Eraser, canonical_ids
from driftkeel.monitor.store.export import RowReader, select
from driftkeel.monitor.store.health import WriteHealth
from driftkeel.monitor.store.journal_writer import Item, JournalWriter, Receipt
from driftkeel.monitor.store.label_feed import describe_feed
from driftkeel.monitor.store.label_waits import LabelWaits
from driftkeel.monitor.store.lock import FairLock, lock_folder
from driftkeel.monitor.store.maintenance import Maintenance
from driftkeel.monitor.store.migrations import migrate
from driftkeel.monitor.store.mutes import StoredMutes
from driftkeel.monitor.store.outbox import Outbox, OutboxEvent
from driftkeel.monitor.store.processor import JournalProcessor
from driftkeel.monitor.store.quarantine import read_quarantine
from driftkeel.monitor.store.rebuilds import POSITION_LOST, record_settings
from driftkeel.monitor.store.report_cache import ReportCache
from driftkeel.monitor.store.retention_clock import RetentionClock
from driftkeel.monitor.store.window_writer import WindowWriter


class DurableStream:
    """A `Stream` on disk. It is thread-safe, and appending and reporting never wait for the analysis.

    If the disk fails, a method raises StorageError and may be called again.
    """

    durable = True
    rows_to_buffer = 1  # no row may wait outside the store

    def __init__(
        self, name: str, folder: Path, settings: StreamSettings, reference: pa.Table | None = None
    ) -> None:
        """Open or create the stream. `advance` then catches up, or rebuilds under changed settings."""
        self.name, self.folder, self.settings = name, folder, settings
        if reference is not None:
            reference_windows(reference, settings)  # refuses one that cannot be used
        self._health, self._lock, self._closed = WriteHealth(folder), FairLock(), False
        with self._health.recording_faults(), ExitStack() as stack:
            stack.enter_context(lock_folder(folder))
            self._catalogue = stack.enter_context(closing(Catalogue(folder)))
            self._open(reference)
            self._resources = stack.pop_all()
        self._last_row_at = time.monotonic()
        self._flushed_since: float | None = None

    def _open(self, reference: pa.Table | None) -> None:
        catalogue, settings = self._catalogue, self.settings
        self._archive = archive = Archive(catalogue)
        migrate(archive)
        generation = record_settings(archive, settings)
        archive.reconcile()
        self._age = RetentionClock(catalogue)
        self._journal_writer = JournalWriter(catalogue, settings, self._age)
        self.read_options = self._journal_writer.read_options
        self._window_writer = writer = WindowWriter(archive, settings, self._age)
        self._outbox = Outbox(catalogue)
        self._baselines = BaselineStore(archive, settings, reference)
        self.reference_fingerprint = self._baselines.configured
        self._mutes = StoredMutes(catalogue, settings)
        self._runner = runner = AnalysisRunner(archive, settings, generation, self._baselines, self._mutes)
        self._maintenance = Maintenance(archive, settings, self._age)
        self._cache = ReportCache(catalogue, self._mutes)
        eraser = Eraser(archive, settings, writer, runner)
        self._processor = JournalProcessor(
            archive, writer, runner, self._baselines, self._maintenance, eraser, self._update_report
        )

    @property
    def fault(self) -> str | None:
        """Why the folder cannot be written to, or None. A failed write sets it, and `probe` clears it."""
        return self._health.fault

    @property
    def damaged(self) -> list[str]:
        """A sentence for each stored file that cannot be read."""
        return self._archive.damaged

    @property
    def backlog(self) -> int:
        return self._processor.backlog

    @property
    def incidents(self) -> list[Incident]:
        return self.report().incidents

    @property
    def rejects(self) -> list[Reject]:
        rows = read_quarantine(self._catalogue, REJECTS_KEPT)
        return [Reject(row.origin, row.reason, row.text) for row in rows]

    @property
    def open_rows(self) -> int:
        return self._window_writer.open_rows

    @property
    def open_rows_in_baseline(self) -> int:
        """The open rows, less those that came before the current baseline began."""
        return self._baselines.current.count_own(self._window_writer.sealed_rows, self.open_rows)

    def add(self, batch: Batch) -> None:
        self._analyse_if_stored(*self.append([(batch, ())]))

    def add_labels(self, batch: Batch) -> None:
        self._analyse_if_stored(*self.append_labels([(batch, ())]))

    def append(self, items: Sequence[Item]) -> list[Receipt]:
        """Store batches, each with its idempotency keys. On return they and their positions are durable."""
        if any(batch.table.num_rows for batch, _ in items):
            self._last_row_at, self._cache.stale = time.monotonic(), False
        return self._append(items, "rows")

    def append_labels(self, items: Sequence[Item]) -> list[Receipt]:
        if not self.settings.joins_labels:
            raise InputError(f"The stream {self.name!r} takes no late labels: set its `id` and `target`.")
        return self._append(items, "labels")

    def known_keys(self, keys: Iterable[str], role: Role = "rows") -> set[str]:
        """Those of the idempotency keys whose batches are stored already."""
        return self._journal_writer.known_keys(keys, role)

    def position(self, role: Role = "rows") -> Position | None:
        """Where a source resumes. Raises InputError if that was lost with the catalogue."""
        if role == "rows" and self.settings.source.kind != "http" and (self.folder / POSITION_LOST).exists():
            raise InputError(
                "The source's position was lost with the catalogue, so it would store its rows again. "
                "Restore a backup, or have the source start after them "
                f"and delete {self.folder / POSITION_LOST}."
            )
        return self._journal_writer.position(role)

    def source_folder(self, role: Role = "rows") -> Path:
        """Where a source may keep files of its own."""
        return self.folder / f"{role}-source"

    def advance(self) -> bool:
        """Seal and analyse windows for about half a second. Returns whether work remains."""
        with self._working():
            return self._processor.advance()

    def drain(self) -> None:
        while self.advance():
            pass

    def flush(self) -> tuple[list[Incident], str | None]:
        """Analyse the open window now. A time window that is not over stays open, and is only previewed."""
        if reason := too_few(self.open_rows_in_baseline):
            return [], reason
        if any(window.unfinished for window in self.open_windows()):
            return self.preview_open_windows()[0], None
        self.request_seal()
        self.drain()
        return [], None

    def request_seal(self) -> None:
        """Ask `advance` to seal the open window after the rows that have arrived, though it is not full."""
        with self._health.recording_faults(), self._catalogue.transaction():
            journal.append(self._catalogue, [journal.Entry("flush")])

    def open_windows(self) -> list[Window]:
        with self._working():
            return self._window_writer.open_windows()

    def preview_open_windows(self) -> tuple[list[Incident], str | None]:
        """Run the open windows through a copy of the analysis, and record nothing.

        Returns the incidents that they would open or escalate, and the reason if no row would be judged.
        """
        with self._working():
            self._processor.catch_up()
            return self._runner.preview(self._window_writer.open_windows())

    def close_idle(self, now: float | None = None) -> None:
        """Mark the stream stale, and seal its open time window, if no row has come for long enough.

        `now` is on the monotonic clock.
        """
        last_row_at, settings = self._last_row_at, self.settings
        silence = timedelta(seconds=(time.monotonic() if now is None else now) - last_row_at)
        self._cache.stale = silence >= settings.silence
        with self._health.recording_faults():
            self._mutes.expire()
        if isinstance(settings.window, int) or self._flushed_since == last_row_at:
            return
        if self._cache.stale or silence >= settings.window + settings.lateness:
            self.request_seal()
            self._flushed_since = last_row_at

    def recompute(self) -> None:
        """Refresh the three stabilities, if anything has been analysed since."""
        with self._working():
            if self._runner.recompute():
                self._processor.publish()

    def accept(self, incident_id: int | None) -> list[Incident]:
        """Take one incident, or all that are open, as the new normal from the last row that has arrived."""
        with self._working():
            self._processor.catch_up()
            accepted = self._runner.accept(incident_id)
            self._processor.publish()
            return accepted

    def rebaseline(self, reference: pa.Table | None = None, start: Moment | None = None) -> Rebaseline | None:
        """Learn a new baseline, from `reference` or else from the rows, and accept the open incidents.

        It holds from the event time `start`, or else from the next row. None means that no window has reached
        `start` yet, and that the baseline begins when one does.
        """
        since = None if start is None else to_event_time(start, self.settings, "from")
        if reference is not None:
            check_reference(reference, self.settings, self.report().columns)
        with self._working():
            return self._processor.rebaseline(reference, since)

    def mute(
        self, column: str | None = None, until: Moment | None = None, duration: Period | None = None
    ) -> MutedPeriod:
        """Exclude a column, or all of them, from alerts and from the baseline, starting at the next row."""
        with self._working():
            self._processor.catch_up()
            return self._mutes.add(column, until, duration, self._runner.progress)

    def add_note(self, note: Note) -> None:
        with self._working():
            self._cache.add_note(note)

    def erase(self, ids: Iterable[object]) -> Erased:
        """Remove the rows and labels with these ids, and whatever else holds their values."""
        if self.settings.id is None:
            raise InputError(f"The stream {self.name!r} cannot tell its rows apart: set its `id`.")
        wanted = canonical_ids(ids)
        with self._working():
            return self._processor.erase(wanted)

    def export(
        self,
        incident_id: int | None = None,
        start: Moment | int | None = None,
        end: Moment | int | None = None,
    ) -> Iterator[pa.Table]:
        """The stored rows with their late labels, window by window: all, an incident's, or a period's."""
        selection = select(self.settings, self.report().incidents, incident_id, start, end)
        with self._working():
            self._processor.seal_arrived()
            reader = RowReader(self._archive, self.settings, self._window_writer, selection)
        while True:
            with self._working():
                tables = reader.read()
            if tables is None:
                return
            yield from tables

    def samples(self) -> ProfileInput:
        with self._working():
            return self._runner.analysis.samples()

    def store_profiles(self, profiles: list[RecurrenceProfile]) -> None:
        with self._health.recording_faults():
            self._cache.store_profiles(profiles)

    def maintain(self) -> None:
        """Save the analysis, apply the retention and look for damage. Call it about once a minute."""
        with self._working():
            # Deleting comes first, since it is what makes room on a full disk.
            self._maintenance.expire(self._window_writer.windows, self._runner.safe_step)
            self._maintenance.scrub()
            self._maintenance.prune()
            self._runner.save()
            if self.settings.retention is not None:
                self._runner.save_summaries()
            self._age.save()

    def probe(self) -> None:
        """Clear `fault` if the disk takes writes again."""
        self._health.probe(self._catalogue)

    def events(self, consumer: str) -> list[OutboxEvent]:
        """The next incident events to deliver to `consumer`. A new consumer gets those since the stream was
        opened."""
        with self._health.recording_faults():
            return self._outbox.events(consumer)

    def mark_delivered(self, consumer: str, event_id: int) -> None:
        with self._health.recording_faults():
            self._outbox.mark_delivered(consumer, event_id)

    def report(self) -> StreamReport:
        """The latest report. It is the same object for as long as nothing changes."""
        return self._cache.report()

    def history(self) -> StreamHistory:
        """The series that the page draws."""
        return self._cache.history

    def close(self) -> None:
        """Release the folder. Rows that are not sealed yet stay in it for the next opening."""
        with self._working():
            if not self._closed:
                self._closed = True
                with self._resources, suppress(OSError):  # saving only shortens the next start
                    self._runner.save()
                    self._age.save()

    def _append(self, items: Sequence[Item], role: Role) -> list[Receipt]:
        with self._health.recording_faults(lambda: sum(batch.table.nbytes for batch, _ in items)):
            self._mutes.expire()
            return self._journal_writer.append(items, role)

    def _analyse_if_stored(self, receipt: Receipt) -> None:
        if receipt.refused:
            raise receipt.refused
        self.drain()

    def _update_report(self) -> None:
        misplaced = self._window_writer.misplaced_rows
        report = replace(self._runner.report(), name=self.name, misplaced_rows=misplaced)
        if self._journal_writer.has_rare_columns:
            report = replace(report, ignored=report.ignored | {RARE: REASON})
        if self.settings.joins_labels:
            coverage = LabelWaits(self._catalogue, self.settings).coverage()
            report = replace(report, label_coverage=coverage, labels=describe_feed(self._catalogue))
        self._cache.update(report, self._runner.analysis.history(), self._baselines.current.number)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._lock, self._health.recording_faults():
            yield
