"""APScheduler, made indifferent to the wall clock."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from driftkeel.monitor.daemon import logs

CLOCK_STEP_SECONDS = 2


class _Every(BaseTrigger):  # type: ignore[misc]
    """Counts from now. APScheduler's own interval lists every missed run, millions after a clock step."""

    def __init__(self, seconds: float) -> None:
        self._interval = timedelta(seconds=seconds)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self._interval


class Scheduler:
    """Calls each function in the scheduler's own thread, so they must only hand work to other threads."""

    def __init__(self) -> None:
        self._scheduler = BackgroundScheduler(
            executors={"default": DebugExecutor()}, job_defaults={"misfire_grace_time": None}, timezone=UTC
        )
        self._offset = time.time() - time.monotonic()
        self._scheduler.start()

    def replace(self, jobs: Mapping[str, tuple[float, Callable[[], object]]]) -> None:
        """From now on, call each of these functions at its interval in seconds, and no others."""
        self._scheduler.remove_all_jobs()
        for name, (seconds, function) in jobs.items():
            self._scheduler.add_job(function, _Every(seconds), id=name, name=name)

    def follow_clock(self) -> None:
        """Call this often. Without it, a clock set back by an hour would pause every job for an hour."""
        offset = time.time() - time.monotonic()
        step, self._offset = offset - self._offset, offset
        if abs(step) > CLOCK_STEP_SECONDS:
            logs.warning("clock stepped", seconds=round(step))
            for job in self._scheduler.get_jobs():
                with suppress(JobLookupError):  # a reload has just replaced it
                    job.modify(next_run_time=datetime.now(UTC))

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)
