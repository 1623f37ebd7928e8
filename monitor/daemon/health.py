"""Tracks which parts of a stream are running or failing, for the status document, the log and the metrics."""

import threading
import time
from collections.abc import Callable

from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.backoff import Backoff
from driftkeel.monitor.daemon.errors import HttpError
from driftkeel.monitor.daemon.metrics import Metrics


def start_thread(name: str, work: Callable[[], object]) -> threading.Thread:
    """A thread that cannot keep the process from exiting, even if `work` hangs."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


class StreamHealth:
    """Each part of a stream (its storage, a source, a job, a webhook) reports here from its own thread."""

    def __init__(self, stream: str, metrics: Metrics) -> None:
        self.stream, self.metrics = stream, metrics
        self.problems: dict[str, str] = {}
        self.running: dict[str, float] = {}  # when each job in progress began
        self._backoffs: dict[str, Backoff] = {}
        self._retired = False

    def retire(self) -> None:
        """Drop the stream's metrics. A job that ends later adds none."""
        self._retired = True
        self.metrics.forget(self.stream)

    def flag_hangs(self, seconds: float) -> None:
        for job, started in list(self.running.items()):
            if time.monotonic() - started > seconds and job not in self.problems:
                self.fail(job, TimeoutError(f"still running after {seconds:g} seconds"))

    def fail(self, part: str, error: BaseException) -> float:
        """Record a failure, and return the seconds to wait before trying again."""
        backoff = self._backoffs.setdefault(part, Backoff())
        seconds = backoff.fail()
        self.problems[part] = logs.describe(error)
        if backoff.worth_logging:
            logs.error("failing", error, stream=self.stream, part=part, failures=backoff.failures)
        return seconds

    def succeed(self, part: str) -> None:
        self._backoffs.pop(part, None)
        if self.problems.pop(part, None) is not None:
            logs.info("recovered", stream=self.stream, part=part)

    def dismiss(self, job: str) -> None:
        """Clear the failure of a job that is no longer scheduled."""
        if job in self.problems:
            self.metrics.job_finished(self.stream, job, 0, ok=True)
            self.succeed(job)

    def run(self, job: str, work: Callable[[], object]) -> float:
        """Run and measure a job. Return the seconds to wait before its next run: 0 unless it failed."""
        started = self.running[job] = time.monotonic()
        self.metrics.job_started(self.stream, job)
        failure = _attempt(work)
        del self.running[job]
        if self._retired or isinstance(failure, HttpError):  # the stream was stopped under the job
            return 0
        self.metrics.job_finished(self.stream, job, time.monotonic() - started, ok=failure is None)
        if failure:
            return self.fail(job, failure)
        self.succeed(job)
        return 0


def _attempt(work: Callable[[], object]) -> Exception | None:
    try:
        work()
    except Exception as error:
        return error
    return None
