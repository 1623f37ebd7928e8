"""`driftkeel export`: the stored rows, with their late labels."""

from pathlib import Path
from typing import Annotated

from typer import Option

from driftkeel.core.errors import InputError
from driftkeel.monitor.cli.daemon_options import Stopped, StreamName, Url, connect
from driftkeel.monitor.cli.options import Json
from driftkeel.monitor.defaults import LISTEN

BOUND = "an event time, or a row number if the stream has no time"


def command(
    stream: StreamName,
    incident: Annotated[
        int | None, Option("--incident", metavar="N", min=1, help="The rows from its onset to its end.")
    ] = None,
    start: Annotated[str | None, Option("--from", metavar="TIME", help=f"The start: {BOUND}.")] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="The end, which is not included.")] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "--out",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="A .parquet or .csv file. Default: STREAM.parquet.",
        ),
    ] = None,
    url: Url = LISTEN,
    config: Stopped = None,
    json: Json = False,
) -> None:
    """Write a stream's rows, with their late labels, as Parquet or CSV."""
    from driftkeel.core.wording import count
    from driftkeel.monitor.cli.output import print_json, say
    from driftkeel.monitor.export_files import format_of, replacing

    path = output or Path(f"{Path(stream).name}{f'-incident-{incident}' if incident else ''}.parquet")
    if output is None and path.exists():
        raise InputError(f"{path} exists already. Name the file with --output.")
    with replacing(path) as file:
        rows = connect(url, config).export(stream, incident, start, end, file, format_of(path))
    if json:
        print_json({"path": str(path), "rows": rows})
    else:
        say(f"Wrote {count(rows, 'row')} to {path}.")
