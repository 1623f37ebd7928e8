"""`driftkeel replay`: history through the daemon's pipeline."""

import shlex
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from driftkeel.monitor.cli import options
from driftkeel.monitor.cli.output import fail_for, note, note_rejects, print_json, progress_bar
from driftkeel.monitor.cli.startup import lean_imports

if TYPE_CHECKING:
    from driftkeel.monitor.replay.result import ReplayResult

Paths = Annotated[list[str], Argument(metavar="PATH", help="Files, folders, globs or s3:// addresses.")]
KeepOrder = Annotated[
    bool, Option("--keep-order", help="Take rows in the files' order, as a daemon would, not in time order.")
]
Store = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="Write a data folder from which `serve` carries on."),
]


@options.with_settings(options.stream_settings())
def command(
    paths: Paths,
    *,
    config: options.Config = None,
    stream: options.StreamName = None,
    keep_order: KeepOrder = False,
    report: options.Report = None,
    store: Store = None,
    fail_on: options.FailOn = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
    **settings: Any,
) -> None:
    """Find the incidents in history, as the daemon would have.

    Without --window, one is chosen to suit the input. Only --fail-on judges an unfinished last window.
    """
    with lean_imports():
        from driftkeel.monitor.replay.gate import failures
        from driftkeel.monitor.replay.run import replay

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary folders are removed
    settings |= options.given(config=config, stream=stream, store=store, cluster=cluster)
    with progress_bar("Replaying") as progress:
        result = replay(
            paths,
            keep_order=keep_order,
            flush=bool(fail_on),
            profile=bool(report),
            progress=progress,
            **settings,
        )
    if report:
        report.write_text(result.to_html(), encoding="utf-8")
    _print_notes(result, chose_window="window" not in settings and config is None)
    if json:
        print_json(result.to_dict())
    else:
        from driftkeel.monitor.cli.tables import print_report

        print_report(result.report)
    if report:
        note(f"Wrote {report}")
    if store:
        serve = [config, "--data-dir", store] if config else [store / f"{result.report.name}.toml"]
        note(f"Stored in {store}. To carry on from there: driftkeel serve {shlex.join(map(str, serve))}")
        if result.settings.source.kind == "http":
            note("It then takes rows over HTTP. Add --watch DIR to follow a folder too.")
    if fail_on:
        fail_for(failures(result.report, fail_on))


def _print_notes(result: "ReplayResult", chose_window: bool) -> None:
    if chose_window:
        size = f"{result.window:,} rows" if isinstance(result.window, int) else result.window
        note(f"Chose windows of {size}. Set --window for another size.")
    if result.reordered:
        note("The rows were not in time order, and were sorted. --keep-order takes them as they are.")
    note_rejects(result.rejects)
