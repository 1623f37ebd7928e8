"""Works through a durable stream's journal: seals its rows into windows, and has those analysed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from driftkeel.core.report import Rebaseline
from driftkeel.monitor.pipeline.baselines import PendingBaseline
from driftkeel.monitor.receipts import Erased
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.analysis_runner import AnalysisRunner
from driftkeel.monitor.store.archive import Archive
from driftkeel.monitor.store.baselines import BaselineStore
from driftkeel.monitor.store.erasure import Eraser
from driftkeel.monitor.store.maintenance import Maintenance
from driftkeel.monitor.store.steps import last_step
from driftkeel.monitor.store.window_writer import WindowWriter

ROUND_SECONDS = 0.5


class JournalProcessor:
    """Used by one thread at a time, but for `backlog`. It calls `publish` whenever the report may differ."""

    def __init__(
        self,
        archive: Archive,
        window_writer: WindowWriter,
        runner: AnalysisRunner,
        baselines: BaselineStore,
        maintenance: Maintenance,
        eraser: Eraser,
        publish: Callable[[], None],
    ) -> None:
        self._catalogue, self._window_writer, self._runner = archive.catalogue, window_writer, runner
        self._baselines, self._maintenance, self._eraser = baselines, maintenance, eraser
        self._on_publish = publish
        self._drop_due = eraser.note_drop()  # stored rows still have a column that `drop` now names
        self._round_began = 0  # the last step before the latest round of sealing
        # Going over these again, in a rebuild, is no reason to turn new rows away.
        self._old_rows = self._rows_past_journal()
        self.publish()

    @property
    def backlog(self) -> int:
        """How many stored rows and labels wait for analysis. It is at least 1 while any work remains."""
        settled = max(self._window_writer.open_rows + self._runner.rows, self._old_rows)
        least = 0 if self._window_writer.idle and self._up_to_date else 1
        return max(
            journal.arrived_rows(self._catalogue) - settled + self._catalogue.counters["labels"], least
        )

    def advance(self) -> bool:
        """Do one short round of sealing, analysis and compaction. Returns whether work remains."""
        window_writer, maintenance = self._window_writer, self._maintenance
        if self._drop_due:
            self.seal_arrived()
            self._eraser.drop_stored()
            self._drop_due = False
            self.publish()
        if self._baseline_due and window_writer.idle and self._runner.idle:
            self._analyse_sealed()
        if not (window_writer.idle and self._runner.idle):
            self._up_to_date = False
            try:
                self._seal_and_analyse()
            finally:
                if not self._runner.failed:
                    self.publish()
        busy = not (window_writer.idle and self._up_to_date)
        if maintenance.compaction_due(window_writer.windows, busy=busy):
            maintenance.compact(window_writer.windows)
        return busy or maintenance.compaction_due(window_writer.windows)

    def catch_up(self) -> None:
        """Analyse all that has arrived by now."""
        arrived = self._catalogue.counters["journal_entries"]
        while self._drop_due or not self._window_writer.has_taken(arrived):
            self.advance()
        self._analyse_sealed()

    def seal_arrived(self) -> None:
        """Seal the windows that the journal's rows complete, without analysing them."""
        arrived = self._catalogue.counters["journal_entries"]
        while not self._window_writer.has_taken(arrived):
            self._up_to_date = False
            self._window_writer.advance()

    def rebaseline(self, reference: pa.Table | None, since: float | None) -> Rebaseline | None:
        """Begin a baseline at the event time `since` or the next row, or schedule it if that is to come."""
        self.catch_up()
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
            self.catch_up()
        return mark

    def erase(self, ids: list[str]) -> Erased:
        self.catch_up()
        try:
            return self._eraser.erase(ids)
        finally:
            self._old_rows = self._rows_past_journal()
            self.publish()

    def publish(self) -> None:
        self._on_publish()
        self._up_to_date = self._runner.idle and not (self._baseline_due or self._drop_due)

    def _rows_past_journal(self) -> int:
        return journal.arrived_rows(self._catalogue) - journal.count_rows(self._catalogue)

    def _analyse_sealed(self) -> None:
        while not self._runner.idle:
            self._runner.advance(ROUND_SECONDS)
        if self._baseline_due and (pending := self._baselines.pending):
            self._runner.rebaseline(self._mark_after(pending.row, pending.reference))
            self._analyse_sealed()
        self.publish()

    def _mark_after(self, row: int, reference: str | None) -> Rebaseline:
        now = self._runner.progress
        return Rebaseline(row, now.window, self._window_writer.open_time() or now.time, reference)

    @property
    def _baseline_due(self) -> bool:
        """Whether a changed `reference` setting is waiting to start a new baseline."""
        return self._baselines.pending is not None and self._baselines.pending.time is None

    def _seal_and_analyse(self) -> None:
        """Under load, one round is sealed on a second thread while the round before is analysed."""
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
        with ThreadPoolExecutor(1, "seal") as helper:
            sealing = helper.submit(window_writer.advance)
            runner.advance(ROUND_SECONDS, until=self._round_began)
        runner.offer(sealing.result())
