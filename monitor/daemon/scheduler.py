"""Runs the streams' periodic jobs on APScheduler.

Each job of each stream is one APScheduler job, of which one instance runs at a time on a thread of its own.
So a job that hangs holds up only its own next run.
"""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from weakref import WeakKeyDictionary

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from driftkeel.monitor.config import Config
from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.jobs import STABILITY, Job, JobState, list_jobs
from driftkeel.monitor.daemon.profile_process import ProfileProcess
from driftkeel.monitor.daemon.webhooks import WebhookSender
from driftkeel.monitor.daemon.worker import StreamWorker, within

CLOCK_STEP_SECONDS = 2
REST_FACTOR = 4  # a job rests this many times as long as it ran, up to LONGEST_REST seconds
LONGEST_REST = 5
GOLDEN_RATIO = (5**0.5 + 1) / 2  # its multiples spread evenly, however many there are


class _IntervalFromNow(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own interval trigger lists every missed run, which are millions after a clock step."""

    def __init__(self, seconds: float) -> None:
        self._interval = timedelta(seconds=seconds)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self._interval


class JobScheduler:
    def __init__(self) -> None:
        self._scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(sys.maxsize)},  # it adds a thread only if none is idle
            job_defaults={"max_instances": 1, "misfire_grace_time": None},
            timezone=UTC,
        )
        self._states: WeakKeyDictionary[StreamWorker, dict[str, JobState]] = WeakKeyDictionary()
        self._profile_process = ProfileProcess()
        self._sender: WebhookSender | None = None
        self._clock_offset = time.time() - time.monotonic()
        self._scheduler.start()

    def configure(self, config: Config, workers: Iterable[StreamWorker]) -> None:
        """Replace all jobs. One that was failing is tried again, since the new config may have mended it."""
        if self._sender:
            self._sender.mark_replaced()
        self._sender = WebhookSender(config)
        jobs = list_jobs(config, self._sender, self._profile_process)
        self._scheduler.remove_all_jobs()
        for number, worker in enumerate(workers):
            self._schedule(worker, jobs, phase=number * GOLDEN_RATIO % 1)

    async def settle(self, worker: StreamWorker, seconds: float) -> bool:
        """Bring the stabilities up to what is stored now, ahead of schedule. True if nothing is then left."""
        wanted, state, health = worker.changes, self._state(worker, STABILITY), worker.health

        def settled() -> bool:
            can_run = STABILITY not in health.problems and STABILITY not in health.running
            if can_run and state.analysed < wanted <= worker.analysed:
                self._run_after(_job_id(worker, STABILITY), 0)
            return state.analysed >= wanted

        await within(seconds, settled)
        return state.analysed >= worker.changes and not worker.stream.backlog

    def follow_clock(self) -> None:
        """Call this often. Without it, a clock set back by an hour would pause every job for an hour."""
        offset = time.time() - time.monotonic()
        step, self._clock_offset = offset - self._clock_offset, offset
        if abs(step) > CLOCK_STEP_SECONDS:
            logs.warning("clock stepped", seconds=round(step))
            for job in self._scheduler.get_jobs():
                self._run_after(job.id, 0)

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)
        self._profile_process.close()

    def _schedule(self, worker: StreamWorker, jobs: list[Job], phase: float) -> None:
        """Each first run is early by `phase` of its interval, so that streams do not all wake together."""
        states = self._states.setdefault(worker, {})
        for removed in states.keys() - {job.name for job in jobs}:
            del states[removed]
            worker.health.dismiss(removed)
            worker.health.metrics.set_webhook_pending(worker.name, 0)
        for job in jobs:
            state = self._state(worker, job.name)
            state.passes = 0
            trigger, job_id = _IntervalFromNow(job.seconds), _job_id(worker, job.name)
            first = datetime.now(UTC) + timedelta(seconds=job.seconds * (1 - phase))
            self._scheduler.add_job(self._run, trigger, [worker, job, state], id=job_id, next_run_time=first)

    def _state(self, worker: StreamWorker, name: str) -> JobState:
        return self._states.setdefault(worker, {}).setdefault(name, JobState())

    def _run(self, worker: StreamWorker, job: Job, state: JobState) -> None:
        if not job.has_work(worker, state):
            return
        with job.slot():
            if worker.stopping.is_set():
                return
            state.started = time.monotonic()
            seen = worker.passes, worker.analysed, worker.stream.report().windows
            backoff = worker.health.run(job.name, partial(job.run, worker))
        if not backoff:
            state.passes, state.analysed, state.windows = seen
        took = time.monotonic() - state.started
        rest = max(backoff, min(REST_FACTOR * took, LONGEST_REST))
        if took + rest > job.seconds:
            self._run_after(_job_id(worker, job.name), rest)

    def _run_after(self, job_id: str, seconds: float) -> None:
        with suppress(JobLookupError):  # a reload is replacing it
            self._scheduler.modify_job(job_id, next_run_time=datetime.now(UTC) + timedelta(seconds=seconds))


def _job_id(worker: StreamWorker, name: str) -> str:
    return f"{worker.name}/{name}"
