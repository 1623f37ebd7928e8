"""Runs the daemon on the made-up payments, and reports each fault and incident as it happens."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from driftkeel.core.incident import Incident
from driftkeel.monitor.config import build_config
from driftkeel.monitor.daemon.daemon import Daemon
from driftkeel.monitor.daemon.demo.payments import WINDOW_ROWS, Fault, fault_in
from driftkeel.monitor.daemon.demo.source import PaymentsSource
from driftkeel.monitor.daemon.server import serve

STREAM = "payments"
SETTINGS = {
    "target": "fraud",
    "prediction": "fraud_score",
    "time": "paid_at",
    "window": WINDOW_ROWS,
    "retention": 2000,  # windows, which keeps the folder under 100 MB
}


@dataclass(frozen=True)
class DemoEvent:
    event: str  # started, watching, fault, fixed, or what became of an incident
    text: str
    incident: Incident | None = None


def run_demo(listen: str, folder: Path, tell: Callable[[DemoEvent], None]) -> bool:
    settings = {
        "data_dir": str(folder),
        "listen": listen,
        "log_level": "error",
        "schedule": {"profile": 120},
        "streams": {STREAM: SETTINGS},
    }
    reporter = _DemoReporter()

    def narrate(daemon: Daemon) -> None:
        for news in reporter.news(daemon):
            tell(news)

    return serve(lambda: build_config(settings, Path.cwd()), {STREAM: PaymentsSource}, narrate, reloads=False)


class _DemoReporter:
    def __init__(self) -> None:
        self._started = self._watching = False
        self._fault: Fault | None = None
        self._told: dict[int, tuple[str, str]] = {}

    def news(self, daemon: Daemon) -> Iterator[DemoEvent]:
        report = daemon.workers[STREAM].stream.report()
        if not self._started:
            self._started = True
            yield DemoEvent("started", f"http://{daemon.config.listen.replace('0.0.0.0', '127.0.0.1')}")
        if report.state == "watching" and not self._watching:
            self._watching = True
            yield DemoEvent("watching", "Driftkeel has learned what is normal, and is watching.")
        if self._watching and (fault := fault_in(report.windows - 1)) != self._fault:
            if self._fault:
                yield DemoEvent("fixed", f"{self._fault.column} is as it was again.")
            if fault:
                yield DemoEvent("fault", fault.story)
            self._fault = fault
        for incident in report.incidents:
            before, now = self._told.get(incident.id), (incident.state, incident.severity)
            self._told[incident.id] = now
            if incident.state == "open" and now != before:
                yield DemoEvent("escalated" if before else "opened", incident.summary, incident)
            elif before and now != before:
                yield DemoEvent(incident.state, incident.summary, incident)
