"""A stream that keeps summaries and no rows."""

import math
from dataclasses import replace
from typing import Any

import pyarrow as pa

from driftkeel.connectors.source import Batch, Reject
from driftkeel.core.incident import Incident
from driftkeel.core.report import StreamReport
from driftkeel.core.window import Window
from driftkeel.monitor.analysis.analysis import Analysis
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.windows.reference import reference_windows
from driftkeel.monitor.windows.windower import Windower

REJECTS_KEPT = 100


class MemoryStream:
    """`add` cuts and judges. A replay does the two apart, on different threads."""

    def __init__(self, name: str, settings: StreamSettings, reference: pa.Table | None) -> None:
        self.windower = Windower(settings)
        self.analysis = Analysis(settings)
        self.rejects: list[Reject] = []
        self._name, self._settings, self._rejected = name, settings, 0
        if reference is not None:
            self.analysis.learn_reference(reference_windows(reference, settings))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"analysis": self.analysis.dump()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.analysis = Analysis.load(self._settings, state["analysis"])

    @property
    def incidents(self) -> list[Incident]:
        return self.analysis.incidents

    @property
    def room(self) -> float:
        """How many more rows seal a window, if they are counted."""
        window = self._settings.window
        return window - self.windower.open_rows if isinstance(window, int) else math.inf

    def cut(self, batch: Batch) -> list[Window]:
        """The windows that the batch seals. As in the daemon, an unfinished one stays open."""
        windows, rejects = self.windower.add(batch.table)
        self._rejected += len(batch.rejects) + len(rejects)
        self.rejects += (batch.rejects + rejects)[: REJECTS_KEPT - len(self.rejects)]
        return windows

    def add(self, batch: Batch) -> None:
        for window in self.cut(batch):
            self.analysis.observe(window)

    def accept(self, incident_id: int | None) -> list[Incident]:
        return self.analysis.accept(incident_id)

    def report(self) -> StreamReport:
        self.analysis.recompute()
        rows = self.windower.sealed_rows + self.windower.open_rows
        return replace(self.analysis.report(), name=self._name, rows=rows, rejected_rows=self._rejected)
