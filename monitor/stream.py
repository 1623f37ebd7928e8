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
from driftkeel.core.dataset import Dataset
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.report import RecurrenceProfile, StreamReport
from driftkeel.monitor.analysis.sampling import SampleName
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store import journal
from driftkeel.monitor.store.age import Age
from driftkeel.monitor.store.archive import Archive
from driftkeel.monitor.store.basis import establish
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.health import Health
from driftkeel.monitor.store.intake import Intake, Item, Receipt, Role
from driftkeel.monitor.store.judge import Judge
from driftkeel.monitor.store.labels import Labels
from driftkeel.monitor.store.lock import lock_folder
from driftkeel.monitor.store.outbox import Event, Outbox
from driftkeel.monitor.store.sealer import Sealer
from driftkeel.monitor.store.steps import last_step
from driftkeel.monitor.store.upkeep import Upkeep
from driftkeel.monitor.windows.reference import reference_windows

ROUND_SECONDS = 0.5


class Stream:
    """Any thread may call any method. Appending and reporting never wait for the analysis.

    A method that the disk fails raises StorageError, and may be called again.
    """

    def __init__(
        self, name: str, folder: Path, settings: StreamSettings, reference: pa.Table | None = None
    ) -> None:
        """Open or create the stream. `advance` then catches up, or rebuilds under changed settings."""
        self.name, self.folder, self.settings = name, folder, settings
        baseline = [] if reference is None else reference_windows(reference, settings)
        self._health = Health(folder)
        with self._health.watching(), ExitStack() as stack:
            stack.enter_context(lock_folder(folder))
            self._catalogue = catalogue = stack.enter_context(closing(Catalogue(folder)))
            self._archive = archive = Archive(catalogue)
            basis = establish(catalogue, archive, settings, reference)
            archive.take_stock()
            self._age = Age(catalogue)
            self._intake = Intake(catalogue, settings, self._age)
            self._sealer = Sealer(archive, settings, self._age)
            self._outbox = Outbox(catalogue)
            self._judge = Judge(archive, settings, basis.generation, baseline, self._outbox)
            self._upkeep = Upkeep(archive, settings, self._age)
            self._profiles = catalogue.get("profiles", list[RecurrenceProfile]) or []
            self._work, self._turnstile = threading.Lock(), threading.Lock()
            self._reporting = threading.Lock()
            self._heard_at = time.monotonic()
            self._flushed_since: float | None = None
            self._stale = self._closed = False
            self._round_began = 0  # the last step before the latest round of sealing
            # Going over these again, in a rebuild, is no reason to turn new rows away.
            self._old_rows = catalogue.counters["rows"] - journal.count_rows(catalogue)
            self._report = StreamReport()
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
        counters = self._catalogue.counters
        settled = max(self._sealer.open_rows + self._judge.rows, self._old_rows)
        least = 0 if self._sealer.idle and self._judged_all else 1
        return max(counters["rows"] - settled + counters["labels"], least)

    def append(self, items: Sequence[Item]) -> list[Receipt]:
        """Store batches, each with its idempotency keys. On return they and their positions are durable."""
        if any(batch.table.num_rows for batch, _ in items):
            self._heard_at, self._stale = time.monotonic(), False
        return self._append(items, "rows")

    def append_labels(self, items: Sequence[Item]) -> list[Receipt]:
        if not self.settings.joins_labels:
            raise InputError(f"The stream {self.name!r} takes no late labels: set its `id` and `target`.")
        return self._append(items, "labels")

    def known_keys(self, keys: Iterable[str], role: Role = "rows") -> set[str]:
        return self._intake.known_keys(keys, role)

    def position(self, role: Role = "rows") -> Position | None:
        return self._intake.position(role)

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
        with self._health.watching(), self._catalogue.transaction():
            journal.append(self._catalogue, [journal.Entry("flush")])

    def close_idle(self, now: float | None = None) -> None:
        """Silence until `now`, on the monotonic clock, makes the stream stale and closes a time window."""
        heard_at, settings = self._heard_at, self.settings
        silence = timedelta(seconds=(time.monotonic() if now is None else now) - heard_at)
        self._stale = silence >= settings.silence
        if isinstance(settings.window, int) or self._flushed_since == heard_at:
            return
        if self._stale or silence >= settings.window + settings.lateness:
            self.flush()
            self._flushed_since = heard_at

    def recompute(self) -> None:
        """Refresh the three stabilities, if anything has been analysed since."""
        with self._working():
            if self._judge.recompute():
                self._publish()

    def accept(self, incident_id: int | None) -> list[Incident]:
        """Take one incident, or all that are open, as the new normal from the last row that has arrived."""
        with self._working():
            arrived = self._catalogue.counters["journal_entries"]
            while not self._sealer.has_taken(arrived):
                self._advance()
            while not self._judge.idle:
                self._judge.advance(ROUND_SECONDS)
            self._publish()
            accepted = self._judge.accept(incident_id)
            self._publish()
            return accepted

    def samples(self) -> dict[SampleName, Dataset]:
        with self._working():
            return self._judge.analysis.samples()

    def store_profiles(self, profiles: list[RecurrenceProfile]) -> None:
        with self._health.watching():
            self._catalogue.put("profiles", profiles)
        self._profiles = profiles

    def maintain(self) -> None:
        """Save the analysis, apply the retention and look for damage. Call it about once a minute."""
        with self._working():
            # Deleting comes first, since it is what makes room on a full disk.
            self._upkeep.expire(self._sealer.windows, self._judge.safe_step)
            self._upkeep.scrub()
            self._upkeep.prune()
            self._judge.save()
            self._age.save()

    def probe(self) -> None:
        """Clear `fault` if the disk takes writes again."""
        self._health.probe(self._catalogue)

    def events(self, consumer: str) -> list[Event]:
        """The next changes of incidents that `consumer` has not had. A new one starts from this opening."""
        with self._health.watching():
            return self._outbox.events(consumer)

    def mark_delivered(self, consumer: str, event_id: int) -> None:
        with self._health.watching():
            self._outbox.mark_delivered(consumer, event_id)

    def report(self) -> StreamReport:
        """The same object for as long as nothing changes."""
        with self._reporting:
            counters = self._catalogue.counters
            now: dict[str, Any] = {name: counters[name] for name in ("rows", "rejected_rows")}
            now |= {"stale": self._stale, "profiles": self._profiles}
            if any(getattr(self._report, name) != value for name, value in now.items()):
                self._report = replace(self._report, **now)
            return self._report

    def close(self) -> None:
        """Release the folder. Rows that are not sealed yet stay in it for the next opening."""
        with self._working():
            if not self._closed:
                self._closed = True
                with self._resources, suppress(OSError):  # saving only shortens the next start
                    self._judge.save()
                    self._age.save()

    def _append(self, items: Sequence[Item], role: Role) -> list[Receipt]:
        with self._health.watching(lambda: sum(batch.table.nbytes for batch, _ in items)):
            return self._intake.append(items, role)

    def _advance(self) -> bool:
        sealer, upkeep = self._sealer, self._upkeep
        if not (sealer.idle and self._judge.idle):
            self._judged_all = False
            try:
                self._seal_and_judge()
            finally:
                if not self._judge.failed:
                    self._publish()
        busy = not (sealer.idle and self._judged_all)
        if upkeep.packing_due(sealer.windows, busy=busy):
            upkeep.pack(sealer.windows)
        return busy or upkeep.packing_due(sealer.windows)

    def _seal_and_judge(self) -> None:
        """Under load, each round is sealed while the one before is judged."""
        sealer, judge = self._sealer, self._judge
        if sealer.idle or (judge.step < self._round_began and not judge.failed):
            judge.advance(ROUND_SECONDS)
            return
        self._round_began = last_step(self._catalogue)
        if judge.idle:
            judge.offer(sealer.advance())
            if sealer.idle:
                judge.advance(ROUND_SECONDS)
            return
        with ThreadPoolExecutor(1, f"seal {self.name}") as helper:
            sealing = helper.submit(sealer.advance)
            judge.advance(ROUND_SECONDS, until=self._round_began)
        judge.offer(sealing.result())

    def _publish(self) -> None:
        coverage = Labels(self._catalogue, self.settings).coverage() if self.settings.joins_labels else None
        report = self._judge.analysis.report()
        report = replace(
            report,
            name=self.name,
            windows=report.windows + self._judge.skipped,
            label_coverage=coverage,
            noticed_at=self._outbox.noticed_at,
        )
        if (announced := self._outbox.incidents_ahead_of(self._judge.step)) is not None:
            report = replace(report, incidents=announced)  # or an alert would resolve, and then page again
        with self._reporting:
            self._report = report
        self._judged_all = self._judge.idle

    @contextmanager
    def _working(self) -> Iterator[None]:
        # Without the turnstile, a thread that calls `advance` in a loop would win the lock every time.
        with self._turnstile:
            self._work.acquire()
        try:
            with self._health.watching():
                yield
        finally:
            self._work.release()
