"""`driftkeel mute`: a period that pages nobody."""

from typing import Annotated

from typer import Argument, Option

from driftkeel.monitor.cli.daemon_options import Stopped, StreamName, Url, connect
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.defaults import LISTEN


def command(
    stream: StreamName,
    column: Annotated[str | None, Argument(help="Mute only this column.")] = None,
    until: Annotated[str | None, Option("--until", metavar="TIME", help="Such as 2027-03-01T06:00.")] = None,
    duration: Annotated[
        str | None, Option("--for", metavar="DURATION", help="Such as 2h or 3d. 0s ends a mute.")
    ] = None,
    url: Url = LISTEN,
    config: Stopped = None,
    json: Json = False,
) -> None:
    """Open no incidents for a while, and keep those rows out of the baseline."""
    from driftkeel.core.wording import moment
    from driftkeel.monitor.cli.output import print_json, say

    period = connect(url, config).mute(stream, column, until, duration)
    subject = stream if period.column is None else f"{period.column} of {stream}"
    if json:
        print_json(period)
    elif period.to_row is None:
        say(f"{subject} is muted until {moment(period.until or 0)}.")
    else:
        say(f"{subject} is no longer muted.")
