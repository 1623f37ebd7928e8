"""`driftkeel accept`: a change becomes the new normal."""

from typing import Annotated

from typer import Argument

from driftkeel.monitor.cli.daemon_options import Stopped, StreamName, Url, connect
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.defaults import LISTEN


def command(
    stream: StreamName,
    incident: Annotated[
        int | None, Argument(min=1, help="The incident's number. Default: all open ones.")
    ] = None,
    url: Url = LISTEN,
    config: Stopped = None,
    json: Json = False,
) -> None:
    """Accept a change as the new normal."""
    from driftkeel.monitor.cli.output import out, print_json
    from driftkeel.monitor.cli.tables import plain

    accepted = connect(url, config).accept(stream, incident)
    if json:
        print_json({"accepted": accepted})
    else:
        lines = [f"Accepted #{one.id}: {one.summary}" for one in accepted]
        out.print(*map(plain, lines or [f"{stream} has no open incident."]), sep="\n")
