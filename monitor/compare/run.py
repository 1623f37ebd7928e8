"""`compare`, as the command and Python both call it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec

from driftkeel.core.names import require
from driftkeel.monitor.compare.analysis import BatchAnalysis
from driftkeel.monitor.compare.selection import Selections
from driftkeel.monitor.compare.side import Side, read_rows
from driftkeel.monitor.pipeline.dropping import drop_columns, drop_from_reject
from driftkeel.monitor.pipeline.stream import REJECTS_KEPT
from driftkeel.monitor.pipeline.windows.reference import check_size
from driftkeel.monitor.replay.inputs import as_paths
from driftkeel.monitor.replay.result import ReplayResult
from driftkeel.monitor.replay.setup import configure, named_columns, stated


@dataclass(frozen=True, repr=False)
class CompareResult(ReplayResult):
    """A batch against its reference. In `report`, the batch is one window."""

    reference_rows: int = 0
    resampling: Literal["random", "blocks"] = "random"  # how the reference was drawn from
    selection: Selections | None = None

    def to_dict(self) -> dict[str, Any]:
        """The document that `driftkeel compare --json` prints."""
        document: dict[str, Any] = msgspec.to_builtins(self.report)
        own = {name: getattr(self, name) for name in ("reference_rows", "resampling")}
        return document | own | {"selection": msgspec.to_builtins(self.selection)}

    def __repr__(self) -> str:
        return f"CompareResult(rows={self.report.rows}, incidents={len(self.incidents)})"


def compare(
    reference: Any,
    current: Any,
    target: str | None = None,
    *,
    time: str | Sequence[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    stream: str | None = None,
    **settings: Any,
) -> CompareResult:
    """Judge the table `current` against the table `reference`, with the checks that a stream has.

    Each is paths, a data frame, an Arrow table or records. `current` needs no labels. Other keywords are a
    stream's settings, and override those of `stream` in `config`.
    """
    given = stated(target=target, time=time, reference=None, **settings)
    name, chosen = configure(as_paths(current), given, config, stream)
    training, batch = read_rows(reference, chosen), read_rows(current, chosen)
    check_size(training.table)
    names = [*training.table.column_names, *batch.table.column_names]
    for column, setting in (named_columns(chosen, given) | dict.fromkeys(chosen.time, "time")).items():
        require(column, dict.fromkeys(names), setting)
    sides = (Side.of(drop_columns(rows.table, chosen.drop), chosen) for rows in (training, batch))
    analysis = BatchAnalysis(chosen, *sides)
    return CompareResult(
        replace(analysis.report(), name=name, rejected_rows=len(batch.rejects)),
        chosen,
        [drop_from_reject(reject, chosen.drop) for reject in batch.rejects[:REJECTS_KEPT]],
        reference_rows=len(training.table),
        resampling="blocks" if analysis.in_blocks else "random",
        selection=analysis.selections,
    )
