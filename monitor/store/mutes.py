"""Keeps a stream's muted periods in its catalogue."""

import threading
from dataclasses import replace

from driftkeel.core.report import MutedPeriod
from driftkeel.core.window import Window
from driftkeel.monitor.pipeline.baselines import StreamProgress
from driftkeel.monitor.pipeline.mutes import Mute, Mutes
from driftkeel.monitor.pipeline.time_arguments import Moment, Period
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.journal import arrived_rows


class StoredMutes:
    """A thread-safe `Mutes` whose changes are saved."""

    def __init__(self, catalogue: Catalogue, settings: StreamSettings) -> None:
        self._catalogue, self._lock = catalogue, threading.RLock()
        self.mutes = Mutes(settings, catalogue.get("mutes", list[Mute]) or [])
        self._saved = self.mutes.entries

    def add(
        self, column: str | None, until: Moment | None, duration: Period | None, now: StreamProgress
    ) -> MutedPeriod:
        columns = [name for (name,) in self._catalogue.run("SELECT name FROM column_names")]
        with self._lock:
            before, now = self.mutes.entries, replace(now, row=arrived_rows(self._catalogue))
            period = self.mutes.add(column, until, duration, now, columns)
            self._save_or_revert(before)
        return period

    def expire(self) -> None:
        """End the mutes whose time has passed. Call it before storing rows, so that those are not muted."""
        with self._lock:
            before = self.mutes.entries
            if self.mutes.expire(arrived_rows(self._catalogue)):
                self._save_or_revert(before)

    def apply(self, window: Window) -> Window:
        with self._lock:
            return self.mutes.apply(window)

    def save(self) -> None:
        with self._lock:
            if self.mutes.entries != self._saved:
                self._catalogue.put("mutes", self.mutes.entries)
                self._saved = self.mutes.entries

    def _save_or_revert(self, before: list[Mute]) -> None:
        try:
            self.save()
        except OSError:
            self.mutes.entries = before
            raise
