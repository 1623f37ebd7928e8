"""`driftkeel status`: a running daemon's streams."""

from typing import Annotated

from typer import Argument

from driftkeel.monitor.cli.daemon_options import Url
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.defaults import LISTEN


def command(
    stream: Annotated[str | None, Argument(help="Show this stream in full.")] = None,
    url: Url = LISTEN,
    json: Json = False,
) -> None:
    """Ask a running daemon how its streams are doing."""
    from driftkeel.monitor.cli.daemon_tables import print_status
    from driftkeel.monitor.cli.output import print_json
    from driftkeel.monitor.cli.tables import print_report
    from driftkeel.monitor.daemon.client import DaemonClient

    if stream is None:
        (print_json if json else print_status)(DaemonClient(url).status())
    else:
        (print_json if json else print_report)(DaemonClient(url).report(stream))
