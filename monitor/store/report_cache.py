"""A durable stream's latest report, kept so that reading it never waits for the analysis."""

import threading
from dataclasses import replace
from typing import Any

from driftkeel.core.report import Note, RecurrenceProfile, StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.mutes import StoredMutes

MOST_NOTES = 200


class ReportCache:
    """The thread that analyses calls `update`. Any thread may call `report`."""

    def __init__(self, catalogue: Catalogue, mutes: StoredMutes) -> None:
        self.stale = False  # no row has come for longer than the `silence` setting
        self.history: StreamHistory
        self._catalogue, self._mutes, self._lock = catalogue, mutes, threading.Lock()
        self._notes = catalogue.get("notes", list[Note]) or []
        self._baseline: int | None = None  # the number of the one that `_analysed` belongs to
        self._analysed = self._report = StreamReport()
        self._report_from: StreamReport | None = None  # the `_analysed` that `_report` was made from
        self._report_with: object = None  # and the counters and mutes that were added

    def update(self, analysed: StreamReport, history: StreamHistory, baseline: int) -> None:
        """Replace the analysis's part of the report. The profiles stay for as long as the baseline does."""
        with self._lock:
            profiles = self._analysed.profiles
            if baseline != self._baseline:
                profiles = self._catalogue.get("profiles", list[RecurrenceProfile]) or []
            self._analysed, self._baseline = replace(analysed, profiles=profiles), baseline
            self.history = history

    def store_profiles(self, profiles: list[RecurrenceProfile]) -> None:
        self._catalogue.put("profiles", profiles)
        with self._lock:
            self._analysed = replace(self._analysed, profiles=profiles)

    def add_note(self, note: Note) -> None:
        notes = [*self._notes, note][-MOST_NOTES:]
        self._catalogue.put("notes", notes)
        self._notes = notes

    def report(self) -> StreamReport:
        """The analysis's report with the current counters and mutes. It is one object until any changes."""
        with self._lock:
            counters, mutes = self._catalogue.counters, self._mutes.mutes
            now: dict[str, Any] = {name: counters[name] for name in ("rows", "rejected_rows", "erased_rows")}
            now |= {"stale": self.stale, "notes": self._notes}
            if self._report_from is not self._analysed or self._report_with != (now, mutes.entries):
                self._report_from, self._report_with = self._analysed, (now, mutes.entries)
                self._report = mutes.add_to(replace(self._analysed, **now))
            return self._report
