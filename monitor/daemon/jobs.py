"""The scheduled work. Each run has a thread of its own, so one that hangs holds up only its own next run."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

from driftkeel.monitor.config import Config
from driftkeel.monitor.daemon.health import start_thread
from driftkeel.monitor.daemon.profile_process import ProfileProcess, outdated
from driftkeel.monitor.daemon.scheduler import Scheduler
from driftkeel.monitor.daemon.webhooks import WebhookSender
from driftkeel.monitor.daemon.worker import StreamWorker, within
from driftkeel.monitor.selection.stream_profile import profile_samples

REST_FACTOR = 4  # a job rests this many times as long as it ran, up to LONGEST_REST seconds
LONGEST_REST = 5


@dataclass
class JobState:
    """How a job last went for one stream. The last three fields are as at the start of its last success."""

    running: bool = False
    started: float = -float("inf")
    not_before: float = 0
    passes: int = 0
    analysed: int = 0
    windows: int = 0


@dataclass(frozen=True)
class Job:
    name: str
    seconds: float
    run: Callable[[StreamWorker], object]
    due: Callable[[StreamWorker, JobState], bool] = lambda worker, record: True
    shares: ProfileProcess | None = None  # its streams then take turns


class Jobs:
    def __init__(self, workers: Callable[[], Iterable[StreamWorker]]) -> None:
        self._workers = workers
        self._records: WeakKeyDictionary[StreamWorker, dict[str, JobState]] = WeakKeyDictionary()
        self._lock = threading.RLock()
        self._profiler = ProfileProcess()
        self._sender: WebhookSender | None = None
        self.scheduler = Scheduler()

    def configure(self, config: Config) -> None:
        schedule = config.schedule
        self._stability = Job("stability", schedule.stability, _recompute, _has_news)
        if self._sender:
            self._sender.mark_replaced()
        sender = self._sender = WebhookSender(config)
        jobs = [
            self._stability,
            Job("idle", 1, _close_idle),
            Job("storage", 1, _probe, lambda worker, _: worker.stream.fault is not None),
            Job("maintenance", schedule.maintenance, _maintain),
            *(
                Job(f"webhook:{name}", 0.5, partial(sender.deliver, name), _has_news)
                for name in config.webhooks
            ),
        ]
        if schedule.profile:
            run, due = partial(self._profile, schedule.timeout), partial(_profile_due, schedule.profile)
            jobs.append(Job("profile", min(1, schedule.profile), run, due, self._profiler))
        self.scheduler.replace({job.name: (job.seconds, partial(self._dispatch, job)) for job in jobs})
        for worker in self._workers():
            self._start_afresh(worker, {job.name for job in jobs})

    def stop(self) -> None:
        self.scheduler.stop()
        self._profiler.close()

    async def settle(self, worker: StreamWorker, seconds: float) -> bool:
        """Bring the stabilities up to what is stored now, ahead of schedule. True if nothing is then left."""
        wanted, record = worker.changes, self._record(worker, self._stability)

        def settled() -> bool:
            failing = self._stability.name in worker.health.problems
            if record.analysed < wanted <= worker.analysed and not failing:
                self._launch(worker, self._stability)
            return record.analysed >= wanted

        await within(seconds, settled)
        return record.analysed >= worker.changes and not worker.stream.backlog

    def _start_afresh(self, worker: StreamWorker, scheduled: set[str]) -> None:
        """A reload may have mended a failing job, or removed it."""
        with self._lock:
            for name, record in self._records.get(worker, {}).items():
                record.not_before = record.passes = 0
                if name not in scheduled:
                    worker.health.dismiss(name)
                    worker.health.metrics.set_webhook_pending(worker.name, 0)

    def _dispatch(self, job: Job) -> None:
        records = {worker: self._record(worker, job) for worker in self._workers()}
        now = time.monotonic()
        free = [
            worker for worker, record in records.items() if not record.running and now >= record.not_before
        ]
        due = [worker for worker in free if job.due(worker, records[worker])]
        if job.shares:
            due = [] if job.shares.busy else sorted(due, key=lambda worker: records[worker].started)[:1]
        for worker in due:
            self._launch(worker, job)

    def _record(self, worker: StreamWorker, job: Job) -> JobState:
        with self._lock:
            return self._records.setdefault(worker, {}).setdefault(job.name, JobState())

    def _launch(self, worker: StreamWorker, job: Job) -> None:
        with self._lock:
            record = self._record(worker, job)
            if not (record.running or worker.stopping.is_set()):
                start_thread(job.name, partial(self._run, worker, job, record))
                record.running = True

    def _run(self, worker: StreamWorker, job: Job, record: JobState) -> None:
        record.started = time.monotonic()
        seen = worker.passes, worker.analysed, worker.stream.report().windows
        retry = worker.health.run(job.name, partial(job.run, worker))
        with self._lock:
            now = time.monotonic()
            if not retry:
                record.passes, record.analysed, record.windows = seen
            record.not_before = now + max(retry, min(REST_FACTOR * (now - record.started), LONGEST_REST))
            record.running = False

    def _profile(self, seconds: float, worker: StreamWorker) -> None:
        with worker.borrow() as stream:
            samples, windows = stream.samples(), stream.report().windows
        try:
            profiles = self._profiler.call(seconds, profile_samples, samples, worker.settings, windows)
        except (OSError, EOFError):
            if not worker.stopping.is_set():
                raise
        else:
            with worker.borrow() as stream:
                stream.store_profiles(profiles)


def _has_news(worker: StreamWorker, record: JobState) -> bool:
    return worker.passes > record.passes


def _profile_due(seconds: float, worker: StreamWorker, record: JobState) -> bool:
    """At the interval if there are new windows, and sooner if they have outdated the profile."""
    report = worker.stream.report()
    waited = time.monotonic() - record.started >= seconds
    return report.windows > record.windows and (waited or outdated(report, record.windows))


def _recompute(worker: StreamWorker) -> None:
    with worker.borrow() as stream:
        stream.recompute()


def _close_idle(worker: StreamWorker) -> None:
    with worker.borrow() as stream:
        stream.close_idle()
        if stream.backlog:
            worker.changed()


def _probe(worker: StreamWorker) -> None:
    with worker.borrow() as stream:
        stream.probe()


def _maintain(worker: StreamWorker) -> None:
    with worker.borrow() as stream:
        stream.maintain()
