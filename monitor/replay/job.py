"""Runs a replay's batches through a stream: in memory, with a cluster's help, or into a data folder."""

import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from driftkeel.connectors.files import no_usable_row
from driftkeel.connectors.source import Batch
from driftkeel.core.checks.check import FEWEST_ROWS
from driftkeel.core.report import RecurrenceProfile
from driftkeel.core.window import Window
from driftkeel.monitor.cluster import in_background
from driftkeel.monitor.pipeline.memory import MemoryStream
from driftkeel.monitor.pipeline.stream import Stream
from driftkeel.monitor.pipeline.windows.ending import too_few
from driftkeel.monitor.pipeline.windows.windower import Windower
from driftkeel.monitor.replay.judging import HERE, judge
from driftkeel.monitor.replay.result import ReplayResult
from driftkeel.monitor.settings import StreamSettings

if TYPE_CHECKING:
    from driftkeel.monitor.replay.remote import Index


@dataclass
class ReplayJob:
    name: str
    settings: StreamSettings
    reference: pa.Table | None
    profile: bool
    pool: Executor
    folder: Path | None
    flush: bool  # whether the last window is judged though it is unfinished
    index: "Index | None" = None

    @property
    def feed_settings(self) -> StreamSettings:
        """The settings for cutting windows. A cluster's index has one time column, however many the input
        has."""
        return self.settings.model_copy(update={"time": self.settings.time[:1]} if self.index else {})

    def run(self, batches: Iterable[Batch]) -> ReplayResult:
        if self.folder is None:
            return _usable(self._analyse(batches))
        # The folder appears whole or not at all.
        with tempfile.TemporaryDirectory(prefix=".replay-", dir=self.folder.parent) as temporary:
            result = _usable(self._store(batches, draft := Path(temporary, self.name)))
            draft.rename(self.folder)
        return result

    def _analyse(self, batches: Iterable[Batch]) -> ReplayResult:
        stream = MemoryStream(self.name, self.settings, self.reference)
        stream.windower = Windower(self.feed_settings)
        analysis = stream.analysis
        sealed: Iterator[list[Window]] = filter(None, map(stream.cut, batches))
        if self.flush:
            sealed = stream.to_the_end(sealed, self.feed_settings)
        if self.index is None:
            with in_background(sealed) as stretches:
                judge(analysis, stretches, HERE, self.pool)
        else:
            judge(analysis, self.index.stretches(sealed), self.index.route, self.pool)
        stream.recompute()
        report = replace(stream.report(), profiles=self._profiles(stream))
        if self.flush and report.rows < FEWEST_ROWS:
            report = replace(report, unjudged=too_few(report.rows))
        return ReplayResult(report, self.settings, stream.rejects, history=stream.history())

    def _store(self, batches: Iterable[Batch], folder: Path) -> ReplayResult:
        from driftkeel.monitor.store.stream import DurableStream

        with closing(DurableStream(self.name, folder, self.settings, self.reference)) as stored:
            stored.drain()
            with in_background(batches) as ready:
                for batch in ready:
                    stored.add(batch)
            tried, unjudged = stored.flush() if self.flush else ([], None)
            stored.store_profiles(self._profiles(stored))
            stored.recompute()
            report = stored.report()
            incidents = list({each.id: each for each in report.incidents + tried}.values())
            report = replace(report, incidents=incidents, unjudged=report.unjudged or unjudged)
            return ReplayResult(report, self.settings, stored.rejects, history=stored.history())

    def _profiles(self, stream: Stream) -> list[RecurrenceProfile]:
        if not self.profile:
            return []
        from driftkeel.monitor.selection.stream_profile import profile_samples

        return profile_samples(stream.samples(), self.settings, stream.report().windows)


def _usable(result: ReplayResult) -> ReplayResult:
    if not result.report.rows:
        raise no_usable_row(result.rejects)
    return result
