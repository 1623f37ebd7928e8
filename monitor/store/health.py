"""Tracks whether a data folder can be written to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.disk import replace_file
from driftkeel.monitor.store.errors import StorageError, log

LEAST_PROBE, LARGEST_PROBE = 2**18, 2**24


class WriteHealth:
    """`fault` is the cause of the last failed write, until `probe` succeeds."""

    def __init__(self, folder: Path) -> None:
        self.fault: str | None = None
        self._folder = folder
        self._wanted_bytes = 0

    @contextmanager
    def recording_faults(self, size: Callable[[], int] = int) -> Iterator[None]:
        """Turn any failure of the disk into a StorageError, and remember it with the `size` of the write."""
        try:
            yield
        except OSError as error:
            cause = (
                str(error)
                if isinstance(error, StorageError)
                else f"{self._folder}: {error.strerror or error}"
            )
            if self.fault is None:
                log.error("Storage has failed, and nothing is acknowledged until it works again: %s", cause)
            self.fault, self._wanted_bytes = cause, max(self._wanted_bytes, size())
            raise StorageError(cause) from error

    def probe(self, catalogue: Catalogue) -> None:
        """Clear the fault if a file and the catalogue both take a write as large as the one that failed."""
        if self.fault is None:
            return
        size, path = min(max(self._wanted_bytes, LEAST_PROBE), LARGEST_PROBE), self._folder / "probe"
        with suppress(OSError):
            replace_file(path, bytes(size))
            path.unlink()
            catalogue.run("REPLACE INTO state VALUES ('probe', zeroblob(?))", size)
            catalogue.put("probe", None)
            self.fault, self._wanted_bytes = None, 0
            log.warning("Storage works again: %s", self._folder)
