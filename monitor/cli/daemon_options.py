"""What the commands that run a daemon, or talk to one, share."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

from typer import Option

from driftkeel.monitor.cli.startup import lean_imports
from driftkeel.monitor.daemon.defaults import LISTEN

Url = Annotated[str, Option("--url", metavar="URL", envvar="DRIFTKEEL_URL", help="Where the daemon listens.")]
Listen = Annotated[
    str | None,
    Option("--listen", metavar="HOST:PORT", help=f"Default: {LISTEN}. Beyond loopback it needs a token."),
]
DataDir = Annotated[
    Path | None, Option("--data-dir", metavar="DIR", help="Where windows and state are kept.")
]


def daemon_imports() -> AbstractContextManager[None]:
    """Import the daemon inside this."""
    # With huge pages, Arrow's allocator holds megabytes for each thread, and each stream has several threads.
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
    return lean_imports()
