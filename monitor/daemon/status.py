"""The document at /v1/streams: how each stream is doing, in brief."""

from dataclasses import dataclass

from driftkeel.core.incident import Incident
from driftkeel.core.report import Definition


@dataclass(frozen=True)
class StreamStatus:
    name: str
    state: str
    stale: bool
    rows: int
    rejected_rows: int
    backlog_rows: int
    windows: int
    stability: dict[Definition, float | None]
    open_incidents: list[Incident]
    problems: dict[str, str]  # what is failing now, and why: the storage, a source, a job or a webhook


@dataclass(frozen=True)
class DaemonStatus:
    ready: bool
    streams: list[StreamStatus]
