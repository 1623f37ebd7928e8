"""Polls a source into a stream, and reopens it with backoff after a failure."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from driftkeel.connectors.source import Batch, Role, Source
from driftkeel.monitor.daemon.health import StreamHealth

PAUSE_SECONDS = 0.05


@dataclass(frozen=True)
class SourcePoller:
    """Runs on a thread of its own. It reopens at the stored position, so no row is repeated or skipped."""

    role: Role
    open: Callable[[], Source | None]
    store: Callable[[Batch], object]
    has_room: Callable[[], bool]
    health: StreamHealth
    stopping: threading.Event

    @property
    def _part(self) -> str:
        return "source" if self.role == "rows" else "labels"

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                if (source := self.open()) is None:
                    return
                with closing(source):
                    self._follow(source)
            except Exception as error:
                self.health.metrics.source_failed(self.health.stream, self.role)
                self.stopping.wait(self.health.fail(self._part, error))

    def _follow(self, source: Source) -> None:
        while not self.stopping.is_set():
            if not self.has_room():
                self.stopping.wait(PAUSE_SECONDS)
                continue
            if (batch := source.poll()) is not None:
                self.store(batch)
                if batch.position is not None:
                    source.acknowledge(batch.position)
            self.health.metrics.source_read(self.health.stream, self.role, source.lag())
            self.health.succeed(self._part)
