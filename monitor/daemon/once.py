"""One pass of the daemon, for a scheduler to start: read what is new, judge it, deliver it, and stop."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from driftkeel.connectors.source import Batch, Role, Source
from driftkeel.core.checks.check import FEWEST_ROWS
from driftkeel.core.incident import Severity
from driftkeel.core.report import StreamReport
from driftkeel.core.window import Window
from driftkeel.monitor.config import Config
from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.metrics import Metrics
from driftkeel.monitor.daemon.preflight import preflight, under
from driftkeel.monitor.daemon.webhooks import WebhookSender, register_webhooks
from driftkeel.monitor.daemon.worker import StreamWorker
from driftkeel.monitor.export_files import replacing
from driftkeel.monitor.pipeline.windows.ending import NEARLY_OVER, elapsed, too_few
from driftkeel.monitor.replay import gate
from driftkeel.monitor.settings import StreamSettings
from driftkeel.monitor.store.lock import lock_folder

PATIENCE_SECONDS = (
    10  # for a source that has more and gives nothing, beyond the time that files take to settle
)
SETTLINGS = 12
DELIVERY_ATTEMPTS = 3


@dataclass
class OnceResult:
    errors: list[str] = field(default_factory=list)  # what could not be read, stored or delivered
    failures: list[str] = field(default_factory=list)  # why `fail_on` is met


def serve_once(config: Config, fail_on: Severity | None, metrics_file: Path | None) -> OnceResult:
    """A stream that fails does not hold up the others. What is left undone is taken up by the next run."""
    preflight(config)
    logs.configure(config.log_level)
    metrics, sender, outcome = Metrics(), WebhookSender(config), OnceResult()
    with ExitStack() as stack:
        stack.enter_context(lock_folder(Path(config.data_dir)))
        file = stack.enter_context(replacing(metrics_file or Path(config.data_dir, "metrics.prom")))
        for name, settings in config.streams.items():
            try:
                with under(f"streams.{name}"):
                    worker = StreamWorker(
                        name, Path(config.data_dir, name), settings, config.limits.backlog_rows, metrics
                    )
            except OSError as error:
                metrics.job_finished(name, "open", 0, ok=False)
                outcome.errors.append(f"{name}: open: {logs.describe(error)}")
                continue
            with closing(worker.stream):
                failures = _StreamPass(config, worker, sender, fail_on).run()
            outcome.errors += [f"{name}: {part}: {why}" for part, why in worker.health.problems.items()]
            outcome.failures += [f"{name}: {reason}" for reason in failures]
        file.write(metrics.exposition())
    return outcome


class _StreamPass:
    """Reads, analyses and delivers for one stream."""

    def __init__(
        self, config: Config, worker: StreamWorker, sender: WebhookSender, fail_on: Severity | None
    ) -> None:
        self._config, self._worker, self._sender, self._fail_on = config, worker, sender, fail_on
        self._stream, self._health = worker.stream, worker.health
        self._before = self._stream.report()
        self._failures: list[str] = []

    def run(self) -> list[str]:
        register_webhooks(self._config, self._worker)
        self._health.metrics.publish(self._before)
        self._health.run("analysis", self._read_and_judge)
        self._health.run("maintenance", self._stream.maintain)
        for name in self._config.webhooks:
            self._deliver(name)
        report = self._stream.report()
        self._health.metrics.publish(report)
        self._health.metrics.set_backlog(report.name, self._stream.backlog)
        self._health.metrics.set_damaged(report.name, len(self._stream.damaged))
        new = {name: getattr(report, name) - getattr(self._before, name) for name in ("rows", "windows")}
        opened = len(report.incidents) - len(self._before.incidents)
        logs.info("judged", stream=report.name, **new, open_rows=self._stream.open_rows, opened=opened)
        return self._failures

    def _read_and_judge(self) -> None:
        stream = self._stream
        for role in ("rows", "labels"):
            self._read(role)
        stream.drain()
        windows = stream.open_windows()
        if windows and is_complete(windows[-1], stream.settings, self._before, stream.report()):
            stream.request_seal()
            stream.drain()
        stream.recompute()
        if self._fail_on:
            self._failures = self._verdict(self._fail_on)

    def _read(self, role: Role) -> None:
        name, metrics = self._worker.name, self._health.metrics
        settings = self._worker.settings.source if role == "rows" else self._worker.settings.labels
        patience = PATIENCE_SECONDS + SETTLINGS * getattr(settings, "settle", 0)
        try:
            if (source := self._worker.open_source(role)) is not None:
                with closing(source):
                    read_to_end(source, partial(self._store, role), patience)
                    metrics.source_read(name, role, source.lag())
        except Exception as error:
            metrics.source_failed(name, role)
            self._health.fail("source" if role == "rows" else "labels", error)

    def _store(self, role: Role, batch: Batch) -> None:
        self._worker.store(role, batch)
        if self._stream.backlog >= self._worker.backlog_limit:
            self._stream.drain()

    def _deliver(self, name: str) -> None:
        pause = 0.0
        for _ in range(DELIVERY_ATTEMPTS):
            time.sleep(pause)
            if not (
                pause := self._health.run(
                    f"webhook:{name}", partial(self._sender.deliver, name, self._worker)
                )
            ):
                return

    def _verdict(self, severity: Severity) -> list[str]:
        """The reasons why `--fail-on` fails: severe incidents that are open or new, and unjudged rows.

        A window that stays open is previewed, so its rows count too.
        """
        report, rows = self._stream.report(), self._stream.open_rows_in_baseline
        incidents = [
            each for each in report.incidents if each.state == "open" or each.id > len(self._before.incidents)
        ]
        unjudged = too_few(rows) or report.unjudged
        if rows >= FEWEST_ROWS:
            found, unjudged = self._stream.preview_open_windows()
            incidents += found
        return [
            *gate.severe(incidents, severity),
            *filter(None, [unjudged]),
            *gate.rejected(report.rejected_rows - self._before.rejected_rows),
        ]


def read_to_end(source: Source, store: Callable[[Batch], None], patience: float) -> None:
    """Until the source has nothing left, or only gives what is written to it meanwhile."""
    deadline, least_lag, flowing, trickled = time.monotonic() + patience, math.inf, False, False
    while True:
        if (batch := source.poll()) is not None:
            store(batch)
            if batch.position is not None:
                source.acknowledge(batch.position)
        if (lag := source.lag()) == 0 or (lag is None and batch is None):
            return
        if (flowing and batch is not None) or (lag or math.inf) < least_lag:
            deadline, least_lag, trickled = (
                time.monotonic() + patience,
                min(lag or math.inf, least_lag),
                False,
            )
        elif batch is not None:
            trickled = trickled or bool(batch.table.num_rows)
        elif time.monotonic() > deadline:
            if trickled:
                return
            raise TimeoutError(f"it has more, and gave nothing for {patience:g} seconds")
        flowing = batch is not None


def is_complete(window: Window, settings: StreamSettings, before: StreamReport, now: StreamReport) -> bool:
    """Whether to seal the open window. A time window stays open if a later run may bring more of it."""
    if len(window.table) < FEWEST_ROWS:
        return False
    share = elapsed(window, settings)
    if share >= NEARLY_OVER or window.end is None:
        return True
    if window.end + settings.lateness.total_seconds() > time.time():
        return False
    # As where files are cut by one time zone's days, and windows by another's
    spilt_over = now.windows > before.windows and 0 < share < 0.5
    return not (spilt_over and len(window.table) < (now.rows - len(window.table)) / now.windows / 2)
