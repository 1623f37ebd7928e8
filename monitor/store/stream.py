"""One durable stream: rows go in, and windows, stabilities and incidents come out."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftkeel.connectors.source import Position
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.report import MutedPeriod, Note, Rebaseline, RecurrenceProfile, StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.sampling import ProfileInput
from driftkeel.monitor.pipeline.baselines import PendingBaseline
from driftkeel.monitor.pipeline.rare_columns import RARE, REASON
from driftkeel.monitor.pipeline.time_arguments import Moment, Period, to_event_time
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
from driftkeel.monitor.store.journal_writer import Item, JournalWriter, Receipt, Role
from driftkeel.monitor.store.label_feed import describe_feed
from driftkeel.monitor.store.label_waits import LabelWaits
from driftkeel.monitor.store.lock import lock_folder
from driftkeel.monitor.store.maintenance import Maintenance
from driftkeel.monitor.store.migrations import migrate
from driftkeel.monitor.store.mutes import StoredMutes
from driftkeel.monitor.store.outbox import Outbox, OutboxEvent
from driftkeel.monitor.store.rebuilds import POSITION_LOST, record_settings
from driftkeel.monitor.store.retention_clock import RetentionClock
from driftkeel.monitor.store.steps import last_step
from driftkeel.monitor.store.window_writer import WindowWriter

ROUND_SECONDS = 0.5
MOST_NOTES = 200


class DurableStream:
    """Any thread may call any method. Appending and reporting never wait for the analysis.

    A method that the disk fails raises StorageError, and may be called again.
    """

    def __init__(
        self, name: str, folder: Path, settings: StreamSettings, reference: pa.Table | None = None
    ) -> None:
        """Open or create the stream. `advance` then catches up, or rebuilds under changed settings."""
        self.name, self.folder, self.settings = name, folder, settings
        if reference is not None:
            reference_windows(reference, settings)  # refuses one that cannot be used
        self._health = WriteHealth(folder)
        with self._health.recording_faults(), ExitStack() as stack:
            stack.enter_context(lock_folder(folder))
            self._catalogue = catalogue = stack.enter_context(closing(Catalogue(folder)))
            self._archive = archive = Archive(catalogue)
            migrate(archive)
            generation = record_settings(archive, settings)
            archive.reconcile()
            self._age = RetentionClock(catalogue)
            self._journal_writer = JournalWriter(catalogue, settings, self._age)
            self.read_options = self._journal_writer.read_options  # for the rows and labels that it is given
            self._window_writer = WindowWriter(archive, settings, self._age)
            self._outbox = Outbox(catalogue)
            self._baselines = BaselineStore(archive, settings, reference)
            self._mutes = StoredMutes(catalogue, settings)
            self._runner = AnalysisRunner(archive, settings, generation, self._baselines, self._mutes)
            self._eraser = Eraser(archive, settings, self._window_writer, self._runner)
            self._undropped = self._eraser.note_drop()
            self._maintenance = Maintenance(archive, settings, self._age)
            self._work, self._turnstile = threading.Lock(), threading.Lock()
            self._reporting = threading.Lock()
            self._last_row_at = time.monotonic()
            self._flushed_since: float | None = None
            self._stale = self._closed = False
            self._round_began = 0  # the last step before the latest round of sealing
            # Going over these again, in a rebuild, is no reason to turn new rows away.
            self._old_rows = journal.arrived_rows(catalogue) - journal.count_rows(catalogue)
            self._analysed = self._shown = self._report = StreamReport()
            self._shown_with: object = None  # what `_shown` was combined with, to make `_report`
            self._baseline: int | None = None  # the number of the one that was last published
            self._notes = catalogue.get("notes", list[Note]) or []
            self._publish()
            self._resources = stack.pop_all()

    @property
    def fault(self) -> str | None:
        """Why the folder cannot be written to, from a failed write until `probe` finds it mended."""
        return self._health.fault

    @property
    def damaged(self) -> list[str]:
        return self._archive.damaged

    @property
    def backlog(self) -> int:
        """Rows and labels that are stored and wait for `advance`. It is 0 only if nothing does."""
        settled = max(self._window_writer.open_rows + self._runner.rows, self._old_rows)
        least = 0 if self._window_writer.idle and self._judged_all else 1
        return max(
            journal.arrived_rows(self._catalogue) - settled + self._catalogue.counters["labels"], least
        )

    @property
    def open_rows(self) -> int:
        return self._window_writer.open_rows

    def append(self, items: Sequence[Item]) -> list[Receipt]:
        """Store batches, each with its idempotency keys. On return they and their positions are durable."""
        if any(batch.table.num_rows for batch, _ in items):
            self._last_row_at, self._stale = time.monotonic(), False
        return self._append(items, "rows")

    def append_labels(self, items: Sequence[Item]) -> list[Receipt]:
        if not self.settings.joins_labels:
            raise InputError(f"The stream {self.name!r} takes no late labels: set its `id` and `target`.")
        return self._append(items, "labels")

    def known_keys(self, keys: Iterable[str], role: Role = "rows") -> set[str]:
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
        """Seal and analyse for a short while. True if more is due."""
        with self._working():
            return self._advance()

    def drain(self) -> None:
        while self.advance():
            pass

    def flush(self) -> None:
        """Have `advance` seal the open window as it is, after the rows that have arrived."""
        with self._health.recording_faults(), self._catalogue.transaction():
            journal.append(self._catalogue, [journal.Entry("flush")])

    def open_windows(self) -> list[Window]:
        with self._working():
            return self._window_writer.open_windows()

    def try_open_windows(self) -> tuple[list[Incident], str | None]:
        """Judge them on a copy of the analysis. Returns the incidents that they open or worsen, and why no
        row has been judged even so."""
        with self._working():
            self._catch_up()
            return self._runner.try_windows(self._window_writer.open_windows())

    def close_idle(self, now: float | None = None) -> None:
        """Silence until `now`, on the monotonic clock, makes the stream stale and closes a time window."""
        last_row_at, settings = self._last_row_at, self.settings
        silence = timedelta(seconds=(time.monotonic() if now is None else now) - last_row_at)
        self._stale = silence >= settings.silence
        with self._health.recording_faults():
            self._mutes.expire()
        if isinstance(settings.window, int) or self._flushed_since == last_row_at:
            return
        if self._stale or silence >= settings.window + settings.lateness:
            self.flush()
            self._flushed_since = last_row_at

    def recompute(self) -> None:
        """Refresh the three stabilities, if anything has been analysed since."""
        with self._working():
            if self._runner.recompute():
                self._publish()

    def accept(self, incident_id: int | None) -> list[Incident]:
        """Take one incident, or all that are open, as the new normal from the last row that has arrived."""
        with self._working():
            self._catch_up()
            accepted = self._runner.accept(incident_id)
            self._publish()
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
            self._catch_up()
            pending = PendingBaseline(self._baselines.keep(reference), time=since)
            mark = (
                self._mark_after(journal.arrived_rows(self._catalogue), pending.reference)
                if since is None
                else self._baselines.look_back(pending)
            )
            if mark is None:
                self._baselines.schedule(pending)
            else:
                self._runner.rebaseline(mark)
                self._catch_up()
            return mark

    def mute(
        self, column: str | None = None, until: Moment | None = None, duration: Period | None = None
    ) -> MutedPeriod:
        """Leave a column, or all of them, unjudged and unlearnt from the next row on."""
        with self._working():
            self._catch_up()
            return self._mutes.add(column, until, duration, self._runner.progress)

    def add_note(self, note: Note) -> None:
        with self._working():
            notes = [*self._notes, note][-MOST_NOTES:]
            self._catalogue.put("notes", notes)
            self._notes = notes

    def erase(self, ids: Iterable[object]) -> Erased:
        """Remove the rows and labels with these ids, and whatever else holds their values."""
        if self.settings.id is None:
            raise InputError(f"The stream {self.name!r} cannot tell its rows apart: set its `id`.")
        wanted = canonical_ids(ids)
        with self._working():
            self._catch_up()
            try:
                return self._eraser.erase(wanted)
            finally:
                self._old_rows = journal.arrived_rows(self._catalogue) - journal.count_rows(self._catalogue)
                self._publish()

    def export(
        self,
        incident_id: int | None = None,
        start: Moment | int | None = None,
        end: Moment | int | None = None,
    ) -> Iterator[pa.Table]:
        """The stored rows with their late labels, window by window: all, an incident's, or a period's."""
        selection = select(self.settings, self.report().incidents, incident_id, start, end)
        with self._working():
            self._seal_arrived()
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
            self._catalogue.put("profiles", profiles)
        with self._reporting:
            self._analysed = replace(self._analysed, profiles=profiles)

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
        """The next changes of incidents that `consumer` has not had. A new one starts from this opening."""
        with self._health.recording_faults():
            return self._outbox.events(consumer)

    def mark_delivered(self, consumer: str, event_id: int) -> None:
        with self._health.recording_faults():
            self._outbox.mark_delivered(consumer, event_id)

    def report(self) -> StreamReport:
        """The same object for as long as nothing changes."""
        with self._reporting:
            counters, mutes = self._catalogue.counters, self._mutes.mutes
            now: dict[str, Any] = {name: counters[name] for name in ("rows", "rejected_rows", "erased_rows")}
            now |= {"stale": self._stale, "notes": self._notes}
            if self._shown is not self._analysed or self._shown_with != (now, mutes.entries):
                self._shown, self._shown_with = self._analysed, (now, mutes.entries)
                self._report = mutes.add_to(replace(self._analysed, **now))
            return self._report

    def history(self) -> StreamHistory:
        """What the page draws beside the report."""
        return self._history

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

    def _seal_arrived(self) -> None:
        arrived = self._catalogue.counters["journal_entries"]
        while not self._window_writer.has_taken(arrived):
            self._judged_all = False
            self._window_writer.advance()

    def _catch_up(self) -> None:
        """Analyse all that has arrived by now."""
        arrived = self._catalogue.counters["journal_entries"]
        while self._undropped or not self._window_writer.has_taken(arrived):
            self._advance()
        self._analyse_sealed()

    def _analyse_sealed(self) -> None:
        while not self._runner.idle:
            self._runner.advance(ROUND_SECONDS)
        if self._baseline_due and (pending := self._baselines.pending):
            self._runner.rebaseline(self._mark_after(pending.row, pending.reference))
            self._analyse_sealed()
        self._publish()

    def _mark_after(self, row: int, reference: str | None) -> Rebaseline:
        now = self._runner.progress
        return Rebaseline(row, now.window, self._window_writer.open_time() or now.time, reference)

    @property
    def _baseline_due(self) -> bool:
        """Whether the configured reference has changed. Its baseline waits only for the rows before it."""
        return self._baselines.pending is not None and self._baselines.pending.time is None

    def _advance(self) -> bool:
        window_writer, maintenance = self._window_writer, self._maintenance
        if self._undropped:
            self._seal_arrived()
            self._eraser.drop_stored()
            self._undropped = False
            self._publish()
        if self._baseline_due and window_writer.idle and self._runner.idle:
            self._analyse_sealed()
        if not (window_writer.idle and self._runner.idle):
            self._judged_all = False
            try:
                self._seal_and_judge()
            finally:
                if not self._runner.failed:
                    self._publish()
        busy = not (window_writer.idle and self._judged_all)
        if maintenance.compaction_due(window_writer.windows, busy=busy):
            maintenance.compact(window_writer.windows)
        return busy or maintenance.compaction_due(window_writer.windows)

    def _seal_and_judge(self) -> None:
        """Under load, each round is sealed while the one before is judged."""
        window_writer, runner = self._window_writer, self._runner
        if window_writer.idle or (runner.step < self._round_began and not runner.failed):
            runner.advance(ROUND_SECONDS)
            return
        self._round_began = last_step(self._catalogue)
        if runner.idle:
            runner.offer(window_writer.advance())
            if window_writer.idle:
                runner.advance(ROUND_SECONDS)
            return
        with ThreadPoolExecutor(1, f"seal {self.name}") as helper:
            sealing = helper.submit(window_writer.advance)
            runner.advance(ROUND_SECONDS, until=self._round_began)
        runner.offer(sealing.result())

    def _publish(self) -> None:
        report = replace(
            self._runner.report(), name=self.name, misplaced_rows=self._window_writer.misplaced_rows
        )
        self._history = self._runner.analysis.history()
        if self._journal_writer.has_rare_columns:
            report = replace(report, ignored=report.ignored | {RARE: REASON})
        if self.settings.joins_labels:
            coverage = LabelWaits(self._catalogue, self.settings).coverage()
            report = replace(report, label_coverage=coverage, labels=describe_feed(self._catalogue))
        with self._reporting:
            profiles = self._analysed.profiles
            if self._baseline != self._baselines.current.number:
                self._baseline = self._baselines.current.number
                profiles = self._catalogue.get("profiles", list[RecurrenceProfile]) or []
            self._analysed = replace(report, profiles=profiles)
        self._judged_all = self._runner.idle and not (self._baseline_due or self._undropped)

    @contextmanager
    def _working(self) -> Iterator[None]:
        # Without the turnstile, a thread that calls `advance` in a loop would win the lock every time.
        with self._turnstile:
            self._work.acquire()
        try:
            with self._health.recording_faults():
                yield
        finally:
            self._work.release()
