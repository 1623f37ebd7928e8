"""The blocking parts of the rebaseline and export requests, which run off the event loop."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

from driftkeel.connectors import payloads
from driftkeel.connectors.limits import MIB
from driftkeel.core.errors import InputError
from driftkeel.monitor.daemon.worker import StreamWorker
from driftkeel.monitor.export_files import MEDIA_TYPES
from driftkeel.monitor.receipts import Rebaselined
from driftkeel.monitor.store.export_writer import write_tables
from driftkeel.monitor.store.stream import DurableStream


@dataclass(frozen=True)
class Export:
    """A finished export in a temporary file. It is complete before the response begins, so it is never cut
    short."""

    file: IO[bytes]
    headers: dict[str, str]

    def chunks(self) -> Iterator[bytes]:
        with self.file:
            self.file.seek(0)
            while chunk := self.file.read(MIB):
                yield chunk


def rebaseline(
    body: bytes, content_type: str, encoding: str | None, start: str | None, stream: DurableStream
) -> Rebaselined:
    reference = payloads.decode(body, content_type, stream.settings, encoding).table if body else None
    return Rebaselined(stream.rebaseline(reference, start))


def export(worker: StreamWorker, asked: Mapping[str, str]) -> Export:
    form = next((each for each in MEDIA_TYPES if each == asked.get("format", "parquet")), None)
    if form is None:
        raise InputError(f"format: choose from {', '.join(MEDIA_TYPES)}.")
    incident = asked.get("incident")
    if incident is not None and not (incident.isdecimal() and len(incident) < 19):
        raise InputError("incident: it should be an incident's number.")
    with ExitStack() as stack, worker.borrow() as stream:
        file = stack.enter_context(tempfile.TemporaryFile())
        tables = stream.export(
            None if incident is None else int(incident), asked.get("from"), asked.get("to")
        )
        rows = write_tables(tables, file, form)
        stack.pop_all()
    headers = {
        "Content-Type": MEDIA_TYPES[form],
        "Content-Length": str(file.tell()),
        "Content-Disposition": f'attachment; filename="{worker.name}.{form}"',
        "Driftkeel-Rows": str(rows),
    }
    return Export(file, headers)
