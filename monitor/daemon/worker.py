"""One stream and the threads that serve it. No thread serves two streams, so a hang stays in its own."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from driftkeel.connectors.registry import open_source
from driftkeel.connectors.source import Batch, Position, Role, Source, SourceContext
from driftkeel.monitor.daemon.column_names import ColumnNameCheck
from driftkeel.monitor.daemon.errors import overloaded, unavailable
from driftkeel.monitor.daemon.group_commit import GroupCommitter
from driftkeel.monitor.daemon.health import StreamHealth, start_thread
from driftkeel.monitor.daemon.metrics import Metrics
from driftkeel.monitor.daemon.semaphore import ExpiringSemaphore
from driftkeel.monitor.daemon.sources import SourcePoller
from driftkeel.monitor.pipeline.baselines import fingerprint
from driftkeel.monitor.replay.setup import read_reference
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.journal_writer import Item, Receipt
from driftkeel.monitor.store.stream import DurableStream

SourceFactory = Callable[[Position | None], Source]
Result = TypeVar("Result")

GATHER_SECONDS = 0.05  # between passes of analysis, so that a flood of small requests shares one
ROOM_SECONDS = 5
POLL_SECONDS = 0.005

_analysing = ExpiringSemaphore(places=2, seconds=2)


async def within(seconds: float, condition: Callable[[], bool]) -> bool:
    """Whether `condition`, which other threads bring about, comes true in time."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while not (met := condition()) and loop.time() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    return met


class StreamWorker:
    """Owns a stream, its analysis thread, its sources' threads and its queue of commands.

    Building it opens the stream, and `start` starts the threads.
    """

    def __init__(
        self, name: str, folder: Path, settings: StreamSettings, backlog_limit: int, metrics: Metrics
    ) -> None:
        self.name, self.settings, self.backlog_limit = name, settings, backlog_limit
        self.stream = DurableStream(name, folder, settings, read_reference(None, settings))
        self.health = StreamHealth(name, metrics)
        self.committer = GroupCommitter(self.stream, settings, self._commit)
        self.stopping = threading.Event()
        self.changes = 1  # counts what gave analysis something to do; the first is the opening
        self.analysed = 0  # how many of those it has caught up with
        self.passes = 0  # counts the steps of analysis, after each of which there may be something new
        self._lock = threading.Condition()
        self._users = 0
        self._more = False
        self._wake = threading.Event()
        self._threads: list[threading.Thread] = []
        self._name_check = ColumnNameCheck(settings, self.health)
        self._commands = ThreadPoolExecutor(1)

    def start(self, source: SourceFactory | None) -> None:
        self._wake.set()
        self._threads.append(start_thread("analysis", self._analyse))
        for role in ("rows", "labels"):
            opener = partial(self.open_source, role, source if role == "rows" else None)
            store = partial(self.store, role)
            runner = SourcePoller(role, opener, store, self._has_room, self.health, self.stopping)
            self._threads.append(start_thread(role, runner.run))

    def stop(self) -> None:
        """Store what was received, let work in progress end, and close the stream."""
        self.stopping.set()
        self._wake.set()
        self.committer.close()
        for thread in self._threads:
            thread.join()
        with self._lock:
            self._lock.wait_for(lambda: not self._users)
        self.health.retire()
        self.stream.close()

    @contextmanager
    def borrow(self) -> Iterator[DurableStream]:
        """The stream, which stays open until the block ends. For threads other than the worker's own."""
        with self._lock:
            if self.stopping.is_set():
                raise unavailable("The stream is being reloaded or stopped.")
            self._users += 1
        try:
            yield self.stream
        finally:
            with self._lock:
                self._users -= 1
                self._lock.notify()

    def changed(self) -> None:
        """Wake the analysis thread, because rows, labels or a command have given it work."""
        with self._lock:
            self.changes += 1
        self._wake.set()

    async def command(self, work: Callable[[DurableStream], Result]) -> Result:
        """Change the stream. Commands are carried out one at a time, in the order of their arrival."""
        return await asyncio.wrap_future(self._commands.submit(self._command, work))

    def has_new_reference(self) -> bool:
        return fingerprint(read_reference(None, self.settings)) != self.stream.reference_fingerprint

    async def wait_for_room(self) -> None:
        """Apply backpressure: wait until the backlog is below its limit, or raise 429 if it stays above."""
        if not await within(ROOM_SECONDS, self._has_room):
            raise overloaded("Analysis is too far behind the rows already stored.")

    def _command(self, work: Callable[[DurableStream], Result]) -> Result:
        try:
            with self.borrow() as stream:
                return work(stream)
        finally:
            self.changed()

    def _has_room(self) -> bool:
        return self.stream.backlog < self.backlog_limit

    def _commit(self, role: Role, items: list[Item]) -> list[Receipt]:
        receipts = (self.stream.append if role == "rows" else self.stream.append_labels)(items)
        self.changed()
        if role == "rows":
            self._name_check.see(items[0][0].table)
        return receipts

    def store(self, role: Role, batch: Batch) -> None:
        self._commit(role, [(batch, [])])

    def open_source(self, role: Role, own: SourceFactory | None = None) -> Source | None:
        position = self.stream.position(role)
        if own:
            return own(position)
        settings = self.settings.source if role == "rows" else self.settings.labels
        context = SourceContext(
            self.name, role, self.stream.read_options, position, self.stream.source_folder(role)
        )
        return None if settings is None else open_source(settings, context)

    def _analyse(self) -> None:
        while self._wake.wait() and not self.stopping.is_set():
            self._wake.clear()
            with _analysing.take():
                retry = self.health.run("analysis", self._advance)
            if retry or self._more:
                self._wake.set()
            if self.stopping.wait(retry or (0 if self._more else GATHER_SECONDS)):
                return

    def _advance(self) -> None:
        changes = self.changes
        self._more = self.stream.advance()
        if not (self._more and self.stream.backlog):  # merging old files changes no result
            self.analysed = changes
        self.passes += 1
