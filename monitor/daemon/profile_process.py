"""Computes profiles in a child process of low priority.

A profile takes seconds. In a process it cannot hold up ingestion or a scrape, and can be stopped if it hangs.

The pools of loky and pebble are not used, because their children import modules from the working folder, and
their resource trackers write warnings into the JSON log once the daemon is killed. loky's children also
outlive it.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from driftkeel.core.report import StreamReport
from driftkeel.core.stability.horizon import HORIZON
from driftkeel.monitor.daemon import logs

Result = TypeVar("Result")

NICENESS = 10


def outdated(report: StreamReport, profiled: int) -> bool:
    """Whether to recompute a profile that was made after `profiled` windows, ahead of the schedule.

    That is so when the stream has doubled in length, when an incident has opened or closed within the recent
    windows, and when a stability departure has begun or ended.
    """
    recent = next((profile for profile in report.profiles if profile.sample == "recent"), None)
    events = (at for each in report.incidents for at in (each.opened_at_window, each.closed_at_window) if at)
    if report.windows >= 2 * profiled or any(profiled < at + HORIZON + _label_lag(report) for at in events):
        return True
    if recent is None or report.recent.departed is None or report.windows < profiled + HORIZON:
        return False
    return recent.verdict is None or (recent.verdict.outcome == "changed") != report.recent.departed


def _label_lag(report: StreamReport) -> int:
    """The windows that wait for their labels, and so are in no sample yet."""
    return report.windows - report.timeline.windows[-1] if report.timeline.windows else 0


class ProfileProcess:
    """Runs one call at a time. The child starts on first use, and ends when its parent does."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    def call(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(*arguments)`, or an OSError if that fails or takes over `seconds`."""
        with self._turn:
            _, pipe = self._child = self._child or _spawn()
            try:
                pipe.send((function, arguments))
                if not pipe.poll(seconds):
                    raise TimeoutError(f"stopped after {seconds:g} seconds")
                result: Result
                result, failure = pipe.recv()
            except (OSError, EOFError):
                self.close()
                pipe.close()
                raise
        if failure:
            raise ChildProcessError(failure)
        return result

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child[0].kill()
            child[0].wait()


def _spawn() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        # -P keeps the working folder off the path, and a session of its own keeps Ctrl-C for the daemon.
        command = [sys.executable, "-P", "-W", "ignore", "-m", __name__, str(theirs.fileno())]
        return subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True), ours


def _serve(pipe: Connection) -> None:
    reply: tuple[object, str | None]
    while True:
        function, arguments = pipe.recv()
        try:
            reply = function(*arguments), None
        except Exception as error:
            reply = None, logs.describe(error)
        pipe.send(reply)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        threading.Event().wait(0.5)
    os._exit(0)


if __name__ == "__main__":
    os.nice(NICENESS)
    logs.configure("error")
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)
