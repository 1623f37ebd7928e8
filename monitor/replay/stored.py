"""A stream in a data folder, judged as soon as its rows are stored."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.checks.check import FEWEST_ROWS
from driftkeel.core.incident import Incident
from driftkeel.core.report import MutedPeriod, Rebaseline, StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.monitor.pipeline.memory import REJECTS_KEPT
from driftkeel.monitor.pipeline.time_arguments import Moment, Period
from driftkeel.monitor.receipts import Erased
from driftkeel.monitor.replay.gate import too_few
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.catalogue import Catalogue
from driftkeel.monitor.store.journal_writer import Receipt
from driftkeel.monitor.store.quarantine import read_quarantine
from driftkeel.monitor.store.stream import DurableStream


class StoredStream:
    room = 1  # no row may wait outside the store

    def __init__(self, name: str, folder: Path, settings: StreamSettings, reference: pa.Table | None) -> None:
        self._folder = folder
        self.stream = DurableStream(name, folder, settings, reference)
        self.stream.drain()

    @property
    def incidents(self) -> list[Incident]:
        return self.stream.report().incidents

    @property
    def rejects(self) -> list[Reject]:
        with closing(Catalogue(self._folder, read_only=True)) as catalogue:
            return [
                Reject(row.origin, row.reason, row.text) for row in read_quarantine(catalogue, REJECTS_KEPT)
            ]

    def add(self, batch: Batch) -> None:
        self._judge(*self.stream.append([(batch, ())]))

    def flush(self) -> tuple[list[Incident], str | None]:
        """Judge the open window. A time window that is not over stays open, and is judged on trial.

        Returns the incidents of such a trial, and why the rows were not judged, if they are too few.
        """
        rows = self.stream.open_rows
        if 0 < rows < FEWEST_ROWS:
            return [], too_few(rows)
        if any(window.unfinished for window in self.stream.open_windows()):
            return self.stream.try_open_windows()[0], None
        self.stream.flush()
        self.stream.drain()
        return [], None

    def add_labels(self, batch: Batch) -> None:
        self._judge(*self.stream.append_labels([(batch, ())]))

    def accept(self, incident_id: int | None) -> list[Incident]:
        return self.stream.accept(incident_id)

    def rebaseline(self, reference: pa.Table | None, start: Moment | None) -> Rebaseline | None:
        return self.stream.rebaseline(reference, start)

    def mute(self, column: str | None, until: Moment | None, duration: Period | None) -> MutedPeriod:
        return self.stream.mute(column, until, duration)

    def erase(self, ids: Iterable[object]) -> Erased:
        erased = self.stream.erase(ids)
        self.stream.drain()
        return erased

    def history(self) -> StreamHistory:
        return self.stream.history()

    def report(self) -> StreamReport:
        self.stream.recompute()
        return self.stream.report()

    def close(self) -> None:
        self.stream.close()

    def _judge(self, receipt: Receipt) -> None:
        if receipt.refused:
            raise receipt.refused
        self.stream.drain()
