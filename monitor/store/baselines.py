"""Stores a stream's current baseline, the one that is scheduled next, and copies of their training data."""

import pyarrow as pa

from driftkeel.core.errors import InputError
from driftkeel.core.report import Rebaseline, StreamReport
from driftkeel.monitor.pipeline.baselines import Baseline, PendingBaseline, fingerprint
from driftkeel.monitor.pipeline.dropping import as_configured, drop_columns
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.archive import REFERENCES, Archive, list_files
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.checkpoints import write_summaries
from driftkeel.monitor.store.disk import decode_table, encode_table, read_file, replace_file
from driftkeel.monitor.store.errors import DamageError, log
from driftkeel.monitor.store.journal import arrived_rows


def stored_baseline(catalogue: Catalogue) -> Baseline:
    return catalogue.get("baseline", Baseline) or Baseline()


def has_expired(catalogue: Catalogue, baseline: Baseline) -> bool:
    """Whether retention has deleted a window of this baseline."""
    return catalogue.counters["expired_windows"] > baseline.start.window


class BaselineStore:
    """The baselines of one data folder. Not thread-safe."""

    def __init__(self, archive: Archive, settings: StreamSettings, configured: pa.Table | None) -> None:
        """If `configured` is not the reference that it was last time, a new baseline is due."""
        self._archive, self._catalogue, self._settings = archive, archive.catalogue, settings
        self._folder = archive.folder / REFERENCES
        self.current = stored_baseline(self._catalogue)
        self.pending = self._catalogue.get("pending baseline", PendingBaseline)
        self.configured = fingerprint(configured)
        if configured is not None:
            self._configure(configured)

    def reference(self) -> pa.Table | None:
        """The training data of the current baseline."""
        try:
            return self._read(self.current.reference)
        except DamageError as error:
            log.error(
                "%s: the reference cannot be read: %s. The baseline is learnt from the rows",
                self._folder,
                error,
            )
            return None

    def keep(self, reference: pa.Table | None, name: str | None = None) -> str | None:
        """Store a copy, since the file will be replaced at the next retraining. Returns its fingerprint."""
        name = name or fingerprint(reference)
        if name is not None:
            try:
                self._read(name)
            except DamageError:
                self._folder.mkdir(exist_ok=True)
                data = encode_table(drop_columns(reference, self._settings.drop))
                replace_file(self._folder / f"{name}.arrow", data)
        return name

    def schedule(self, pending: PendingBaseline) -> None:
        self._catalogue.put("pending baseline", pending)
        self.pending = pending

    def look_back(self, pending: PendingBaseline) -> Rebaseline | None:
        """Where a baseline begins among the stored windows, or None if none of them reaches that far."""
        mark, earliest = None, None
        for file in reversed(list_files(self._catalogue)):
            for earliest in reversed(self._archive.read(file)):
                if (found := pending.start_in(earliest, self._settings)) is None:
                    return mark
                mark = found
        expired = self._catalogue.counters["expired_windows"]
        if expired and earliest and (earliest.start or 0) > (pending.time or 0):
            raise InputError("from: retention has deleted the rows of that time. Choose a later one.")
        return mark

    def begin(self, mark: Rebaseline, report: StreamReport) -> None:
        """Store a new baseline that starts at `mark`. `report` is of the stream so far.

        The incident log will then close as accepted any incident that the new analysis does not find again.
        """
        baseline = self.current.followed_by(mark, report)
        with self._catalogue.transaction():
            self._catalogue.put("baseline", baseline)
            self._catalogue.put("rebaselined", True)
            for name in "pending baseline", "profiles":
                self._catalogue.put(name, None)
            write_summaries(self._catalogue, None)
        self.current, self.pending = baseline, None

    def recut(self, windows: int) -> None:
        self.current = self.current.recut(windows)
        self._catalogue.put("baseline", self.current)

    def prune(self) -> None:
        """Delete the training data of earlier baselines."""
        needed = {f"{each.reference}.arrow" for each in (self.current, self.pending) if each}
        for path in self._folder.glob("*"):
            if path.name not in needed:
                path.unlink()

    def _configure(self, table: pa.Table) -> None:
        catalogue, name = self._catalogue, self.configured
        in_use = name in [each.reference for each in (self.current, self.pending) if each]
        configured = catalogue.get("configured reference", str)
        is_new = name != configured and not (in_use or self._is_current(table))
        if in_use or is_new:
            self.keep(table, name)
        if name == configured:
            return
        with catalogue.transaction():
            if is_new and not arrived_rows(catalogue):
                self.current = Baseline(name, self.current.number + 1)
                catalogue.put("baseline", self.current)
            elif is_new:
                log.warning("%s: the reference changed, so a new baseline begins", catalogue.folder)
                self.schedule(PendingBaseline(name, arrived_rows(catalogue)))
            catalogue.put("configured reference", name)

    def _is_current(self, table: pa.Table) -> bool:
        """Whether `table` equals the current reference, once today's `missing` and `drop` are applied."""
        stored = self.reference() if self.current.reference and self._folder.exists() else None
        return stored is not None and fingerprint(stored) == fingerprint(
            drop_columns(table, self._settings.drop)
        )

    def _read(self, name: str | None) -> pa.Table | None:
        if name is None:
            return None
        return as_configured(decode_table(read_file(self._folder / f"{name}.arrow")), self._settings)
