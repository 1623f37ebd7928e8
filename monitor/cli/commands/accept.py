"""`driftkeel accept`: a change becomes the new normal."""

from typing import Annotated

from typer import Argument

from driftkeel.monitor.cli.daemon_options import Url
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.daemon.defaults import LISTEN


def command(
    stream: Annotated[str, Argument(help="The stream's name.")],
    incident: Annotated[
        int | None, Argument(min=1, help="The incident's number. Default: all open ones.")
    ] = None,
    url: Url = LISTEN,
    json: Json = False,
) -> None:
    """Accept a change as the new normal."""
    from driftkeel.monitor.cli.output import out, print_json
    from driftkeel.monitor.cli.tables import plain
    from driftkeel.monitor.daemon.client import Client

    accepted = Client(url).accept(stream, incident)
    if json:
        print_json({"accepted": accepted})
    else:
        lines = [f"Accepted #{one.id}: {one.summary}" for one in accepted]
        out.print(*map(plain, lines or [f"{stream} has no open incident."]), sep="\n")
