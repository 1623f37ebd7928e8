"""The interface through which `Monitor` drives a stream, whether that is in memory or in a data folder."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import pyarrow as pa

from driftkeel.connectors.options import ReadOptions
from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.incident import Incident
from driftkeel.core.report import MutedPeriod, Rebaseline, StreamReport
from driftkeel.core.stream_history import StreamHistory
from driftkeel.monitor.analysis.sampling import ProfileInput
from driftkeel.monitor.pipeline.time_arguments import Moment, Period
from driftkeel.monitor.receipts import Erased

REJECTS_KEPT = 100


class Stream(Protocol):
    """Rows in, incidents out. `MemoryStream` and `DurableStream` give the same incidents for the same rows.

    `add_labels`, `erase` and `export` need stored rows, and raise InputError in memory.
    """

    durable: bool  # whether rows are on disk once `add` returns

    @property
    def read_options(self) -> ReadOptions:
        """How to parse the rows and labels that are to be added."""

    @property
    def incidents(self) -> list[Incident]: ...

    @property
    def rejects(self) -> list[Reject]:
        """Up to REJECTS_KEPT of the rows that could not be used."""

    @property
    def rows_to_buffer(self) -> float:
        """How many rows a caller may collect before `add`, without delaying an incident or a write."""

    def add(self, batch: Batch) -> None:
        """Take rows, and analyse the windows that they complete."""

    def add_labels(self, batch: Batch) -> None:
        """Join late labels to their rows, and analyse the windows that then have enough."""

    def drain(self) -> None:
        """Finish any analysis that is outstanding, as after opening or erasing."""

    def flush(self) -> tuple[list[Incident], str | None]:
        """Analyse the open window now, though it is not full.

        Returns the provisional incidents of a window that must stay open, and the reason if the rows are too
        few to analyse.
        """

    def accept(self, incident_id: int | None) -> list[Incident]:
        """Take one open incident, or all of them, as the new normal."""

    def rebaseline(self, reference: pa.Table | None, start: Moment | None) -> Rebaseline | None:
        """Begin a new baseline at the event time `start`, or at the next row. None if that is yet to come."""

    def mute(self, column: str | None, until: Moment | None, duration: Period | None) -> MutedPeriod:
        """Exclude a column, or all of them, from alerts and from the baseline, starting at the next row."""

    def erase(self, ids: Iterable[object]) -> Erased:
        """Delete the rows and labels with these ids."""

    def export(
        self, incident_id: int | None, start: Moment | int | None, end: Moment | int | None
    ) -> Iterator[pa.Table]:
        """The stored rows with their late labels: all, an incident's, or a period's."""

    def recompute(self) -> None:
        """Bring the stabilities and the model's figures in `report` up to date."""

    def report(self) -> StreamReport: ...

    def history(self) -> StreamHistory:
        """The series that the page draws."""

    def samples(self) -> ProfileInput:
        """The sampled rows from which the resampling profile is computed."""

    def close(self) -> None: ...
