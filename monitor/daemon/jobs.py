"""The periodic jobs of a stream: what each does, how often, and when it has nothing to do."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

from driftkeel.monitor.config import Config
from driftkeel.monitor.daemon.profile_process import ProfileProcess, outdated
from driftkeel.monitor.daemon.semaphore import ExpiringSemaphore
from driftkeel.monitor.daemon.webhooks import WebhookSender
from driftkeel.monitor.daemon.worker import StreamWorker
from driftkeel.monitor.selection.stream_profile import profile_samples

STABILITY = "stability"


@dataclass
class JobState:
    """When a job last started for one stream, and the stream's counters when its last success started."""

    started: float = -math.inf
    passes: int = 0
    analysed: int = 0
    windows: int = 0


@dataclass(frozen=True)
class Job:
    name: str
    seconds: float  # between runs
    run: Callable[[StreamWorker], object]
    has_work: Callable[[StreamWorker, JobState], bool] = lambda worker, state: True
    slot: Callable[[], AbstractContextManager[None]] = nullcontext  # limits how many streams run it at once


def list_jobs(config: Config, sender: WebhookSender, process: ProfileProcess) -> list[Job]:
    schedule = config.schedule
    recomputing = ExpiringSemaphore(places=2, seconds=2)  # more would only keep a scrape from the GIL
    jobs = [
        Job(STABILITY, schedule.stability, _recompute, _has_progressed, recomputing.take),
        Job("idle", 1, _close_idle),
        Job("storage", 1, _probe, lambda worker, _: worker.stream.fault is not None),
        Job("maintenance", schedule.maintenance, _maintain, slot=ExpiringSemaphore(places=1, seconds=5).take),
        *(
            Job(f"webhook:{name}", 0.5, partial(sender.deliver, name), _has_progressed)
            for name in config.webhooks
        ),
    ]
    if schedule.profile:
        run, due = partial(_profile, process, schedule.timeout), partial(_profile_due, schedule.profile)
        one_at_a_time = ExpiringSemaphore(places=1, seconds=schedule.timeout)
        jobs.append(Job("profile", min(1, schedule.profile), run, due, one_at_a_time.take))
    return jobs


def _has_progressed(worker: StreamWorker, state: JobState) -> bool:
    """Whether the analysis has run since this job's last success."""
    return worker.passes > state.passes


def _profile_due(seconds: float, worker: StreamWorker, state: JobState) -> bool:
    """Whether there are new windows, and the interval has passed or they have outdated the profile."""
    report = worker.stream.report()
    waited = time.monotonic() - state.started >= seconds
    return report.windows > state.windows and (waited or outdated(report, state.windows))


def _profile(process: ProfileProcess, seconds: float, worker: StreamWorker) -> None:
    with worker.borrow() as stream:
        samples, before = stream.samples(), stream.report()
    try:
        profiles = process.call(seconds, profile_samples, samples, worker.settings, before.windows)
    except (OSError, EOFError):
        if not worker.stopping.is_set():
            raise
    else:
        with worker.borrow() as stream:
            if stream.report().rebaselines == before.rebaselines:  # or else it is of the old baseline
                stream.store_profiles(profiles)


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
