"""The streams of one config, and how the config is replaced while they run."""

import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from driftkeel.core.errors import InputError
from driftkeel.core.report import StreamReport
from driftkeel.dashboards.wording import still_open
from driftkeel.monitor.config import Config
from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.access import Access
from driftkeel.monitor.daemon.health import start_thread
from driftkeel.monitor.daemon.jobs import Jobs
from driftkeel.monitor.daemon.metrics import Metrics
from driftkeel.monitor.daemon.preflight import preflight, under
from driftkeel.monitor.daemon.status import DaemonStatus, StreamStatus
from driftkeel.monitor.daemon.uploads import Queue
from driftkeel.monitor.daemon.webhooks import enrol
from driftkeel.monitor.daemon.worker import SourceFactory, Worker
from driftkeel.monitor.store.lock import lock_folder

NEEDS_RESTART = ("data_dir", "listen")


class Daemon:
    """`workers` is replaced and never changed, so any thread may read it."""

    def __init__(self, config: Config, sources: Mapping[str, SourceFactory]) -> None:
        self.config, self._sources = config, sources
        self._folder_lock = lock_folder(Path(config.data_dir))
        self.access = Access.of(config)
        self.metrics = Metrics()
        self.queue = Queue()
        self.workers: dict[str, Worker] = {}
        self.jobs = Jobs(lambda: self.workers.values())
        self._changing = threading.Lock()
        self._published: dict[str, StreamReport] = {}

    def start(self) -> None:
        self._run(self.config, self._open(self.config, self.config.streams))
        self.metrics.config_loaded(ok=True)

    def stop(self) -> None:
        with self._changing:
            for worker in self.workers.values():
                worker.stopping.set()
            self.jobs.stop()
            _stop_all(self.workers.values())

    def tick(self) -> None:
        self.jobs.scheduler.follow_clock()
        self.metrics.sample_process()
        for worker in self.workers.values():
            worker.health.flag_hangs(self.config.schedule.timeout)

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
        return DaemonStatus(self.not_ready() is None, [_status(worker) for worker in self.workers.values()])

    def exposition(self) -> bytes:
        """The metrics, from each stream's latest ready report."""
        for worker in self.workers.values():
            if not worker.stopping.is_set():
                self._publish(worker)
        self.metrics.set_queued(self.queue.size)
        self.metrics.set_ready(self.not_ready() is None)
        return self.metrics.exposition()

    def _publish(self, worker: Worker) -> None:
        if (report := worker.stream.report()) is not self._published.get(worker.name):
            self._published[worker.name] = report
            self.metrics.publish(report)
        self.metrics.set_backlog(worker.name, worker.stream.backlog)
        self.metrics.set_damaged(worker.name, len(worker.stream.damaged))

    def _replace(self, config: Config) -> None:
        for setting in NEEDS_RESTART:
            if getattr(config, setting) != getattr(self.config, setting):
                raise InputError(f"{setting} cannot be changed by a reload. Restart the daemon.")
        preflight(config)
        access = Access.of(config)
        running = {
            name: worker.settings for name, worker in self.workers.items() if not worker.stopping.is_set()
        }
        changed = [name for name, settings in config.streams.items() if settings != running.get(name)]
        ending = [name for name in self.workers if name in changed or name not in config.streams]
        _stop_all(self.workers[name] for name in ending)
        try:
            opened = self._open(config, changed)
        except Exception:
            self._run(self.config, self._open(self.config, ending))
            raise
        self._run(config, opened)
        self.access = access

    def _open(self, config: Config, names: Iterable[str]) -> dict[str, Worker]:
        """Open all of these streams, or none."""
        opened: dict[str, Worker] = {}
        try:
            for name in names:
                folder, limit = Path(config.data_dir, name), config.limits.backlog_rows
                with under(f"streams.{name}"):
                    opened[name] = Worker(name, folder, config.streams[name], limit, self.metrics)
        except Exception:
            _stop_all(opened.values())
            raise
        return opened

    def _run(self, config: Config, opened: dict[str, Worker]) -> None:
        self._published = {}
        for name, worker in opened.items():
            self._publish(worker)
            enrol(config, worker)
            worker.start(self._sources.get(name))
        self.workers = {name: opened.get(name) or self.workers[name] for name in config.streams}
        self.config = config
        for worker in self.workers.values():
            worker.backlog_limit = config.limits.backlog_rows
        self.jobs.configure(config)


def _stop_all(workers: Iterable[Worker]) -> None:
    for thread in [start_thread("stop", worker.stop) for worker in workers]:
        thread.join()


def _status(worker: Worker) -> StreamStatus:
    stream, report = worker.stream, worker.stream.report()
    found = {"storage": stream.fault, "damage": " ".join(stream.damaged[:3])}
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
        problems=worker.health.problems | {part: problem for part, problem in found.items() if problem},
    )
