"""The daemon's pipeline inside a Python program."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from driftkeel.connectors.frames import as_labels, river_batches
from driftkeel.connectors.logs.entries import find_entry
from driftkeel.connectors.source import Batch
from driftkeel.connectors.tables import concat
from driftkeel.core.errors import InputError
from driftkeel.core.incident import Incident
from driftkeel.core.names import require
from driftkeel.core.report import MutedPeriod, Rebaseline
from driftkeel.monitor.export_files import format_of, replacing
from driftkeel.monitor.inputs import with_target
from driftkeel.monitor.pipeline.memory import MemoryStream
from driftkeel.monitor.pipeline.stream import Stream
from driftkeel.monitor.pipeline.time_arguments import Moment, Period
from driftkeel.monitor.receipts import Erased
from driftkeel.monitor.replay.inputs import as_paths, to_batches
from driftkeel.monitor.replay.result import ReplayResult
from driftkeel.monitor.replay.setup import configure, named_columns, read_reference, stated
from driftkeel.monitor.store.export_writer import write_tables
from driftkeel.monitor.store.stream import DurableStream

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Converting rows one by one is slow, so in memory they wait for their window, or at most this long.
HELD_ROWS, HELD_SECONDS = 256, 1.0


class Monitor:
    """Takes rows as they come, and opens the incidents that a daemon would. Use it from one thread.

    Keywords are a stream's settings, and override those of `stream` in `config`. Without `store` it keeps
    only summaries, in memory. With `store`, a data folder, a row is durable once its call returns, and a new
    Monitor or a daemon carries on from there.
    """

    def __init__(
        self,
        target: str | None = None,
        *,
        time: str | Sequence[str] | None = None,
        window: int | str | None = None,
        reference: Any = None,
        config: str | os.PathLike[str] | None = None,
        stream: str | None = None,
        store: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        given = stated(target=target, time=time, window=window, reference=reference, **settings)
        name, self.settings = configure([], given, config, stream)
        training = read_reference(reference, self.settings)
        self._stream: Stream = (
            DurableStream(name, Path(store, name), self.settings, training)
            if store
            else MemoryStream(name, self.settings, training)
        )
        self._stream.drain()
        self._options = self._stream.read_options
        self._unchecked = named_columns(self.settings, given, training) | dict.fromkeys(
            self.settings.time, "time"
        )
        if self.settings.joins_labels:
            self._unchecked.pop(str(self.settings.target), None)
        self._held: list[tuple[dict[Any, Any], Any]] = []
        self._held_since = 0.0
        self._known = len(self._stream.incidents)
        self.opened: list[Incident] = []  # by the last call that took rows or labels

    @property
    def drift_detected(self) -> bool:
        """Whether the last call opened an incident, as with river's detectors."""
        return bool(self.opened)

    @property
    def incidents(self) -> list[Incident]:
        self._release()
        return self._stream.incidents

    def update(self, rows: Any, y: Any = None) -> list[Incident]:
        """Take rows, and return the incidents that they open.

        `rows` is a data frame, an Arrow table, records, a river stream, or one row as a dict. As in
        scikit-learn, the labels may come apart from them, as `y`.
        """
        if isinstance(rows, Mapping) and not find_entry(rows) and not all(map(np.ndim, rows.values())):
            self.learn_one(rows, y)
            return self.opened
        self._release()
        for batch in to_batches(rows, self._options) if y is None else [self._labelled(rows, y)]:
            self._check(batch, self._unchecked.values())
            self._stream.add(batch)
        return self._note_opened()

    def learn_one(self, x: Mapping[Any, Any], y: Any = None) -> None:
        """Take one row, as a river model does."""
        if not isinstance(x, Mapping):
            raise InputError(f"x: one row is a dict of its features, not {type(x).__name__}.")
        if y is not None:
            self._target()
        if not self._held:
            self._held_since = monotonic()
        self._held.append((dict(x), y))
        due = len(self._held) >= min(self._stream.rows_to_buffer, HELD_ROWS)
        if due or monotonic() - self._held_since > HELD_SECONDS:
            self._release()
        self._note_opened()

    def flush(self) -> list[Incident]:
        """Judge the rows of the unfinished window now, as at the end of a batch. Returns what they open.

        Raises InputError if they are too few to judge. They then wait for more. In a store, a time window
        that is not over stays open, and its incidents come again when it is sealed.
        """
        self._release()
        tried, reason = self._stream.flush()
        if reason:
            raise InputError(f"flush: {reason}.")
        self.opened = self._note_opened() + tried
        return self.opened

    def add_labels(self, labels: Any) -> list[Incident]:
        """Join late labels, as rows with the `id` and the target. Returns the incidents that they open."""
        for batch in to_batches(labels, self._options):
            self._stream.add_labels(batch)
        return self._note_opened()

    def accept(self, incident_id: int | None = None) -> list[Incident]:
        """Take an open incident, or all of them, as the new normal."""
        self._release()
        return self._stream.accept(incident_id)

    def rebaseline(self, reference: Any = None, *, start: Moment | None = None) -> Rebaseline | None:
        """Begin a new baseline, as after retraining. Open incidents are accepted, and the past stays.

        It is learnt from `reference` (paths or rows), or else from the rows that follow. It holds from the
        next row, or from the event time `start`. Returns where it began, or None if that is yet to come.
        """
        self._release()
        settings = self.settings.model_copy(update={"reference": tuple(as_paths(reference))})
        mark = self._stream.rebaseline(read_reference(reference, settings), start)
        self._note_opened()
        return mark

    def mute(
        self, column: str | None = None, *, until: Moment | None = None, duration: Period | None = None
    ) -> MutedPeriod:
        """Keep the coming rows of a column, or of all, from opening incidents and out of the baseline."""
        self._release()
        return self._stream.mute(column, until, duration)

    def erase(self, ids: Any) -> Erased:
        """Remove the rows and labels with this id, or these ids, from the store."""
        several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
        erased = self._stream.erase(ids if several else [ids])
        self._stream.drain()
        return erased

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        incident: int | None = None,
        start: Moment | int | None = None,
        end: Moment | int | None = None,
    ) -> "pd.DataFrame | int":
        """The stored rows with their late labels: all, an incident's, or those from `start` up to `end`.

        With `path`, they are written there as Parquet or CSV and counted. Without, they are returned.
        """
        tables = self._stream.export(incident, start, end)
        if path is None:
            return concat(tables).to_pandas()
        with replacing(Path(path)) as file:
            return write_tables(tables, file, format_of(Path(path)))

    def result(self) -> ReplayResult:
        """What is known now."""
        self._release()
        stream = self._stream
        stream.recompute()
        return ReplayResult(stream.report(), self.settings, stream.rejects, history=stream.history())

    def to_frame(self) -> "pd.DataFrame":
        return self.result().to_frame()

    def plot(self) -> "Figure":
        return self.result().plot()

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _repr_html_(self) -> str:
        return self.result()._repr_html_()

    def _target(self) -> str:
        if self.settings.target is None:
            raise InputError('Labels need a name. Give the Monitor a target, as in Monitor("y").')
        return self.settings.target

    def _labelled(self, rows: Any, y: Any) -> Batch:
        target = self._target()
        if not np.ndim(y := as_labels(y)):
            raise InputError(f"y: give one label for each row, not {y!r}.")
        batch, given = with_target(rows, y, self._options)
        kept = [name for name in batch.table.column_names if name not in (given, target)]
        return Batch(batch.table.select(kept).append_column(target, batch.table[given]), batch.rejects)

    def _release(self) -> None:
        """Hand the rows that `learn_one` has buffered to the stream."""
        held, self._held = self._held, []
        for batch in river_batches(held, self.settings.target, self._options):
            self._check(batch, {"time"})  # a dict may leave out any feature
            try:
                self._stream.add(batch)
            except InputError:  # the dates are ambiguous, until a later row settles them
                self._held = [] if self._stream.durable else held
                raise

    def _check(self, batch: Batch, settings: Collection[str]) -> None:
        """Raise if the first rows lack a column that the settings name. Later, that is a change of schema."""
        for name, setting in self._unchecked.items():
            if setting in settings and batch.table.num_rows:
                require(name, batch.table.column_names, setting)
        self._unchecked = {}

    def _note_opened(self) -> list[Incident]:
        incidents = self._stream.incidents
        self.opened, self._known = incidents[self._known :], len(incidents)
        return self.opened
