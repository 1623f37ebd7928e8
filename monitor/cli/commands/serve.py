"""`driftkeel serve`: the daemon."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from driftkeel.core.errors import InputError
from driftkeel.core.incident import Severity
from driftkeel.monitor.cli import options
from driftkeel.monitor.cli.daemon_options import DataDir, Listen, daemon_imports
from driftkeel.monitor.cli.output import fail_for, note

if TYPE_CHECKING:
    from driftkeel.monitor.config import Config


@options.with_settings(options.stream_settings())
def command(
    config: Annotated[Path | None, Argument(help="The config file. Not needed with --watch.")] = None,
    watch: Annotated[
        str | None, Option("--watch", metavar="DIR", help="Follow the files in this folder, as one stream.")
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="That stream's name. Default: the folder's.")
    ] = None,
    once: Annotated[
        bool, Option("--once", help="Judge what is new in the sources, deliver the webhooks, and exit.")
    ] = False,
    fail_on: options.FailOn = None,
    metrics: Annotated[
        Path | None,
        Option(
            metavar="FILE", dir_okay=False, help="Where --once writes. Default: metrics.prom in the data."
        ),
    ] = None,
    listen: Listen = None,
    data_dir: DataDir = None,
    **settings: Any,
) -> None:
    """Run the daemon.

    SIGHUP reloads the config and SIGTERM stops it. It logs to standard error, one JSON object a line.
    """
    overrides = options.given(listen=listen, data_dir=data_dir and str(data_dir.absolute()))
    if config is None and watch is None:
        raise InputError("Give a config file, which `driftkeel init` writes, or --watch DIR.")
    if config and (settings or (name and not watch)):
        raise InputError(
            f"With a config file, set {next(iter(settings), 'name')} under [streams.NAME] in it."
        )
    if (fail_on or metrics) and not once:
        raise InputError("--fail-on and --metrics are for --once.")

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload this early would end the process
    with daemon_imports():
        from driftkeel.monitor.config import load_config, watch_config, with_watch
        from driftkeel.monitor.daemon.server import exit_now, serve

    def load() -> "Config":
        if config is None:
            return watch_config(str(watch), name, settings, **overrides)
        loaded = load_config(config, **overrides)
        return with_watch(loaded, watch, name) if watch else loaded

    if not once:
        exit_now(serve(load))
    _once(load(), fail_on, metrics)


def _once(config: "Config", fail_on: Severity | None, metrics: Path | None) -> None:
    from driftkeel.monitor.daemon.once import serve_once

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the streams are closed
    outcome = serve_once(config, fail_on, metrics)
    for error in outcome.errors:
        note(f"error: {error}")
    if outcome.errors:
        raise Exit(os.EX_UNAVAILABLE)
    fail_for(outcome.failures)
