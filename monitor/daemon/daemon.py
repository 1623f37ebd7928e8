"""Runs a worker for each stream of a config, and reloads the config while they run."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import starmap
from pathlib import Path

from driftkeel.core.errors import InputError
from driftkeel.core.report import DEFINITIONS, StreamReport
from driftkeel.core.wording import still_open
from driftkeel.monitor.config import Config
from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.access import AccessPolicy
from driftkeel.monitor.daemon.health import start_thread
from driftkeel.monitor.daemon.metrics import Metrics
from driftkeel.monitor.daemon.preflight import check_stream, preflight, under
from driftkeel.monitor.daemon.scheduler import JobScheduler
from driftkeel.monitor.daemon.status import DaemonStatus, StreamStatus
from driftkeel.monitor.daemon.uploads import UploadQueue
from driftkeel.monitor.daemon.webhooks import register_webhooks
from driftkeel.monitor.daemon.worker import SourceFactory, StreamWorker
from driftkeel.monitor.store.lock import lock_folder

NEEDS_RESTART = ("data_dir", "listen")
RETRY_SECONDS = 10
MANY_STREAMS, READY_SECONDS = 16, 2  # from which the metrics are written ahead, and for how long those serve


class Daemon:
    """The workers, scheduler and metrics of one process.

    `workers` and `unopened` are replaced and never changed, so any thread may read them.
    """

    def __init__(self, config: Config, sources: Mapping[str, SourceFactory]) -> None:
        self.config, self._sources = config, sources
        self._folder_lock = lock_folder(Path(config.data_dir))
        self.access = AccessPolicy.of(config)
        self.metrics = Metrics()
        self.queue = UploadQueue()
        self.workers: dict[str, StreamWorker] = {}
        self.unopened: dict[str, str] = {}  # why each stream that cannot be opened cannot
        self._next_try, self._stopped = 0.0, False
        self.scheduler = JobScheduler()
        self._changing = threading.Lock()
        self._published: dict[str, StreamReport] = {}
        self._ready: tuple[float, bytes] = -math.inf, b""

    def start(self) -> None:
        """Open the streams. One that fails is reported and retried, but if all fail the first error is
        raised."""
        opened, errors = self._open_each(self.config, self.config.streams)
        if not opened:
            raise next(iter(errors.values()))
        self._run(self.config, opened, errors)
        self.metrics.config_loaded(ok=True)

    def stop(self) -> None:
        with self._changing:
            self._stopped = True
            for worker in self.workers.values():
                worker.stopping.set()
            self.scheduler.stop()
            _stop_all(self.workers.values())

    def tick(self) -> None:
        """Publish metrics, flag hung jobs and retry unopened streams. The main loop calls it twice a
        second."""
        self.scheduler.follow_clock()
        self.metrics.refresh()
        if self._changing.acquire(blocking=False):  # or a stream that is being removed might be published
            try:
                if len(self.workers) >= MANY_STREAMS:
                    self._ready = time.monotonic(), self.exposition()
                else:
                    self._publish_all()  # which leaves a scrape only what has changed since
            finally:
                self._changing.release()
        for worker in self.workers.values():
            worker.health.flag_hangs(self.config.schedule.timeout)
        if self.unopened and time.monotonic() >= self._next_try:
            self._next_try = math.inf
            start_thread("open", self._try_again)

    def reload(self, load: Callable[[], Config]) -> None:
        """Put a new config in force, whole or not at all. Unchanged streams are not interrupted."""
        with self._changing:
            try:
                self._replace(load())
            except Exception as error:
                self.metrics.config_loaded(ok=False)
                logs.error("config refused", error)
            else:
                self.metrics.config_loaded(ok=True)
                logs.info("config reloaded", streams=len(self.workers))
                logs.configure(self.config.log_level)

    def not_ready(self) -> str | None:
        """Why rows cannot be taken now. It names no stream, because the probe needs no token."""
        workers = self.workers.values()
        if any(worker.stream.fault for worker in workers):
            return "The data folder cannot be written. The disk may be full."
        if any(worker.stopping.is_set() for worker in workers):
            return "A stream is being reloaded."
        return None

    def status(self) -> DaemonStatus:
        streams = [*map(_status, self.workers.values()), *starmap(_unopened_status, self.unopened.items())]
        return DaemonStatus(self.not_ready() is None, streams)

    def ready_exposition(self) -> bytes | None:
        """The metrics as of the last tick. Among many busy streams, writing them takes long for want of the
        GIL."""
        written, body = self._ready
        return body if time.monotonic() - written < READY_SECONDS else None

    def exposition(self) -> bytes:
        """The metrics, from each stream's latest ready report."""
        self._publish_all()
        self.metrics.set_queued(self.queue.size)
        self.metrics.set_ready(self.not_ready() is None)
        return self.metrics.exposition()

    def _publish_all(self) -> None:
        for worker in self.workers.values():
            if not worker.stopping.is_set():
                self._publish(worker)

    def _publish(self, worker: StreamWorker) -> None:
        if (report := worker.stream.report()) is not self._published.get(worker.name):
            self._published[worker.name] = report
            self.metrics.publish(report)
        self.metrics.set_backlog(worker.name, worker.stream.backlog)
        self.metrics.set_damaged(worker.name, len(worker.stream.damaged))

    def _replace(self, config: Config) -> None:
        for setting in NEEDS_RESTART:
            if getattr(config, setting) != getattr(self.config, setting):
                raise InputError(f"{setting} cannot be changed by a reload. Restart the daemon.")
        # A stream that could not be opened, and is set as it was, does not hold the others' changes back.
        failing = [name for name in self.unopened if config.streams.get(name) == self.config.streams[name]]
        wanted = [name for name in config.streams if name not in failing]
        preflight(config, wanted)
        access = AccessPolicy.of(config)
        changed = [name for name in wanted if not self._runs_as(name, config)]
        ending = [name for name in self.workers if name in changed or name not in config.streams]
        _stop_all(self.workers[name] for name in ending)
        opened, errors = self._open_each(config, changed + failing)
        if refused := [errors[name] for name in changed if name in errors]:
            _stop_all(opened.values())
            self._run(self.config, *self._open_each(self.config, [*ending, *self.unopened]))
            raise refused[0]
        self._run(config, opened, errors)
        self.access = access

    def _runs_as(self, name: str, config: Config) -> bool:
        worker = self.workers.get(name)
        if worker is None or worker.stopping.is_set() or worker.settings != config.streams[name]:
            return False
        with under(f"streams.{name}"):
            return not worker.has_new_reference()

    def _try_again(self) -> None:
        with self._changing:
            if not self._stopped:
                opened, errors = self._open_each(self.config, self.unopened)
                if opened:
                    self._run(self.config, opened, errors)
                else:
                    self._report_unopened(errors)

    def _open_each(
        self, config: Config, names: Iterable[str]
    ) -> tuple[dict[str, StreamWorker], dict[str, Exception]]:
        """The streams that open, and the errors of the others."""
        opened, errors = {}, {}
        for name in names:
            folder, limit = Path(config.data_dir, name), config.limits.backlog_rows
            try:
                check_stream(config, name)
                with under(f"streams.{name}"):
                    opened[name] = StreamWorker(name, folder, config.streams[name], limit, self.metrics)
            except Exception as error:
                errors[name] = error
        return opened, errors

    def _run(self, config: Config, opened: dict[str, StreamWorker], errors: dict[str, Exception]) -> None:
        self._published = {}
        for name in self.unopened.keys() - errors.keys():
            self.metrics.forget(name)
        for name, worker in opened.items():
            self._publish(worker)
            register_webhooks(config, worker)
            worker.start(self._sources.get(name))
        self.workers = {
            name: opened.get(name) or self.workers[name] for name in config.streams if name not in errors
        }
        self.config = config
        self._report_unopened(errors)
        for worker in self.workers.values():
            worker.backlog_limit = config.limits.backlog_rows
        self.scheduler.configure(config, self.workers.values())

    def _report_unopened(self, errors: dict[str, Exception]) -> None:
        for name, error in errors.items():
            self.metrics.job_finished(name, "open", 0, ok=False)
            if self.unopened.get(name) != logs.describe(error):
                logs.error("failing", error, stream=name, part="open")
        self.unopened = {name: logs.describe(error) for name, error in errors.items()}
        self._next_try = time.monotonic() + RETRY_SECONDS


def _stop_all(workers: Iterable[StreamWorker]) -> None:
    for thread in [start_thread("stop", worker.stop) for worker in workers]:
        thread.join()


def problems(worker: StreamWorker) -> dict[str, str]:
    """What is failing in a stream now, by part, with the reason."""
    stream = worker.stream
    found = {"storage": stream.fault, "damage": " ".join(stream.damaged[:3])}
    return worker.health.problems | {part: problem for part, problem in found.items() if problem}


def _status(worker: StreamWorker) -> StreamStatus:
    stream, report = worker.stream, worker.stream.report()
    return StreamStatus(
        name=worker.name,
        state=report.state,
        stale=report.stale,
        rows=report.rows,
        rejected_rows=report.rejected_rows,
        backlog_rows=stream.backlog,
        windows=report.windows,
        stability=report.stability,
        open_incidents=still_open(report.incidents),
        problems=problems(worker),
    )


def _unopened_status(name: str, reason: str) -> StreamStatus:
    return StreamStatus(name, "failed", False, 0, 0, 0, 0, dict.fromkeys(DEFINITIONS), [], {"open": reason})
