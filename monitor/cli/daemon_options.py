"""What the commands that run a daemon, or talk to one, share."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftkeel.monitor.cli.startup import lean_imports
from driftkeel.monitor.defaults import LISTEN

if TYPE_CHECKING:
    from driftkeel.monitor.cli.offline import OfflineClient
    from driftkeel.monitor.daemon.client import DaemonClient

Url = Annotated[str, Option("--url", metavar="URL", envvar="DRIFTKEEL_URL", help="Where the daemon listens.")]
StreamName = Annotated[str, Argument(help="The stream's name.")]
Stopped = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="Work on this config's data folder, while no daemon is running."),
]
Listen = Annotated[
    str | None,
    Option("--listen", metavar="HOST:PORT", help=f"Default: {LISTEN}. Beyond loopback it needs a token."),
]
DataDir = Annotated[
    Path | None, Option("--data-dir", metavar="DIR", help="Where windows and state are kept.")
]


def daemon_imports() -> AbstractContextManager[None]:
    """Import the daemon inside this."""
    # Arrow's own allocators hold megabytes for each thread, and each stream has several threads.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    return lean_imports()


def connect(url: str, config: Path | None) -> "DaemonClient | OfflineClient":
    if config is None:
        from driftkeel.monitor.daemon.client import DaemonClient

        return DaemonClient(url)
    from driftkeel.monitor.cli.offline import OfflineClient

    return OfflineClient(config)
