"""`driftkeel init`: a config to start from."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from driftkeel.core.errors import InputError
from driftkeel.monitor.cli import options
from driftkeel.monitor.cli.output import note, print_json
from driftkeel.monitor.cli.startup import lean_imports

Sample = Annotated[str, Argument(metavar="FILE", help="Rows like those that the stream will have.")]
Out = Annotated[Path, Option("--out", metavar="FILE.toml", dir_okay=False, help="Where to write the config.")]
StreamName = Annotated[str | None, Option(metavar="NAME", help="The stream's name. Default: the file's.")]
Watch = Annotated[str | None, Option(metavar="DIR", help="Follow this folder. Default: take rows over HTTP.")]


@options.with_settings(options.stream_settings(without=["segments", "selector", "k"]))
def command(
    file: Sample,
    *,
    stream: StreamName = None,
    watch: Watch = None,
    config: Out = Path("driftkeel.toml"),
    json: options.Json = False,
    **settings: Any,
) -> None:
    """Write a commented config from a sample file.

    It shows how each column was understood, and never replaces a file.
    """
    with lean_imports():
        from driftkeel.monitor.cli.tables import print_columns
        from driftkeel.monitor.replay.config_draft import draft_config

    if config.exists():
        raise InputError(f"{config} exists already. Choose another name with --out.")
    if watch and not ("://" in watch or Path(watch).expanduser().is_absolute()):
        watch = os.path.relpath(watch, config.parent)
    settings |= options.given(source=watch and {"kind": "folder", "path": watch})
    text, report = draft_config([file], stream, **settings)
    with config.open("x", encoding="utf-8") as written:
        written.write(text)
    if json:
        print_json(
            {
                "config": str(config),
                "stream": report.name,
                "columns": report.columns,
                "ignored": report.ignored,
            }
        )
    else:
        print_columns(report)
    if "target" not in settings:
        note(
            "No --target was given. Set `target` in the config, or a broken join or leaked label goes unseen."
        )
    data_dir = config.parent / "data"
    note(f"Wrote {config}. Next, backtest it, keeping the history, and carry on from there:")
    note("  " + shlex.join(["driftkeel", "replay", file, "--config", str(config), "--store", str(data_dir)]))
    note("  " + shlex.join(["driftkeel", "serve", str(config)]))
