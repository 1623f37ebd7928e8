"""One of the two tables of a comparison."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from driftkeel.connectors.files import no_usable_row, read_table
from driftkeel.connectors.source import Batch
from driftkeel.connectors.tables import concat
from driftkeel.monitor.pipeline.windows.reference import in_time_order, is_arranged
from driftkeel.monitor.replay.inputs import as_paths, to_batches
from driftkeel.monitor.settings import StreamSettings


@dataclass(frozen=True)
class Side:
    table: pa.Table
    start: float | None  # the earliest and latest event times
    end: float | None

    @classmethod
    def of(cls, table: pa.Table, settings: StreamSettings) -> "Side":
        table, times = in_time_order(table, settings)
        known = times[~np.isnan(times)]
        start, end = (float(known[0]), float(known[-1])) if len(known) else (None, None)
        return cls(table, start, end)

    def is_stretch_of(self, other: "Side") -> bool:
        """Whether event times show that these rows span only a small part of the other's time."""
        if self.start is None or self.end is None or other.start is None or other.end is None:
            return False
        return self.end - self.start < (other.end - other.start) / 2

    @property
    def ordered(self) -> bool:
        """Whether neighbouring rows may be neighbours in time."""
        return self.start is not None or not is_arranged(self.table, None)


def read_rows(data: Any, settings: StreamSettings) -> Batch:
    paths = as_paths(data)
    batches = [read_table(paths, settings)] if paths else list(to_batches(data, settings))
    rejects = [reject for batch in batches for reject in batch.rejects]
    if not any(batch.table.num_rows for batch in batches):
        raise no_usable_row(rejects)
    return Batch(concat(batch.table for batch in batches), rejects)
