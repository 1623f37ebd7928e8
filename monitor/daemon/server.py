"""The daemon's main loop: the listening socket, signals, start-up and graceful shutdown."""

import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NoReturn

import uvicorn

from driftkeel.core.errors import InputError
from driftkeel.monitor.config import Config
from driftkeel.monitor.daemon import logs
from driftkeel.monitor.daemon.api import application
from driftkeel.monitor.daemon.daemon import Daemon
from driftkeel.monitor.daemon.health import start_thread
from driftkeel.monitor.daemon.http_protocol import HttpProtocol
from driftkeel.monitor.daemon.preflight import preflight
from driftkeel.monitor.daemon.worker import SourceFactory
from driftkeel.monitor.store.catalogue import FILE_NAME

TICK_SECONDS = 0.5
REQUESTS_GRACE_SECONDS = 10
STREAMS_GRACE_SECONDS = 3
KEEP_ALIVE_SECONDS = 75  # longer than clients keep an idle connection, so that it is they who close it
# The event loop waits this long for the GIL behind each busy thread, several times in a request.
SWITCH_SECONDS = 0.0002


def serve(
    load: Callable[[], Config],
    sources: Mapping[str, SourceFactory] = {},
    on_tick: Callable[[Daemon], None] = lambda _: None,
    reloads: bool = True,
) -> bool:
    """Run until SIGTERM or SIGINT. Return False if it stopped for another reason.

    SIGHUP calls `load` again or, without `reloads`, stops it too. `sources` replace the configured sources
    of the streams so named.
    """
    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: signals.put(signal.SIGTERM))
    if reloads or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup has it ignored
        signal.signal(signal.SIGHUP, lambda *_: signals.put(signal.SIGHUP if reloads else signal.SIGTERM))
    config = load()
    preflight(config, streams=())  # one that cannot open must not stop the others
    logs.configure(config.log_level)
    _tune_process()
    daemon = Daemon(config, sources)
    listener = _listen(config)
    daemon.start()
    http = _http_server(daemon)
    serving = start_thread("http", lambda: http.run([listener]))
    logs.info(
        "started", url=f"http://{config.listen}/", data_dir=config.data_dir, streams=list(config.streams)
    )
    _warn_of_unserved(config)

    while (stayed_up := serving.is_alive()) and (received := _next(signals)) != signal.SIGTERM:
        if received:
            start_thread("reload", lambda: daemon.reload(load))
        daemon.tick()
        on_tick(daemon)

    _drain(daemon, http, serving)
    return stayed_up


def exit_now(stayed_up: bool) -> NoReturn:
    """Skip the interpreter's clean-up, which a thread still inside compiled code would turn into an abort."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(0 if stayed_up else os.EX_SOFTWARE)


def _warn_of_unserved(config: Config) -> None:
    """Warn of stored streams that the config does not name, since a renamed stream starts afresh."""
    stored = {path.parent.name for path in Path(config.data_dir).glob(f"*/{FILE_NAME}")}
    if unserved := sorted(stored - config.streams.keys()):
        remedy = "To carry on from one, give a stream its name: --name, or [streams.NAME]."
        logs.warning("stored streams are not served", streams=unserved, remedy=remedy)


def _tune_process() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    with suppress(ValueError):  # macOS refuses its own hard limit, "unlimited"
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _next(signals: SimpleQueue[int]) -> int | None:
    try:
        return signals.get(timeout=TICK_SECONDS)
    except Empty:
        return None


def _listen(config: Config) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.address[0] else socket.AF_INET
    try:
        return socket.create_server(config.address, family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"listen: cannot listen on {config.listen}: {cause}. Choose another address."
        ) from None


def _http_server(daemon: Daemon) -> uvicorn.Server:
    settings = uvicorn.Config(
        application(daemon),
        http=HttpProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=REQUESTS_GRACE_SECONDS,
    )
    return uvicorn.Server(settings)


def _drain(daemon: Daemon, http: uvicorn.Server, serving: threading.Thread) -> None:
    """Finish the requests in progress, and stop the streams. Unfinished analysis resumes at the next
    start."""
    http.should_exit = True
    serving.join(REQUESTS_GRACE_SECONDS + 1)
    start_thread("stop", daemon.stop).join(STREAMS_GRACE_SECONDS)
    logs.info("stopped")
