"""Driftkeel on the trial, at its default settings."""

from copy import deepcopy
from dataclasses import replace

import driftkeel
from trial.scoring import Page
from trial.stream import Stream


class Run:
    """Gives a monitor one window at a time, and notes when each incident starts and stops paging."""

    def __init__(self, stream: Stream) -> None:
        self._monitor = driftkeel.Monitor("y", time="ts" if stream.timed else None, window=stream.window)
        self._rows = 0
        self.windows = 0
        self.pages: dict[int, Page] = {}

    def advance(self, stream: Stream, windows: int) -> None:
        while self.windows < windows:
            end = stream.first_row(self.windows + 1) + stream.timed  # the next day's first row ends a day
            self._monitor.update(stream.table[self._rows : end])
            self._note_pages()
            self._rows, self.windows = end, self.windows + 1

    def _note_pages(self) -> None:
        for incident in self._monitor.incidents:
            paging, page = (
                incident.state == "open" and incident.severity != "info",
                self.pages.get(incident.id),
            )
            if paging and page is None:
                self.pages[incident.id] = Page(self.windows, None, tuple(incident.features), incident.summary)
            elif page is not None and (paging or page.closed is None):
                self.pages[incident.id] = replace(page, closed=None if paging else self.windows)


class DriftkeelMonitor:
    """A stream's cases come in order of onset, so each continues a copy of one untouched run."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._untouched = stream, Run(stream)

    def __call__(self, stream: Stream) -> list[Page]:
        self._untouched.advance(self._stream, stream.onset - 1)
        run = deepcopy(self._untouched)
        run.advance(stream, stream.windows)
        return list(run.pages.values())
