"""Notices which files have changed, and for how long they have been quiet."""

import time
from dataclasses import dataclass
from pathlib import Path

from driftkeel.connectors.folder.ledger import Progress
from driftkeel.connectors.locations import File, Location, natural_order

SCAN_SHARE = 0.1  # of the time, at most, goes to listing a large folder
LOCAL_INTERVAL = 0.2
REMOTE_INTERVAL = 2.0


@dataclass(frozen=True)
class Change:
    """A file that may hold unread rows. Times are on the monotonic clock."""

    key: str
    file: File
    first_seen: float
    last_changed: float
    quiet: float = 0  # seconds for which it has not changed
    settled: bool = False
    watched: bool = False  # for as long as it takes to settle, changing or not


class Watch:
    def __init__(self, address: str, settle: float, state: Path) -> None:
        # The windows that we write are Parquet files too, in DATA/STREAM beside the source's state.
        self._location = Location(address, excluded=[state, *state.absolute().parents[:2]])
        self._settle = settle
        self._interval = REMOTE_INTERVAL if "://" in address else LOCAL_INTERVAL
        self._due = 0.0
        self.changes: dict[str, Change] = {}

    def scan(self, known: dict[str, Progress]) -> list[Change]:
        """The files with something unread, by name. Empty if it is too soon to look again."""
        if (wait := self._due - time.monotonic()) > 0:
            time.sleep(min(wait, 1))
            if wait > 1:
                return []
        started = time.monotonic()
        present = self._location.files()
        now = time.monotonic()
        self._due = now + max(self._interval, (now - started) / SCAN_SHARE)
        unread = [key for key, file in present.items() if file.size and not _is_read(file, known.get(key))]
        self.changes = {
            key: self._change(key, present[key], now) for key in sorted(unread, key=natural_order)
        }
        return list(self.changes.values())

    def _change(self, key: str, file: File, now: float) -> Change:
        before = self.changes.get(key)
        if before is None:
            return Change(key, file, now, now)
        watched = now - before.first_seen >= self._settle
        if file != before.file:
            return Change(key, file, before.first_seen, now, watched=watched)
        quiet = now - before.last_changed
        if settled := quiet >= self._settle:  # another machine's clock is trusted only once ours agrees
            quiet = max(quiet, time.time() - file.modified / 1e9)
        return Change(key, file, before.first_seen, before.last_changed, quiet, settled, watched)


def _is_read(file: File, known: Progress | None) -> bool:
    if known is None or not known.finished:
        return False
    return (file.size, file.modified, file.inode) == (known.size, known.modified, known.inode)
