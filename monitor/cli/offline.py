"""Carries out a command on a stream's folder, while no daemon has it open."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.names import require
from driftkeel.core.report import MutedPeriod
from driftkeel.monitor.config import load_config
from driftkeel.monitor.export_files import Format
from driftkeel.monitor.pipeline.dropping import as_configured
from driftkeel.monitor.receipts import Erased, Rebaselined
from driftkeel.monitor.replay.setup import read_reference
from driftkeel.monitor.store.export_writer import write_tables
from driftkeel.monitor.store.stream import DurableStream


class OfflineClient:
    """Stands in for DaemonClient, and opens the stream itself for each command."""

    def __init__(self, config: Path) -> None:
        self._config = load_config(config)

    def accept(self, stream: str, incident: int | None) -> list[Incident]:
        with self._open(stream) as opened:
            return opened.accept(incident)

    def rebaseline(self, stream: str, reference: pa.Table | None, start: str | None) -> Rebaselined:
        with self._open(stream) as opened:
            table = None if reference is None else as_configured(reference, opened.settings)
            return Rebaselined(opened.rebaseline(table, start))

    def mute(self, stream: str, column: str | None, until: str | None, duration: str | None) -> MutedPeriod:
        with self._open(stream) as opened:
            return opened.mute(column, until, duration)

    def erase(self, stream: str, ids: list[str]) -> Erased:
        with self._open(stream) as opened:
            return opened.erase(ids)

    def export(
        self,
        stream: str,
        incident: int | None,
        start: str | None,
        end: str | None,
        sink: IO[bytes],
        form: Format,
    ) -> int:
        with self._open(stream) as opened:
            return write_tables(opened.export(incident, start, end), sink, form)

    @contextmanager
    def _open(self, stream: str) -> Iterator[DurableStream]:
        name = require(stream, self._config.streams, "stream", "stream")
        folder, settings = Path(self._config.data_dir, name), self._config.streams[name]
        if not folder.is_dir():
            raise InputError(f"The stream {name!r} has stored nothing yet: there is no {folder}.")
        with closing(DurableStream(name, folder, settings, read_reference(None, settings))) as opened:
            for webhook in self._config.webhooks:
                opened.events(webhook)  # so that the daemon later delivers what this command causes
            yield opened
