"""Background maintenance of a data folder: compaction of small files, retention, and checksum scrubbing."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import chain

from driftkeel.connectors.limits import MIB
from driftkeel.core.window import Window
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.archive import Archive, WindowFile, list_files
from driftkeel.monitor.store.label_waits import WAIT_SECONDS
from driftkeel.monitor.store.labels import expire_labels
from driftkeel.monitor.store.parquet import can_share_file
from driftkeel.monitor.store.retention_clock import RetentionClock

RECENT_WINDOWS = 512  # always have a file each
PACK_WINDOWS = 128  # older ones are merged once this many are due
OVERDUE_WINDOWS = 10_000  # and, from this many, even while rows are waiting
SMALL_BYTES, SMALL_ROWS = MIB, 100_000
PACK_BYTES, PACK_ROWS, PACK_CELLS = 16 * MIB, 250_000, 16_000_000

SCRUB_FILES, SCRUB_BYTES = 256, 64 * MIB
EXPIRY_FILES = 10_000
KEPT_KEYS, KEY_SECONDS = 1_000_000, 86_400  # an idempotency key is forgotten once it is past both
KEPT_EVENTS = 10_000
PRUNED_ROWS = 250_000


class Maintenance:
    """Each call does a bounded amount of work. Not thread-safe."""

    def __init__(self, archive: Archive, settings: StreamSettings, age: RetentionClock) -> None:
        catalogue = archive.catalogue
        self._catalogue, self._archive = catalogue, archive
        self._retention, self._age = settings.retention, age
        # Merging starts at the first of these windows, and no window from the second on has been merged.
        self._start, self._packed = catalogue.get("packed", tuple[int, int]) or (0, 0)
        self._scrubbed = 0
        spans = [span for span in (settings.retention, settings.label_wait) if isinstance(span, timedelta)]
        self._unmatched_seconds = max([WAIT_SECONDS, *(span.total_seconds() for span in spans)])

    def compaction_due(self, windows: int, *, busy: bool = False) -> bool:
        return windows - RECENT_WINDOWS - self._packed >= (OVERDUE_WINDOWS if busy else PACK_WINDOWS)

    def compact(self, windows: int) -> None:
        """Merge the oldest run of small files into one."""
        run, contents = self._next_run(limit := windows - RECENT_WINDOWS)
        start = packed = run[-1].last_window + 1 if run else limit
        with self._archive.change([contents] if contents else [], run[-1].age if run else 0) as packs:
            for merged in packs:
                for file in run:
                    self._archive.remove(file)
                if _is_small(merged) and self._retention is None:  # one that kept growing would never expire
                    start = merged.first_window
            self._catalogue.put("packed", (start, packed))
        self._start, self._packed = start, packed

    def expire(self, windows: int, safe_step: int) -> None:
        """Delete the files that are past the retention, unless the analysis may need them again."""
        if self._retention is None:
            return
        catalogue = self._catalogue
        needed = [
            catalogue.value("SELECT min(window_number) FROM steps WHERE number > ?", safe_step),
            catalogue.value("SELECT min(window_number) FROM coverage WHERE waiting = 1"),
            windows - self._retention if isinstance(self._retention, int) else windows,
        ]
        limit = min(window for window in needed if window is not None)
        cutoff = self._age() - (
            self._retention.total_seconds() if isinstance(self._retention, timedelta) else 0
        )
        files = list_files(catalogue, limit=EXPIRY_FILES)
        expired = [file for file in files if file.last_window < limit and file.age <= cutoff]
        if expired and catalogue.get("rebuilding", str) is None:
            self._delete(expired)
        elif isinstance(self._retention, timedelta):
            self._prune("quarantine", "age <= ?", cutoff)
        self._expire_unmatched_labels()

    def prune(self) -> None:
        """Delete old idempotency keys and outbox events."""
        newest = "(SELECT max(number) FROM idempotency_keys)"
        self._prune(
            "idempotency_keys", f"number <= {newest} - ? AND age < ?", KEPT_KEYS, self._age() - KEY_SECONDS
        )
        self._catalogue.run("DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?", KEPT_EVENTS)

    def scrub(self) -> None:
        """Check every file's size, and the checksums of the next few in turn."""
        self._archive.reconcile()
        files = list_files(self._catalogue, self._scrubbed, SCRUB_FILES) or list_files(
            self._catalogue, 0, SCRUB_FILES
        )
        budget = SCRUB_BYTES
        for file in files:
            self._archive.check(file)
            self._scrubbed, budget = file.last_window + 1, budget - file.bytes
            if budget < 0:
                break

    def _next_run(self, limit: int) -> tuple[list[WindowFile], list[Window]]:
        """Files to merge and their windows, or else files to pass over and no windows."""
        files = list_files(self._catalogue, self._start, 2 * PACK_WINDOWS)
        files = [file for file in files if file.last_window < limit]
        pairs = (index for index in range(len(files)) if len(_small_run(files[index : index + 2])) == 2)
        if (first := next(pairs, None)) is None:
            return files, []
        run = _small_run(files[first:])
        contents = self._read_narrow(run)
        del run[len(contents) :]
        while len(run) > 1:
            windows = list(chain.from_iterable(contents[: len(run)]))
            if all(contents[: len(run)]) and can_share_file(windows):
                return run, windows
            del run[len(run) // 2 :]
        return run, []

    def _read_narrow(self, files: Sequence[WindowFile]) -> list[list[Window]]:
        """The windows of as many files as fit in memory as one table. Sparse files are small only on disk."""
        contents, names, rows = list[list[Window]](), set[str](), 0
        for file in files:
            windows, rows = self._archive.read(file), rows + file.row_count
            names.update(*(window.table.column_names for window in windows))
            if contents and rows * len(names) > PACK_CELLS:
                break
            contents.append(windows)
        return contents

    def _delete(self, files: Sequence[WindowFile]) -> None:
        catalogue, newest = self._catalogue, files[-1]
        with self._archive.change():
            for file in files:
                self._archive.remove(file)
            catalogue.count(
                "expired_windows", sum(file.last_window - file.first_window + 1 for file in files)
            )
            catalogue.count("expired_rows", sum(file.row_count for file in files))
            self._prune("quarantine", "age <= ?", newest.age)
            expire_labels(catalogue, newest.last_window)

    def _expire_unmatched_labels(self) -> None:
        """Delete old labels that match no indexed row, such as those for rows that came with their own."""
        catalogue, cutoff = self._catalogue, self._age() - self._unmatched_seconds
        if (catalogue.value("SELECT age FROM labels ORDER BY number LIMIT 1") or cutoff) < cutoff:
            rowless = "NOT EXISTS (SELECT 1 FROM row_ids r WHERE r.id = labels.id)"
            expired = catalogue.counters["expired_rows"]
            self._prune("labels", f"age < ? AND rows_before <= ? AND {rowless}", cutoff, expired)

    def _prune(self, table: str, condition: str, *values: object) -> None:
        """Delete some of the oldest rows that meet `condition`, without a scan of the whole table."""
        oldest = f"number < (SELECT min(number) FROM {table}) + {PRUNED_ROWS}"
        self._catalogue.run(f"DELETE FROM {table} WHERE {oldest} AND {condition}", *values)


def _is_small(file: WindowFile) -> bool:
    return file.bytes < SMALL_BYTES and file.row_count < SMALL_ROWS and not file.damaged


def _small_run(files: Sequence[WindowFile]) -> list[WindowFile]:
    """The leading files that are small and consecutive, up to the size of one merged file."""
    run: list[WindowFile] = []
    size = rows = 0
    for file in files:
        follows = not run or file.first_window == run[-1].last_window + 1
        if not (follows and _is_small(file)) or size >= PACK_BYTES or rows >= PACK_ROWS:
            break
        run.append(file)
        size, rows = size + file.bytes, rows + file.row_count
    return run
