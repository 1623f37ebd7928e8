"""The options of the commands that run a daemon or talk to one."""

from pathlib import Path
from typing import Annotated

from typer import Option

from driftkeel.monitor.daemon.defaults import LISTEN

Url = Annotated[str, Option("--url", metavar="URL", envvar="DRIFTKEEL_URL", help="Where the daemon listens.")]
Listen = Annotated[
    str | None,
    Option("--listen", metavar="HOST:PORT", help=f"Default: {LISTEN}. Beyond loopback it needs a token."),
]
DataDir = Annotated[
    Path | None, Option("--data-dir", metavar="DIR", help="Where windows and state are kept.")
]
